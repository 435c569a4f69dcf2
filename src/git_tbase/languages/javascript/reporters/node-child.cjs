// Loaded into the process of each test file. Node passes a file whose process exits with 0, however
// early, and does not say which file a test came from; these marks on stdout tell the reporter both.
const { writeSync } = require("node:fs");

const marks = { start: "[tbase: start of file]\n", end: "[tbase: end of file]\n" };
module.exports = marks;

if (process.env.NODE_TEST_CONTEXT && process.env.TBASE_REPORT) {
  // The processes that a test forks load this file too.
  delete process.env.TBASE_REPORT;
  writeSync(1, marks.start);

  let early = false;
  const exit = process.exit;
  process.exit = function (...args) {
    // Node's runner calls it as well, for --test-force-exit.
    early = !/node:internal/.test(new Error().stack.split("\n")[2]);
    return exit.apply(this, args);
  };
  process.on("exit", () => early || process.stdout.write(marks.end));
}
