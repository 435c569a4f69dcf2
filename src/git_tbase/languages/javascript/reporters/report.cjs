// The lines that all JavaScript reporters write, one JSON object each:
//   {file, project, names, outcome, ms, error}   a test; with no names, the file itself
//   {fault}                                      why this run cannot be trusted
//   {start} and {end}                            the tool has loaded its configuration; it has finished
const { appendFileSync } = require("node:fs");

const path = process.env.TBASE_REPORT;

// A name that was cut in the middle of a character holds half a surrogate pair, which UTF-8 cannot.
const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);

exports.write = (...lines) =>
  appendFileSync(path, lines.map((line) => `${JSON.stringify(line, wellFormed)}\n`).join(""));

// An error as V8 prints it. A stack may lack a message that was set later, and anything can be thrown.
exports.describe = (error) => {
  const stack = String(error?.stack ?? "");
  if (typeof error?.message !== "string") return stack || String(error);
  return stack.includes(error.message) ? stack : `${error.name ?? "Error"}: ${error.message}\n${stack}`;
};
