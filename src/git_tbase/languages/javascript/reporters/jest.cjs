const { describe, write } = require("./report.cjs");

const DEAD_WORKER = /jest worker (process \(pid=\d+\) was terminated|encountered \d+ child process|ran out of memory)/i;

module.exports = class Reporter {
  onTestResult(test, { testFilePath: file, testResults, testExecError, failureMessage }) {
    const project = test.context.config.displayName?.name ?? test.context.config.id;
    const lines = testResults.map(({ ancestorTitles, title, status, duration, failureMessages }) => ({
      file,
      project,
      names: [...ancestorTitles, title],
      outcome: status === "passed" || status === "failed" ? status : "skipped",
      ms: duration,
      error: failureMessages.join("\n\n"),
    }));
    if (testExecError) {
      const error = describe(testExecError).trim() || failureMessage || "";
      lines.push(
        DEAD_WORKER.test(error)
          ? { fault: `a Jest worker died while it ran ${file}` }
          : { file, project, names: [], outcome: "failed", error },
      );
    }
    write(...lines);
  }

  onRunComplete(_, { runExecError, wasInterrupted }) {
    if (runExecError) write({ fault: `Jest failed: ${runExecError.message.split("\n")[0]}` });
    if (!wasInterrupted) write({ end: true });
  }
};
