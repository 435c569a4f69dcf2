// Asks V8 which functions have run, and finds the text that it compiled them from.
const { readFileSync, writeFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { _cache: loadedByNode } = require("node:module");
const { runInThisContext } = require("node:vm");
const functionTexts = require("./function-texts.cjs");
const paths = require("./paths.cjs");

// The project's own coverage, as under c8. V8 has one mode at a time, and each reading resets the counts.
const theirFolder = process.env.NODE_V8_COVERAGE;
// Without counts, V8 goes on optimising.
const MODE = { callCount: Boolean(theirFolder), detailed: Boolean(theirFolder) };
const TYPESCRIPT = /\/typescript\/lib\/typescript\.js$/;

const session = new Session();
const known = new Map(); // By V8's id: what is written of a script.
let compiled = new Map(); // By path: the texts that went through `vm` since the last reading.
let marks = 0;
let checksTypes = false;

// A session in the same thread answers at once.
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = error ?? result));
  if (answer instanceof Error) throw answer;
  return answer;
}

// The process of `node --test` that starts the test files has no inspector.
let isConnected = false;

exports.start = () => {
  try {
    session.connect();
  } catch {
    return;
  }
  isConnected = true;
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", MODE);
  exports.mark();
};

// V8 reports a function only once, and keeps every context alive, until it is told to start again.
exports.restart = () => {
  ask("Profiler.stopPreciseCoverage");
  ask("Profiler.startPreciseCoverage", MODE);
  exports.mark();
};

// If the next reading lacks this script, someone else has read the coverage meanwhile.
exports.mark = () => runInThisContext(`${++marks}`, { filename: `tbase:mark-${marks}` });

exports.noteCompiled = (name, text) => {
  const path = paths.inProject(name);
  if (path !== undefined) compiled.set(path, [...(compiled.get(path) ?? []), String(text)]);
};

// Returns what has run since the last reading. Texts that are not on disk go into `folder`.
exports.take = (folder, scope) => {
  if (!isConnected) return { scripts: [], checksTypes: false, isDisturbed: Boolean(scope.owner) };
  const { result } = ask("Profiler.takePreciseCoverage");
  if (theirFolder) handOver(result);
  const printed = functionTexts.take();
  const scripts = [];
  for (const { scriptId, url, functions } of result) {
    if (TYPESCRIPT.test(url)) checksTypes ||= functions.some((each) => startsTypeChecker(each, scope));
    const path = /^(\/|file:)/.test(url) ? paths.inProject(url) : undefined;
    if (path === undefined) continue;
    const ranges = functions.map(({ ranges }) => ranges[0]);
    if (!known.has(scriptId)) known.set(scriptId, describe(scriptId, url, ranges, folder, scope));
    const { textId, isShared, text } = known.get(scriptId);
    scripts.push([path, textId, partsThatRan(ranges, text, printed), isShared]);
  }
  if (scope.isSandboxed) for (const script of known.values()) script.text = "";
  compiled = new Map();
  if (isDebugging) ask("Debugger.disable");
  isDebugging = false;
  // Jest compiles its own configuration with ts-node, which checks no test.
  const hasTsJest = () => Object.keys(loadedByNode).some((file) => file.includes("/node_modules/ts-jest/"));
  return {
    scripts,
    checksTypes: checksTypes && (!scope.isSandboxed || hasTsJest()),
    isDisturbed: !result.some(({ url }) => url === `tbase:mark-${marks}`),
  };
};

// ts-jest and ts-node start a language service unless they only strip the types. A plugin may ask a checker.
// TypeScript exports each function through a getter of the same name, and an `import` calls all of those.
function startsTypeChecker({ functionName: name, ranges: [{ count, startOffset, endOffset }] }, { owner }) {
  const isGetter = endOffset - startOffset === `() => ${name}`.length;
  return count > 0 && !isGetter && (name === "createLanguageService" || (!owner && name === "createTypeChecker"));
}

function handOver(result) {
  const { mkdirSync } = require("node:fs");
  mkdirSync(theirFolder, { recursive: true });
  const name = `coverage-${process.pid}-${String(process.hrtime.bigint()).slice(-13).padStart(13, "0")}-0.json`;
  writeFileSync(`${theirFolder}/${name}`, JSON.stringify({ result }));
}

function describe(scriptId, url, ranges, folder, scope) {
  const length = ranges.reduce((longest, range) => Math.max(longest, range.endOffset), 0);
  const file = paths.absolute(url);
  const fromVm = compiled.get(paths.inProject(url))?.findLast((text) => text.length === length);
  const isShared = !scope.owner || (scope.isSandboxed && (fromVm === undefined || file in loadedByNode));
  const onDisk = contentOf(file);
  const text = fromVm ?? (onDisk?.length === length ? onDisk : fromDebugger(scriptId));
  return { textId: text === onDisk ? null : keep(text, folder), isShared, text };
}

function contentOf(file) {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return undefined; // A virtual module, or one that a test has removed.
  }
}

// The debugger is slow to start, so it is the last resort: for what a loader such as tsx has changed.
let isDebugging = false;
function fromDebugger(scriptId) {
  if (!isDebugging) ask("Debugger.enable");
  isDebugging = true;
  return ask("Debugger.getScriptSource", { scriptId }).scriptSource;
}

const kept = new Set();
function keep(text, folder) {
  const id = require("node:crypto").createHash("sha256").update(text).digest("hex").slice(0, 32);
  // Other processes may write the same bytes at once, so nobody truncates.
  const { O_CREAT, O_WRONLY } = require("node:fs").constants;
  if (!kept.has(id)) writeFileSync(`${folder}/${id}.js`, text, { flag: O_CREAT | O_WRONLY });
  kept.add(id);
  return id;
}

// Returns the offsets at which the parts of a script that ran start and end, by turns: "0 12 40 55".
function partsThatRan(ranges, text, printed) {
  ranges.sort((a, b) => a.startOffset - b.startOffset || b.endOffset - a.endOffset || a.count - b.count);
  const ran = new Uint8Array(ranges.reduce((last, range) => Math.max(last, range.endOffset), text.length) + 1);
  for (const { startOffset, endOffset, count } of ranges) ran.fill(count ? 1 : 0, startOffset, endOffset);
  for (const part of printed) {
    for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) ran.fill(1, at, at + part.length);
  }
  const offsets = [];
  for (let at = ran.indexOf(1); at >= 0; at = ran.indexOf(1 - ran[at], at)) offsets.push(at);
  return offsets.join(" ");
}
