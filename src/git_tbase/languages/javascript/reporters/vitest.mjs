import { during, transforming } from "../tracer/compiling.cjs";
import { around } from "../tracer/patch.cjs";
import scope from "../tracer/scope.cjs";
import { clearExplainedStatus, describe, obsoleteSnapshot, write } from "./report.cjs";

const DEAD_WORKER = /^\[vitest-(pool|worker)|Worker exited unexpectedly/;
const isAboutSnapshots = (error) => /^Obsolete snapshots found/.test(error?.message);

const ran = (task) => ["pass", "fail"].includes(task.result?.state);
const testsIn = (task) => (task.tasks ? task.tasks.flatMap(testsIn) : [task]);

// `inherited` is the error of a hook above. Vitest gives it to the suite alone, and skips the tests.
function* lines(file, task, names, inherited) {
  const line = { file: file.filepath, project: file.projectName, names, ms: task.result?.duration };
  line.started = file.result?.startTime;
  const all = task.result?.state === "fail" ? (task.result.errors ?? []) : [];
  const errors = all.filter((error) => !isAboutSnapshots(error));
  const [own] = errors;
  const failed = (error) => ({ ...line, outcome: "failed", error: describe(error ?? "failed") });
  if (task.tasks) {
    const tests = testsIn(task);
    const setUpFailed = own && !tests.some(ran);
    for (const error of setUpFailed && tests.length ? [] : errors) yield { ...failed(error), names: [] };
    for (const { message } of all.filter(isAboutSnapshots)) {
      for (const [, key] of message.matchAll(/^· (.*)/gm)) yield { ...line, ...obsoleteSnapshot(key) };
    }
    for (const child of task.tasks) {
      yield* lines(file, child, [...names, child.name], setUpFailed ? own : inherited);
    }
  } else if (task.result?.state === "fail" || (inherited && task.mode !== "todo")) {
    // Soft assertions give several errors, and each retry gives them all again.
    const ofOneTry = errors.slice(0, Math.ceil(errors.length / (1 + (task.result?.retryCount ?? 0))));
    yield own ? { ...failed(own), error: ofOneTry.map(describe) } : failed(inherited);
  } else if (task.result?.state === "pass") {
    yield { ...line, outcome: "passed" };
  } else if ([task.mode, task.result?.state].some((state) => state === "skip" || state === "todo")) {
    yield { ...line, outcome: "skipped" };
  } else {
    yield { fault: `a Vitest worker died before it finished ${file.filepath}` };
  }
}

// The configuration and all that it imports. Vite bundles them where no trace sees it.
function settingsOf(vitest) {
  const configs = [vitest, ...(vitest.projects ?? [])].map((project) => (project.vite ?? project.server)?.config);
  return configs.flatMap((config) => config?.configFileDependencies ?? []);
}

const sharesModules = ({ config }) => config.isolate === false || config.poolOptions?.[config.pool]?.isolate === false;

// Leaves out the files that the guard has stopped.
function leaveOut(sequence) {
  sequence.sequencer = class extends sequence.sequencer {
    sort(files) {
      return super.sort(files.filter((file) => !scope.isLeftOut(file.moduleId ?? file[1])));
    }
  };
}

// A folder that Vite or a plugin lists counts for the whole run, but for two kinds: the selector itself knows
// which new files may hold tests, and an `import.meta.glob` concerns only those who load its module.
function tellListingsApart(project) {
  around(project, "globFiles", (call, args) => during("", () => call(args), { overlaps: true }));
  const plugin = (project.vite ?? project.server)?.config.plugins.find(({ name }) => name === "vite:import-glob");
  const [holder, key] = plugin?.transform?.handler ? [plugin.transform, "handler"] : [plugin, "transform"];
  around(holder, key, (call, args) =>
    args[0].includes("import.meta.glob") ? during(args[1].split("?")[0], () => call(args), { overlaps: true }) : call(args),
  );
}

// Tells the tracer which module Vite's plugins are working on.
function watchPlugins(project) {
  const server = project.vite ?? project.server;
  for (const { pluginContainer } of Object.values(server?.environments ?? [server ?? {}])) {
    around(pluginContainer, "load", (call, args) => transforming(args[0], () => call(args)));
    around(pluginContainer, "transform", (call, args) => transforming(args[1], () => call(args)));
  }
}

export default class Reporter {
  written = new Set();

  onInit(vitest) {
    this.config = vitest.config;
    // Outside CI, Vitest would write each missing snapshot into the project and call that a pass.
    this.config.snapshotOptions.updateSnapshot = "none";
    this.vitest = vitest;
    // The configuration may ask for only the tests of what git says has changed.
    this.config.changed = false;
    this.watchTeardown(vitest);
    for (const project of scope.settings.isTraced ? vitest.projects : []) {
      tellListingsApart(project);
      watchPlugins(project);
    }
    if (scope.settings.leavesOut) leaveOut(this.config.sequence);
  }

  // The global teardown comes after the reporters. Whether its error fails the run depends on the version.
  watchTeardown(vitest) {
    const errors = [];
    const { close, logger } = vitest;
    const print = logger.error;
    logger.error = (...words) => {
      if (words[0] === "error during close") errors.push(words[1]);
      return print.apply(logger, words);
    };
    let closing;
    vitest.close = (...args) => {
      if (!closing) {
        clearExplainedStatus();
        closing = close.apply(vitest, args);
        closing.catch((error) => errors.push(error));
      }
      return closing;
    };
    process.on("exit", () => {
      if (!process.exitCode || !errors.length) return;
      write(...errors.map((error) => ({ cause: "global teardown", outcome: "failed", error: describe(error) })));
      clearExplainedStatus();
    });
  }

  onTestModuleEnd(module) {
    this.report(module.task);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  // Vitest 2 calls only this one, and Vitest 3 both.
  onFinished(files = [], errors = []) {
    if (this.ended) return;
    this.ended = true;
    for (const file of files) this.report(file);
    for (const error of this.config.dangerouslyIgnoreUnhandledErrors ? [] : errors) {
      const file = error.VITEST_TEST_PATH;
      if (!file && DEAD_WORKER.test(error.message)) {
        write({ fault: `Vitest met an error outside the tests: ${error.message.split("\n")[0]}` });
      } else {
        write({ file, cause: "unhandled error", outcome: "failed", error: describe(error) });
      }
    }
    write({ sharesModules: [this.vitest, ...(this.vitest.projects ?? [])].some(sharesModules) });
    write({ settings: settingsOf(this.vitest) }, { end: true });
  }

  report(file) {
    if (this.written.has(file.id)) return;
    this.written.add(file.id);
    write(...lines(file, file, []));
    const uses = file.meta?.typecheck ? "types:the whole project" : file.pool === "browser" && "opaque:a browser";
    if (uses) write({ file: file.filepath, uses });
  }
}
