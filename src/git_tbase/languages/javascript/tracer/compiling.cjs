// Notes what a compiler reads on behalf of a module, such as a file that Babel inlines. It does so only once,
// however many test files load the module. compiler_inputs.py reads the notes.
const { AsyncLocalStorage } = require("node:async_hooks");
const Module = require("node:module");
const { note } = require("./notes.cjs");
const { around, before } = require("./patch.cjs");
const paths = require("./paths.cjs");

const PACKAGE = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/;
const concurrent = new AsyncLocalStorage();
const transforming = new AsyncLocalStorage();
let current;
let pending = 0;
let environment;

// The module that is being compiled, if any. It is "" for work whose inputs do not count.
exports.module = () => current ?? concurrent.getStore();

// What is crawled, as for a module's types, counts only for the cache.
exports.use = (kind, name, { isCrawled = false } = {}) => {
  if (!exports.module()) return;
  const module = paths.inProject(exports.module()) ?? "";
  const what = kind === "library-env" ? name : paths.inProject(name);
  const installed = what === undefined && kind === "file" && PACKAGE.exec(paths.absolute(name));
  if (installed) exports.note(`package:${installed[0]}`);
  else if (what !== undefined && (what !== module || kind === "dir")) {
    note(isCrawled ? "../crawled" : "../compiled", [module, `${kind}:${what}`]);
  }
};

exports.note = (word) => note("../compiled", ["", word]);

// The module that Vite's plugins are working on, if any.
exports.transformed = () => transforming.getStore();

exports.transforming = (id, work) => transforming.run(paths.inProject(id.split("?")[0]) ?? id, work);

const VARIABLES = {
  get(env, name) {
    if (typeof name === "string") exports.use("library-env", name);
    return env[name];
  },
  set: (env, name, value) => Reflect.set(env, name, value),
};

// Calls `work` for `module`. Following promises slows them all, so that is only for work that overlaps other work.
exports.during = (module, work, { overlaps = false } = {}) => {
  const outer = current;
  if (!pending++) process.env = new Proxy((environment = process.env), VARIABLES);
  if (!overlaps) current = module;
  function end() {
    if (!overlaps) current = outer;
    if (--pending) return;
    process.env = environment;
    concurrent.disable();
  }
  let result;
  try {
    return (result = overlaps ? concurrent.run(module, work) : work());
  } finally {
    if (result?.then) result.then(end, end);
    else end();
  }
};

// Returns the exports of @jest/transform, changed to say when it compiles.
exports.watchJest = (transform) => {
  const watched = { ...transform, __esModule: true };
  around(watched, "createScriptTransformer", async (create, args) => {
    const transformer = await exports.during("/", () => create(args));
    for (const [name, overlaps] of Object.entries({ transformSource: false, transformSourceAsync: true })) {
      around(transformer, name, (call, args) => exports.during(args[0], () => call(args), { overlaps }));
    }
    return transformer;
  });
  return watched;
};

// Some releases of Node read a module without `fs`.
before(Module.prototype, "load", ([file]) => exports.use("file", file));
