// Turns what a program calls a file into its path from the top of the repository.
const { realpathSync } = require("node:fs");
const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const realpath = realpathSync.native;
const cwd = process.cwd.bind(process); // Tests replace it.
const PACKAGE = /^.*?\/node_modules\/(@[^/]+\/)?[^/]+/;
const realPackages = new Map();
let root;

exports.setRoot = (folder) => {
  root = `${folder}/`;
};

// Makes a path absolute but keeps each `..`, which may follow a link. Returns undefined for anything that is
// no path, such as a file descriptor.
exports.asGiven = (name, folder) => {
  try {
    const text = name?.href || name?.startsWith?.("file://") ? fileURLToPath(String(name)) : name;
    if (typeof text !== "string" && !Buffer.isBuffer(text)) return undefined;
    if (text.includes("\0")) return undefined; // One of Vite's virtual modules.
    return String(text).startsWith("/") ? String(text) : `${folder ?? cwd()}/${text}`;
  } catch {
    return undefined; // The call that was given it reports that itself.
  }
};

exports.absolute = (name, folder) => {
  const path = exports.asGiven(name, folder);
  // Most paths are normal already, and a runner asks about thousands.
  return path && /\/\.{0,2}(\/|$)/.test(path) ? resolve(path) : path;
};

// Returns undefined for a file outside the repository, or in an installed package.
exports.inProject = (name) => {
  let path = exports.absolute(name);
  if (!path || !`${path}/`.startsWith(root)) return undefined;
  // A workspace's own packages are links in node_modules.
  if (path.includes("/node_modules/", root.length - 1)) path = path.replace(PACKAGE, realPackage);
  const isOwn = `${path}/`.startsWith(root) && !`${path}/`.includes("/node_modules/", root.length - 1);
  return isOwn ? path.slice(root.length) : undefined;
};

function realPackage(folder) {
  if (!realPackages.has(folder)) {
    try {
      realPackages.set(folder, realpath(folder));
    } catch {
      realPackages.set(folder, folder);
    }
  }
  return realPackages.get(folder);
}
