// Observes the use of files through `fs`.
const fs = require("node:fs");
const { caller } = require("./callers.cjs");
const compiling = require("./compiling.cjs");
const manifests = require("./manifests.cjs");
const { note } = require("./notes.cjs");
const { before, beforeFs } = require("./patch.cjs");
const paths = require("./paths.cjs");
const scope = require("./scope.cjs");

const DOTENV = /(^|\/)\.env[^/]*$/;
// The process in which node:test runs its global set-up has no coverage, so there each module counts whole.
const LOADS_SET_UP = process.execArgv.includes("--test") && process.execArgv.some((word) => /-global-setup\b/.test(word));

// Notes that `name` is used in the way that `kind` says.
function use(kind, name) {
  if (kind === "file") manifests.noteRead(name);
  if (compiling.module() !== undefined && kind !== "write") useInCompiling(kind, name);
  else if (scope.settings.isTraced) trace(kind, name);
  else if (scope.settings.notesLooks && kind !== "file" && kind !== "write") look(kind, name);
}

function useInCompiling(kind, name) {
  const isCrawled = paths.inProject(name) !== undefined && caller(scope).behalf === "crawler";
  compiling.use({ stat: "exists", tree: "dir", copy: "file" }[kind] ?? kind, name, { isCrawled });
}

// With no trace, access times tell which files matter. They do not show that a test only looked at one.
const looked = new Set();
function look(kind, name) {
  const path = paths.inProject(name);
  if (path === undefined || looked.has(kind + path) || caller(scope).behalf !== "project") return;
  looked.add(kind + path);
  note("looks", path);
}

function trace(kind, name) {
  const path = paths.inProject(name);
  if (path === undefined || scope.has(`${kind}:${path}`)) return;
  if (kind === "write") return scope.add(`write:${path}`);
  const { behalf, isShared, nearestFile } = caller(scope);
  if (behalf === "project" || (LOADS_SET_UP && !scope.owner && kind === "file")) scope.add(`${kind}:${path}`, isShared);
  // A plugin reads one module's text to compile another, as Vue's does for the types of props.
  else if (kind === "file" && !path.endsWith(".json") && (compiling.transformed() ?? path) !== path) scope.add(`file:${path}`);
  // Where a tool merely looks, it resolves an import, and Node lists only to find tests. The selector has rules for both.
  else if (behalf === "tool" && (kind === "file" || DOTENV.test(path))) scope.add(`tool:${path}`);
  else if (behalf === "tool" && /dir|tree/.test(kind) && !nearestFile?.startsWith("node:")) scope.add(`${kind}:${path}`);
}

function open([name, flags]) {
  const { O_WRONLY, O_RDWR } = fs.constants;
  const isNumber = typeof flags === "number";
  const text = typeof flags === "string" ? flags : "r";
  if (isNumber ? flags & (O_WRONLY | O_RDWR) : /[wa+]/.test(text)) use("write", name);
  if (isNumber ? !(flags & O_WRONLY) : /r|a\+/.test(text)) use("file", name);
}

const first = (kind) => (args) => use(kind, args[0]);
const list = ([name, options]) => use(options?.recursive ? "tree" : "dir", name);
const OBSERVERS = {
  "readFile createReadStream openAsBlob": first("file"),
  "stat lstat": first("stat"),
  "exists access realpath readlink": first("exists"),
  "writeFile appendFile createWriteStream truncate unlink rm rmdir mkdir": first("write"),
  "readdir opendir": list,
  open,
  glob([patterns, options]) {
    for (const pattern of [patterns].flat()) {
      const folder = String(pattern).replace(/[^/]*[*?[{(].*/s, "");
      use("tree", paths.absolute(folder, paths.absolute(options?.cwd ?? ".")));
    }
  },
  "copyFile cp link symlink"([from, to]) {
    use("copy", from);
    use("write", to);
  },
  rename([from, to]) {
    use("copy", from);
    use("write", from);
    use("write", to);
  },
};

exports.watch = () => {
  beforeFs(OBSERVERS);
  manifests.watch();
  before(process, "loadEnvFile", ([name = ".env"]) => use("file", name));
  before(process, "dlopen", ([, name]) => use("file", name));
};
