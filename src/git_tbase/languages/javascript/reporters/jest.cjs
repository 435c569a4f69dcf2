const { clearExplainedStatus, describe, hasFailed, obsoleteSnapshot, write } = require("./report.cjs");

const DEAD_WORKER = /jest worker (process \(pid=\d+\) was terminated|encountered \d+ child process|ran out of memory)/i;
const TEARDOWN = /Jest: Got error running globalTeardown/;
// Jest joins the errors of a file's hooks into one stack. One ends where its frames do.
const NEXT_ERROR = /(?<=^ +at .*)\n(?=\S)/m;

// Jest gives an error's stack as its message, and a type error of ts-jest's has an empty one.
const errorsOf = ({ failureMessages, failureDetails }) =>
  failureMessages.map((stack, index) => {
    const error = failureDetails?.[index];
    const message = error?.diagnosticText || error?.message;
    return stack || !message ? stack : `${error.name ?? "Error"}: ${message}`;
  });

module.exports = class Reporter {
  onTestResult(test, { testFilePath: file, testResults, testExecError, failureMessage, snapshot }) {
    const project = test.context.config.displayName?.name ?? test.context.config.id;
    const lines = testResults.map(({ ancestorTitles, title, status, duration, ...failures }) => ({
      file,
      project,
      names: [...ancestorTitles, title],
      outcome: status === "passed" || status === "failed" ? status : "skipped",
      ms: duration,
      error: errorsOf(failures),
    }));
    if (testExecError) {
      const error = describe(testExecError).trim() || failureMessage || "";
      const errors = testResults.length ? error.split(NEXT_ERROR) : [error];
      if (DEAD_WORKER.test(error)) lines.push({ fault: `a Jest worker died while it ran ${file}` });
      else lines.push(...errors.map((error) => ({ file, project, outcome: "failed", error })));
    }
    const obsolete = snapshot?.unchecked ? snapshot.uncheckedKeys : [];
    write(...lines, ...obsolete.map((key) => ({ file, project, ...obsoleteSnapshot(key) })));
  }

  onRunComplete(_, results) {
    const { runExecError, snapshot, wasInterrupted } = results;
    if (runExecError) write({ fault: `Jest failed: ${runExecError.message.split("\n")[0]}` });
    write(...(snapshot.filesRemovedList ?? []).map(obsoleteSnapshot));
    if (!wasInterrupted) write({ end: true });

    // The global teardown comes after the reporters, and Jest only prints its error.
    let teardown;
    const print = console.error;
    console.error = (...words) => {
      if (typeof words[0] === "string" && TEARDOWN.test(words[0])) teardown = words[0];
      print(...words);
    };
    process.on("exit", () => {
      if (teardown) {
        write({ cause: "global teardown", outcome: "failed", error: teardown });
        clearExplainedStatus();
      } else if (!results.success && !hasFailed()) {
        process.exitCode = 1; // Jest was told to exit with 0 after failures, but this is none that we know.
      }
    });
  }
};
