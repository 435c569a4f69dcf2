// Finds where each test file starts and ends. A file whose end is never seen has no trace, and always runs.
const Module = require("node:module");
const vm = require("node:vm");
const { isMainThread, MessagePort } = require("node:worker_threads");
const { addLoader } = require("./callers.cjs");
const { watchSlot } = require("./footprint.cjs");
const { around, before } = require("./patch.cjs");
const scope = require("./scope.cjs");

const { runInContext } = vm;
const { isTraced } = scope.settings;
const [coverage, functionTexts, variables] = isTraced
  ? ["coverage", "function-texts", "variables"].map((name) => require(`./${name}.cjs`))
  : [];

// node:test gives each file a process. This also ends the scope of any other process or thread.
function watchProcess() {
  if (isMainThread && process.env.NODE_TEST_CONTEXT && !scope.owner) {
    if (scope.isLeftOut(process.argv[1])) process.reallyExit(0);
    scope.enter(process.argv[1]);
  }
  if (!isTraced) return;
  around(process, "emit", (call, args, self) => {
    try {
      return call(args);
    } finally {
      if (args[0] === "exit" && self === process) scope.write();
    }
  });
  // An `exit` listener that exits by itself never returns.
  let hasExited = false;
  process.prependListener("exit", () => (hasExited = true));
  before(process, "exit", () => hasExited && scope.write());
}

// Jest makes one `Runtime` for each file.
function watchJest() {
  const isRunners = !scope.owner; // And not those of a Jest that a test starts.
  let traced;
  around(Module, "_load", (call, args) => {
    const exports = call(args);
    if (isRunners && scope.settings.leavesOut && /\bjest-runner(\/build\/index\.js)?$/.test(args[0])) leaveOutOfJest(exports);
    if (args[0] === "@jest/transform" && isRunners) return require("./compiling.cjs").watchJest(exports);
    if (args[0] !== "jest-runtime" || scope.owner || !exports.default) return exports;
    if (!traced) addLoader(Module._resolveFilename(...args));
    traced ??= class Runtime extends exports.default {
      constructor(...given) {
        super(...given);
        const file = given.find((each) => typeof each === "string");
        if (file) scope.enter(file, { isSandboxed: true });
        watchSandbox(given[1]?.getVmContext?.());
      }

      // Jest's map of all files is no input of a test.
      static createHasteMap(...given) {
        const { during } = require("./compiling.cjs");
        const watched = (map) => {
          if (isTraced) around(map, "build", (call, args) => during("", () => call(args), { overlaps: true }));
          return map;
        };
        // Jest 27 gives the map itself, and later ones a promise.
        const made = super.createHasteMap(...given);
        return made.then ? made.then(watched) : watched(made);
      }

      teardown() {
        if (scope.runsTests) scope.leave();
        return super.teardown();
      }
    };
    return { ...exports, __esModule: true, default: traced };
  });
}

function leaveOutOfJest({ default: Runner }) {
  around(Runner?.prototype, "runTests", (call, [tests, ...rest]) =>
    call([tests.filter((test) => !scope.isLeftOut(test.path)), ...rest]),
  );
}

function watchSandbox(context) {
  if (!context) return;
  watchSlot(context.process);
  if (!isTraced) return;
  variables.watch(context.process);
  require("./manifests.cjs").watchSandbox(runInContext("JSON", context));
  functionTexts.watch(runInContext("Function.prototype", context));
}

// A Vitest worker names its file in a global. It is killed soon after it says that it has finished.
let vitestContext;
function noteVitestFile(context) {
  const file = (context ?? globalThis).__vitest_worker__?.filepath;
  const isInnerRun = scope.owner && !scope.runsTests;
  if (!file || isInnerRun || (file === scope.owner && context === vitestContext)) return;
  scope.enter(file, { isSandboxed: Boolean(context), sharesModules: context === vitestContext });
  vitestContext = context;
  watchSandbox(context);
}

function noteVitestMessage([message]) {
  if (!scope.runsTests || !message) return;
  const isAnswer = message.__vitest_worker_response__ && ["testfileFinished", "stopped"].includes(message.type);
  // Before version 4, Tinypool runs the workers.
  if (isAnswer || (message.taskId !== undefined && "usedMemory" in message)) scope.write();
}

// Jest and Vitest compile the project's modules through `vm`.
function watchCompiling() {
  const nameIn = (options) => (typeof options === "string" ? options : (options?.filename ?? options?.identifier));
  const note = (text, options) => coverage?.noteCompiled(nameIn(options), text);
  before(vm, "Script", ([text, options]) => note(text, options));
  before(vm, "SourceTextModule", ([text, options]) => note(text, options));
  before(vm, "compileFunction", ([text, , options]) => note(text, options));
  before(vm, "runInContext", ([text, , options]) => note(text, options));
  before(vm, "runInThisContext", ([text, options]) => {
    noteVitestFile();
    note(text, options);
  });
  before(vm.Script.prototype, "runInContext", ([context]) => context?.__vitest_worker__ && noteVitestFile(context));
}

exports.watch = () => {
  watchProcess();
  watchJest();
  watchCompiling();
  if (!isTraced) return;
  before(process, "send", noteVitestMessage);
  before(MessagePort.prototype, "postMessage", noteVitestMessage);
};
