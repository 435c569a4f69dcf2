"""Undoes a project's recent commits in turn, and compares `git tbase delta` with the runner's own selection.

python benchmarks/javascript_history.py CLONE [--commits 5] [--regressions 3] [--suite NAME] -- RUNNER...

CLONE is a clean clone with its packages installed. RUNNER starts the whole suite under Jest or Vitest, as in
`npx vitest run`. The tip is recorded once. A commit that can no longer be undone there is passed over. For a
regression, a commit that also changed tests has only its other files undone, and a full run is the truth.
Times are CPU seconds. CLONE is put back at the end.

Exits 1 if `delta` misses a test that the full run fails.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clones import Clone, Commit, refuse
from harness import Shell, show, workbench

SOURCES = ("*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.vue")
TEST = re.compile(r"[._-](?:test|spec)\b|(?:^|/)(?:__tests__|tests?)/")
TARGET = 0.7


class Outcome(NamedTuple):
    """What one tool did for one change."""

    ran: int
    failed: set[str]
    seconds: float


class Tools:
    """tbase and the project's runner."""

    def __init__(self, root: Path, top: Path, runner: list[str], suite: list[str]) -> None:
        self.shell, self._runner, self._suite = Shell(root, top / "tbase"), runner, suite
        self._report = top / "report.json"
        self._is_vitest = any("vitest" in word for word in runner)

    def tbase(self, *args: str) -> Outcome:
        run = self.shell.tbase(*args, *self._suite, expect=(0, 1))
        failed = {failure["id"] for failure in run.json.get("new_failures", ())}
        return Outcome(run.json["counts"]["ran"], failed, run.cpu_seconds)

    def runner(self, only_changed: bool) -> Outcome:
        if self._is_vitest:
            flags = ["--reporter=json", "--coverage.enabled=false", *["--changed=HEAD"] * only_changed]
        else:
            flags = ["--json", "--coverage=false", *["--changedSince=HEAD"] * only_changed]
        self._report.unlink(missing_ok=True)
        run = self.shell.run(*self._runner, *flags, "--passWithNoTests", f"--outputFile={self._report}")
        if not self._report.exists():
            if only_changed and run.status == 0:  # Vitest may write none when it selects no test.
                return Outcome(0, set(), run.cpu_seconds)
            refuse(f"the runner wrote no report:\n{run.stderr[-500:]}", "check the command after --")
        report, failed = json.loads(self._report.read_text()), set()
        for file in report["testResults"]:
            path = str(Path(file["name"]).relative_to(self.shell.root))
            tests = (test for test in file["assertionResults"] if test["status"] == "failed")
            ids = {"::".join([path, *filter(None, test["ancestorTitles"]), test["title"]]) for test in tests}
            failed |= ids or ({path} if file["status"] == "failed" else set())
        return Outcome(report["numTotalTests"], failed, run.cpu_seconds)


def undone(clone: Clone, tools: Tools, keeps_tests: bool) -> Iterator[Commit]:
    """Yield the commits that can be undone, newest first, each while the worktree lacks it."""
    log = clone.git("log", "--first-parent", "--format=%H%x00%P%x00%an%x00%s", "HEAD", "--", *SOURCES)
    patch = tools.shell.home / "undone.patch"
    for id, parents, author, subject in (line.split("\0") for line in log.split("\n")):
        if not parents or "[bot]" in author:
            continue
        commit = Commit(id, parents.split()[0], subject)
        paths = (
            clone.git("diff", "--name-only", "--no-renames", "-z", commit.parent, id).strip("\0").split("\0")
        )
        wanted = [path for path in paths if not (keeps_tests and TEST.search(path))]
        if keeps_tests and (wanted == paths or not wanted):
            continue
        clone.git("reset", "-q", "--hard")
        clone.git("diff", "--binary", f"--output={patch}", id, commit.parent, "--", *wanted)
        if not clone.shell.run("git", "apply", "-C1", "--index", patch).status:
            tools.shell.restore_records()
            yield commit


def compare(clone: Clone, tools: Tools, count: int) -> None:
    print(f"{'commit':9} {'delta':>13} {'runner':>13}")
    rows = []
    for commit in islice(undone(clone, tools, keeps_tests=False), count):
        rows.append((tools.tbase("delta", "--base", "HEAD"), tools.runner(only_changed=True)))
        figures = (f"{one.ran:5} {one.seconds:6.1f}s" for one in rows[-1])
        print(commit.id[:9], *figures, commit.subject[:60], flush=True)
    for field, work, target in (("ran", "tests run", 1), ("seconds", "CPU time", TARGET)) if rows else ():
        ours, theirs = (sum(getattr(one, field) for one in side) for side in zip(*rows, strict=True))
        show(
            f"{work} / the runner's own selection",
            ours / (theirs or 1),
            target,
            f"{ours:.0f} against {theirs:.0f}",
        )


def count_misses(clone: Clone, tools: Tools, count: int, failing: set[str]) -> int:
    """Return how many tests, beyond those `failing` at the tip, the regressions break unnoticed."""
    misses = 0
    for commit in islice(undone(clone, tools, keeps_tests=True), count):
        delta, broken = (
            tools.tbase("delta", "--base", "HEAD"),
            tools.runner(only_changed=False).failed - failing,
        )
        # A file that no longer loads is one failure to the runner, and may be one for each test to tbase.
        missed = broken - delta.failed - {id.partition("::")[0] for id in delta.failed}
        misses += len(missed)
        print(
            f"{commit.id[:9]} breaks {len(broken)}; delta ran {delta.ran} and missed {sorted(missed)}",
            flush=True,
        )
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("runner", nargs="+", metavar="RUNNER")
    parser.add_argument("--commits", type=int, default=5, metavar="N")
    parser.add_argument("--regressions", type=int, default=3, metavar="N")
    parser.add_argument("--suite", metavar="NAME", help="the suite that RUNNER runs, if there are several")
    options = parser.parse_intermixed_args()
    if min(options.commits, options.regressions) < 0:
        parser.error("--commits and --regressions must be at least 0")
    with workbench() as top:
        clone = Clone(options.clone.resolve(), top)
        tools = Tools(clone.root, top, options.runner, ["--suite", options.suite] if options.suite else [])
        with clone.restored():
            full, recording = tools.runner(only_changed=False), tools.tbase("baseline", "HEAD")
            print(
                f"{full.ran} tests: {full.seconds:.1f}s plain, {recording.seconds:.1f}s for a first recording"
            )
            tools.shell.save_records()
            compare(clone, tools, options.commits)
            misses = count_misses(clone, tools, options.regressions, full.failed)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
