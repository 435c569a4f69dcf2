// Observes which keys of the project's package.json files the tools use.
const { readFileSync } = require("node:fs");
const Module = require("node:module");
const compiling = require("./compiling.cjs");
const { around, before } = require("./patch.cjs");
const paths = require("./paths.cjs");
const scope = require("./scope.cjs");

const texts = new Map(); // By path, of those that were read.
const projectManifest = (name) => (/(^|\/)package\.json$/.test(name) ? paths.inProject(name) : undefined);

exports.noteRead = (name) => {
  const path = projectManifest(name);
  if (path === undefined || texts.has(path)) return;
  texts.set(path, undefined);
  try {
    texts.set(path, readFileSync(paths.absolute(name), "utf8").trim());
  } catch {
    texts.delete(path); // The tool only looks for one.
  }
};

function pathsWith(text) {
  if (!texts.size || (typeof text !== "string" && !Buffer.isBuffer(text))) return [];
  const trimmed = String(text).trim();
  return [...texts.keys()].filter((path) => texts.get(path) === trimmed);
}

// A tool keeps what it has parsed for later test files, so a key counts for the whole run.
function use(path, key) {
  if (compiling.module()) compiling.note(`part:${path}:${key}`);
  else if (compiling.transformed() !== path) scope.add(`part:${path}:${key}`, true);
}

// Not a proxy, which could not be cloned for a worker.
function watchKeys(manifest, path) {
  for (const key of Object.keys(manifest)) {
    const { get, value } = Object.getOwnPropertyDescriptor(manifest, key);
    Object.defineProperty(manifest, key, {
      get: () => (use(path, key), get ? get() : value),
      set(given) {
        Object.defineProperty(this, key, { value: given, writable: true, enumerable: true, configurable: true });
      },
    });
  }
}

// Jest loads a JSON module through the `JSON` of the test file's own context.
exports.watchSandbox = (json) =>
  before(json, "parse", ([text]) => pathsWith(text).forEach((path) => scope.add(`file:${path}`)));

exports.watch = () => {
  around(JSON, "parse", (call, args) => {
    const value = call(args);
    for (const path of value ? pathsWith(args[0]) : []) watchKeys(value, path);
    return value;
  });
  // Node parses a JSON module out of sight.
  around(Module.prototype, "load", (call, args, module) => {
    const result = call(args);
    const path = projectManifest(args[0]);
    if (path === undefined || !module.exports) return result;
    if (scope.testFile() && !scope.isSandboxed) scope.add(`file:${path}`);
    else watchKeys(module.exports, path);
    return result;
  });
};
