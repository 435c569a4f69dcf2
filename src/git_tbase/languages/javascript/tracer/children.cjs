// Hands the watcher and the tracer on to children and threads, and notes the programs that they cannot follow.
const childProcess = require("node:child_process");
const { closeSync, existsSync, openSync, readSync } = require("node:fs");
const { basename } = require("node:path");
const threads = require("node:worker_threads");
const { caller } = require("./callers.cjs");
const compiling = require("./compiling.cjs");
const { share } = require("./guard.cjs");
const { around, before } = require("./patch.cjs");
const paths = require("./paths.cjs");
const scope = require("./scope.cjs");

const { env: realEnvironment, execPath } = process;
const PRELOAD = `--require ${JSON.stringify(`${__dirname}/preload.cjs`)}`;
// The first word of a command in which the shell itself touches no file.
const SIMPLE_COMMAND = /^\s*(?:\w+=\S* +)*(?:"([^"]*)"|'([^']*)'|(\S+))/;
const SHELL_SYNTAX = /[;&|<>*?`$\n]/;
// These packages start programs that only compile, list files or ask about the machine.
const STARTS_HELPERS =
  /\/node_modules\/(esbuild|sass-embedded|detect-libc|rollup|rolldown|vite|vitest|tinypool|jest-(haste-map|changed-files)|fb-watchman)\//;

const withPreload = (options = "") => (options.includes(PRELOAD) ? options : `${PRELOAD} ${options}`.trim());

function startsWithNode(file) {
  const start = Buffer.alloc(8192);
  try {
    const descriptor = openSync(file);
    readSync(descriptor, start);
    closeSync(descriptor);
  } catch {
    return false;
  }
  // pnpm's launchers are shell scripts.
  return /^#!.*\bnode\b|\n *exec "\$basedir\/node"/.test(start.toString());
}

// Finds the program that is started. `script` is a shell's command.
function find(program, script, env, cwd) {
  if (script !== undefined && !SHELL_SYNTAX.test(script.replace(/"[^"$`]*"|'[^']*'/g, ""))) {
    program = SIMPLE_COMMAND.exec(script)?.slice(1).find(Boolean) ?? program;
  }
  const folders = program.includes("/") ? ["."] : (env.PATH ?? "/usr/bin:/bin").split(":");
  const candidates = folders.map((folder) => paths.absolute(program, paths.absolute(folder || ".", cwd)));
  const file = candidates.find((candidate) => existsSync(candidate));
  const isNode = file && (file === execPath || basename(file) === "node" || startsWithNode(file));
  return { name: basename(program), candidates, isNode, isOpaque: !isNode && Boolean(file || script !== undefined) };
}

// Says whether the project starts the child, rather than the runner, and whom the child works for.
function parentage() {
  const { behalf, isShared, nearestFile } = caller(scope);
  const isOurs = behalf === "project";
  const owner = isOurs && (isShared || !scope.owner) ? scope.WHOLE_RUN : scope.owner;
  // What does not count in this process does not in one that helps with it, as with Jest's map of all files.
  const isTraced = scope.settings.isTraced && (isOurs || compiling.module() !== "");
  return { isOurs, owner, isTraced, isHelper: STARTS_HELPERS.test(nearestFile) };
}

// Notes the program, and returns the variables that make it report to the right owner.
function variablesFor(program, script, env, cwd) {
  const { isOurs, owner, isTraced, isHelper } = parentage();
  const { name, candidates, isNode, isOpaque } = find(String(program), script, env, paths.absolute(cwd ?? "."));
  if (isOpaque && !isHelper) share("program", name);
  if (isOurs) {
    for (const path of candidates.map(paths.inProject)) if (path !== undefined) scope.add(`exists:${path}`);
    if (isOpaque) scope.add(`opaque:${name}`);
  }
  const settings = scope.childSettings(owner, isOurs && isNode ? name : undefined, isTraced);
  return { NODE_OPTIONS: withPreload(env.NODE_OPTIONS), TBASE_SCOPE: settings };
}

const scriptOf = (program, args) => (/(^|\/)(ba|da|z)?sh$/.test(program) && args[0] === "-c" ? args[1] : undefined);

// All the functions that do not wait for the child end here.
function spawn([options]) {
  if (!Array.isArray(options?.envPairs)) return;
  const env = Object.fromEntries(options.envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
  const added = variablesFor(options.file, scriptOf(options.file, options.args?.slice(1) ?? []), env, options.cwd);
  options.envPairs = Object.entries({ ...env, ...added }).map((pair) => pair.join("="));
}

const waitingFor = (usesShell) => (call, given) => {
  const [program, ...rest] = given;
  const args = Array.isArray(rest[0]) ? rest[0] : [];
  const options = rest.find((each) => each && !Array.isArray(each)) ?? {};
  if (typeof program !== "string" || typeof options !== "object") return call(given);
  const env = options.env ?? realEnvironment;
  const script = usesShell || options.shell ? [program, ...args].join(" ") : scriptOf(program, args);
  const added = variablesFor(script === undefined ? program : "sh", script, env, options.cwd);
  const changed = { ...options, env: {} };
  for (const name in env) changed.env[name] = env[name]; // Node passes on inherited properties too.
  Object.assign(changed.env, added);
  return call(usesShell ? [program, changed] : [program, args, changed]);
};

function startThread(call, [file, options, ...rest]) {
  const { isOurs, owner, isTraced } = parentage();
  const env = options?.env;
  const isCopied = env && typeof env === "object";
  const changed = isCopied ? { ...options, env: { ...env, NODE_OPTIONS: withPreload(env.NODE_OPTIONS) } } : options;
  const settings = scope.childSettings(owner, isOurs ? "a worker thread" : undefined, isTraced);
  threads.setEnvironmentData("TBASE_SCOPE", settings);
  try {
    return call([file, changed, ...rest]);
  } finally {
    threads.setEnvironmentData("TBASE_SCOPE", undefined);
  }
}

exports.watch = () => {
  threads.setEnvironmentData("TBASE_SCOPE", undefined);
  around(threads, "Worker", startThread);
  before(childProcess.ChildProcess.prototype, "spawn", spawn);
  around(childProcess, "spawnSync", waitingFor(false));
  around(childProcess, "execFileSync", waitingFor(false));
  around(childProcess, "execSync", waitingFor(true));
};
