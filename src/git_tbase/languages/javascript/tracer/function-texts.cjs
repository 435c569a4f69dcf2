// Observes `Function.prototype.toString`. A function whose text is taken may run elsewhere, as in a worker.
const { before } = require("./patch.cjs");

const { toString } = Function.prototype;
const watched = new WeakSet();
let texts = new Set();

exports.watch = (prototype) => {
  if (watched.has(prototype)) return;
  watched.add(prototype);
  before(prototype, "toString", (_, self) => {
    if (typeof self === "function") texts.add(Reflect.apply(toString, self, []));
  });
};

// Returns the texts that were taken since the last call.
exports.take = () => {
  const taken = [...texts].filter((text) => !text.endsWith("{ [native code] }"));
  texts = new Set();
  return taken;
};
