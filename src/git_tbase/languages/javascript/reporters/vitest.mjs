import { describe, write } from "./report.cjs";

const ran = (task) => ["pass", "fail"].includes(task.result?.state);
const testsIn = (task) => (task.tasks ? task.tasks.flatMap(testsIn) : [task]);

// `inherited` is the error of a hook above. Vitest gives it to the suite alone, and skips the tests.
function* lines(file, task, names, inherited) {
  const line = { file: file.filepath, project: file.projectName, names, ms: task.result?.duration };
  const own = task.result?.state === "fail" ? task.result.errors?.[0] : undefined;
  const failed = (error) => ({ ...line, outcome: "failed", error: describe(error ?? "failed") });
  if (task.tasks) {
    const tests = testsIn(task);
    const setUpFailed = own && !tests.some(ran);
    if (own && (!setUpFailed || !tests.length)) yield { ...failed(own), names: [] };
    for (const child of task.tasks) {
      yield* lines(file, child, [...names, child.name], setUpFailed ? own : inherited);
    }
  } else if (task.result?.state === "fail" || (inherited && task.mode !== "todo")) {
    yield failed(own ?? inherited);
  } else if (task.result?.state === "pass") {
    yield { ...line, outcome: "passed" };
  } else if ([task.mode, task.result?.state].some((state) => state === "skip" || state === "todo")) {
    yield { ...line, outcome: "skipped" };
  } else {
    yield { fault: `a Vitest worker died before it finished ${file.filepath}` };
  }
}

export default class Reporter {
  written = new Set();

  onInit(vitest) {
    this.config = vitest.config;
    // Outside CI, Vitest would write each missing snapshot into the project and call that a pass.
    this.config.snapshotOptions.updateSnapshot = "none";
    write({ start: true });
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
      write(
        file
          ? { file, names: [], outcome: "failed", error: describe(error) }
          : { fault: `Vitest met an error outside the tests: ${String(error.message).split("\n")[0]}` },
      );
    }
    write({ end: true });
  }

  report(file) {
    if (this.written.has(file.id)) return;
    this.written.add(file.id);
    write(...lines(file, file, []));
  }
}
