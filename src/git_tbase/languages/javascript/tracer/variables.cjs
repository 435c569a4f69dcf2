// Observes the reading of environment variables.
const { caller } = require("./callers.cjs");
const scope = require("./scope.cjs");

// Libraries read NODE_ENV in their inner loops, and a look at the stack is slow.
const LOOKS = 20;
const watched = new WeakSet();

// Jest gives each test file a `process` of its own.
exports.watch = (process) => {
  if (!process?.env || watched.has(process)) return;
  watched.add(process);
  const looks = new Map();
  let beingCopied = []; // The names that are yet to be read by a copy of them all, last first.

  function read(name, observer) {
    if (beingCopied.at(-1) === name) return beingCopied.pop();
    if (scope.has(`env:${name}`)) return;
    const count = looks.get(name) ?? 0;
    if (count >= LOOKS && (!scope.owner || scope.has(`library-env:${name}`))) return;
    looks.set(name, count + 1);
    const { direct, behalf, isShared } = caller(scope, observer);
    if (direct === "project") scope.add(`env:${name}`, isShared);
    else if (behalf === "project" || scope.owner) scope.add(`library-env:${name}`, isShared);
  }

  const onName = (trap) =>
    function observer(env, name) {
      if (typeof name === "string" && !(name in Object.prototype)) read(name, observer);
      return Reflect[trap](env, name);
    };
  process.env = new Proxy(process.env, {
    get: onName("get"),
    has: onName("has"),
    set: (env, name, value) => Reflect.set(env, name, value),
    ownKeys: function observer(env) {
      const names = Reflect.ownKeys(env);
      const { direct, isShared } = caller(scope, observer);
      if (direct === "project") scope.add("environ:", isShared);
      // The runner and Node copy them for a child, whose own reads are seen.
      beingCopied = direct === "library" ? [] : names.slice().reverse();
      return names;
    },
  });
};
