"""Replays a project's recent commits, and compares `git tbase delta` with serial pytest, xdist and testmon.

python benchmarks/history.py CLONE --python PATH [--commits 15] [--json] [-- PYTEST_ARGS]
python benchmarks/history.py --sum REPORT.json ...

CLONE is a clean clone. PATH is an interpreter that has the project (installed editable), its test
dependencies, pytest-xdist and pytest-testmon. The `git tbase` on PATH is the one measured. Commits are
checked out in CLONE, so leave it alone meanwhile: at the end it is put back, and new files are deleted.
--sum runs nothing: it gives the totals over the reports of several projects.

Exits 1 if a verdict differs from a full run's, or if a commit cannot be measured.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from clones import Clone, Commit, refuse, run_to_the_end
from harness import WITNESS, Run, Shell, beside_target, recording_target, workbench

# On a detached HEAD, tbase stores a record only if it is given a branch's name. No such branch is made.
BRANCH = ("--branch", "history-benchmark")
# Without the second flag, a `-m` or `-k` switches testmon's selection off.
TESTMON = ("--testmon", "--testmon-forceselect")
RECHECKS = 2
LONG_SUITE = 20
"""A suite that takes more seconds than this has the targets of an application."""
HEADING = f"{'commit':9} {'delta':>13} {'testmon':>13} {'pytest':>7}  verdict  subject, and cause"


class CannotMeasure(Exception):
    """One of the tools could not run the suite."""


class PytestRun(NamedTuple):
    """How many tests one run of pytest ran, which of them failed, and how long it took."""

    ran: int
    failed: frozenset[str]
    seconds: float


@dataclass(frozen=True)
class Recording:
    """The seconds that each tool takes for the whole suite, starting with no records."""

    tbase_seconds: float
    testmon_seconds: float
    xdist_seconds: float
    pytest_seconds: float


@dataclass(frozen=True)
class Verdict:
    """The new failures that `delta` named, and the tests on which it disagrees with plain full runs."""

    new_failures: list[str]
    missed: list[str]
    wrongly_named: list[str]
    flaky: list[str]

    @property
    def is_right(self) -> bool:
        return not self.missed and not self.wrongly_named


@dataclass(frozen=True)
class Row:
    """The measurements of one commit."""

    commit: str
    subject: str
    tests: int
    tbase_ran: int
    testmon_ran: int
    tbase_seconds: float
    testmon_seconds: float
    pytest_seconds: float
    causes: list[str]
    verdict: Verdict

    @property
    def allowed_seconds(self) -> float:
        return 0.8 * self.pytest_seconds if self.pytest_seconds > LONG_SUITE else self.pytest_seconds + 0.5


class Tools:
    """tbase, testmon and pytest, each with its records and bytecode in a private folder."""

    def __init__(self, root: Path, top: Path, python: Path, pytest_args: list[str]) -> None:
        self.top, self.python = top, python
        for folder in ("bin", "home", "plugins"):
            (top / folder).mkdir()
        (top / "plugins/witness.py").write_text(WITNESS)
        tbase = shutil.which("git-tbase")
        if tbase is None:
            refuse("git-tbase is not on PATH", "add the bin folder of its environment to PATH")
        # The link comes first on PATH, since the project's environment may hold another git-tbase.
        (top / "bin/git-tbase").symlink_to(Path(tbase).absolute())

        self.shell = Shell(root, top / "tbase")
        self.shell.env = {key: value for key, value in self.shell.env.items() if not key.startswith("XDG_")}
        self.shell.env |= {
            "HOME": str(top / "home"),
            "PATH": os.pathsep.join((str(top / "bin"), str(python.parent), os.environ["PATH"])),
            "VIRTUAL_ENV": str(python.parent.parent),
            "PYTEST_ADDOPTS": shlex.join(pytest_args),
            "TESTMON_DATAFILE": str(top / "testmondata"),
        }

    def tbase(self, *args: str) -> Run:
        run = self.shell.run("git", "tbase", *args, "--json")
        if run.status not in (0, 1) or not run.stdout:
            reason = run.json["error"]["message"] if run.stdout else run.stderr.strip()
            raise CannotMeasure(f"git tbase {args[0]} exited {run.status}: {reason}")
        return run

    def pytest(self, *args: str) -> PytestRun:
        return self._run_peer("pytest", "-n0", *args)

    def xdist(self) -> PytestRun:
        return self._run_peer("pytest", "-nlogical")

    def testmon(self, *args: str) -> PytestRun:
        return self._run_peer("testmon", "-n0", *TESTMON, *args)

    def _run_peer(self, name: str, *args: str) -> PytestRun:
        witness, cache = self.top / "witness.json", self.top / name
        witness.unlink(missing_ok=True)
        run = self.shell.run(
            *(self.python, "-m", "pytest", "-q", "--continue-on-collection-errors", "-p", "witness"),
            *("-o", f"cache_dir={cache / 'pytest'}", *args),
            PYTHONPATH=os.pathsep.join(filter(None, (str(self.top / "plugins"), os.getenv("PYTHONPATH")))),
            PYTHONPYCACHEPREFIX=str(cache / "bytecode"),
            WITNESS=str(witness),
        )
        # pytest exits 5 when testmon selects no test.
        if run.status not in (0, 1, 5) or not witness.exists():
            output = (run.stdout + run.stderr).strip().splitlines()
            raise CannotMeasure("\n".join((f"{name} exited {run.status}:", *output[-5:])))
        seen = json.loads(witness.read_text())
        return PytestRun(seen["ran"], frozenset(seen["failed"]), run.seconds)

    def warm_up(self) -> None:
        """Have each tool compile the suite by collecting it, then drop any records that this made."""
        nothing = ("-k", "no_such_test")
        self.pytest(*nothing)
        self.testmon(*nothing)
        # tbase compiles the worktree and its scratch checkout apart. Selecting no test is an error to it.
        for place in ((), ("--rev", "HEAD")):
            self.shell.run("git", "tbase", "delta", "--base", "HEAD", *place, "--", *nothing)
        self.shell.forget()
        for path in self.top.glob("testmondata*"):
            path.unlink()


class Replay:
    """Measures commits from old to new. tbase and testmon keep their records throughout, as in daily use."""

    def __init__(self, clone: Clone, tools: Tools) -> None:
        self.clone, self.tools = clone, tools
        self.recording: Recording | None = None
        self.plain_runs: dict[str, PytestRun] = {}
        self.testmon_commit = ""

    def plain_run(self, commit: str) -> PytestRun:
        """Return the plain full run of `commit`, running it only the first time."""
        if commit not in self.plain_runs:
            self.clone.check_out(commit)
            self.plain_runs[commit] = self.tools.pytest()
        return self.plain_runs[commit]

    def record(self, commit: str) -> None:
        """Bring both tools' records to `commit`. The first time, they start from nothing and are timed."""
        self.clone.check_out(commit)
        if self.recording is None:
            self.tools.warm_up()
            plain, tbase = self.plain_run(commit), self.tools.tbase("baseline", commit, *BRANCH)
            runs = (tbase, self.tools.testmon(), self.tools.xdist(), plain)
            self.recording = Recording(*(run.seconds for run in runs))
        else:
            self.tools.tbase("baseline", commit, *BRANCH)
            if self.testmon_commit != commit:
                self.tools.testmon()
        self.testmon_commit = commit

    def measure(self, commit: Commit) -> Row:
        """Record the parent, then run the tools at the commit."""
        self.record(commit.parent)
        self.plain_run(commit.parent)
        self.clone.check_out(commit.id)
        why = self.tools.tbase("why", "--base", commit.parent)
        delta = self.tools.tbase("delta", "--base", commit.parent, *BRANCH)
        plain = self.plain_run(commit.id)
        self.testmon_commit = commit.id
        testmon = self.tools.testmon()
        return Row(
            commit=commit.id,
            subject=commit.subject,
            tests=delta.json["counts"]["total"],
            tbase_ran=delta.json["counts"]["ran"],
            testmon_ran=testmon.ran,
            tbase_seconds=delta.seconds,
            testmon_seconds=testmon.seconds,
            pytest_seconds=plain.seconds,
            causes=[describe(cause) for cause in why.json["causes"]],
            verdict=self.check(commit, {failure["id"] for failure in delta.json["new_failures"]}),
        )

    def check(self, commit: Commit, named: set[str]) -> Verdict:
        """Compare the new failures that `delta` named with those of plain full runs."""
        expected = self.plain_run(commit.id).failed - self.plain_run(commit.parent).failed
        disputed = named ^ expected
        flaky = disputed and disputed & (self.flaky_tests(commit.parent) | self.flaky_tests(commit.id))
        return Verdict(
            new_failures=sorted(named),
            missed=sorted(expected - named - flaky),
            wrongly_named=sorted(named - expected - flaky),
            flaky=sorted(flaky),
        )

    def flaky_tests(self, commit: str) -> frozenset[str]:
        """Repeat the plain run of `commit`, and return the tests that fail in some runs but not in all."""
        self.clone.check_out(commit)
        failures = [self.plain_run(commit).failed, *(self.tools.pytest().failed for _ in range(RECHECKS))]
        return frozenset.union(*failures) - frozenset.intersection(*failures)


def describe(cause: dict[str, Any]) -> str:
    """Put one cause from `git tbase why --json` in words."""
    return f"{cause['cause']} ({'whole suite' if cause['whole_suite'] else len(cause['tests'])})"


def format_row(row: Row) -> str:
    """Lay out one commit under `HEADING`, with its three largest causes and any disputed tests."""
    verdict = row.verdict
    more = [f"and {len(row.causes) - 3} more"] if len(row.causes) > 3 else []
    notes = [
        "; ".join(row.causes[:3] + more) or "no cause",
        *(f"missed: {id}" for id in verdict.missed),
        *(f"wrongly named: {id}" for id in verdict.wrongly_named),
        *(f"flaky: {id}" for id in verdict.flaky),
    ]
    line = (
        f"{row.commit[:9]} {row.tbase_ran / row.tests:5.0%} {row.tbase_seconds:6.1f}s"
        f" {row.testmon_ran / row.tests:5.0%} {row.testmon_seconds:6.1f}s"
        f" {row.pytest_seconds:6.1f}s"
        f"  {'right' if verdict.is_right else 'WRONG':7}  "
    )
    return f"\n{' ' * len(line)}".join((line + row.subject[:60], *notes))


def totals(rows: list[Row]) -> dict[str, Any]:
    """Sum up the commits."""

    def summary(ran: list[int], seconds: list[float]) -> dict[str, float]:
        shares = [count / row.tests for count, row in zip(ran, rows, strict=True)]
        return {
            "mean_share": statistics.mean(shares),
            "median_share": statistics.median(shares),
            "whole_suite": sum(share >= 1 for share in shares),
            "seconds": sum(seconds),
        }

    worst = max(rows, key=lambda row: row.tbase_seconds / row.allowed_seconds)
    return {
        "commits": len(rows),
        "worst": {"commit": worst.commit, "seconds": worst.tbase_seconds, "allowed": worst.allowed_seconds},
        "right_verdicts": sum(row.verdict.is_right for row in rows),
        "new_failures": sum(len(row.verdict.new_failures) for row in rows),
        "pytest_seconds": sum(row.pytest_seconds for row in rows),
        "tbase": summary([row.tbase_ran for row in rows], [row.tbase_seconds for row in rows]),
        "testmon": summary([row.testmon_ran for row in rows], [row.testmon_seconds for row in rows]),
    }


def format_totals(total: dict[str, Any], recording: Recording) -> Iterator[str]:
    """Yield the lines that close the table."""

    def beside(seconds: float, plain: float) -> str:
        return f"{seconds:.1f}s, {seconds / plain:.2f} times plain pytest's {plain:.1f}s"

    for name, seconds in (("tbase", recording.tbase_seconds), ("testmon", recording.testmon_seconds)):
        tool = total[name]
        yield f"\n{name}"
        yield f"  share of tests run: mean {tool['mean_share']:.0%}, median {tool['median_share']:.0%}"
        yield f"  ran the whole suite: {tool['whole_suite']} of {total['commits']} commits"
        yield f"  all commits: {beside(tool['seconds'], total['pytest_seconds'])}"
        yield f"  recording: {beside(seconds, recording.pytest_seconds)}"
    yield f"\nxdist\n  the whole suite: {beside(recording.xdist_seconds, recording.pytest_seconds)}"
    yield (
        f"\nverdicts that are a full run's: {total['right_verdicts']} of {total['commits']}"
        f" (new failures named: {total['new_failures']})"
    )


def format_targets(total: dict[str, Any]) -> Iterator[str]:
    """Yield tbase's figures beside their targets."""
    tbase, worst = total["tbase"], total["worst"]
    yield beside_target("verdicts that are not a full run's", total["commits"] - total["right_verdicts"], 0)
    of_plain, of_testmon = (
        (0.25, 0.8) if total["pytest_seconds"] / total["commits"] > LONG_SUITE else (0.4, 1)
    )
    yield beside_target("total time / plain pytest", tbase["seconds"] / total["pytest_seconds"], of_plain)
    yield beside_target("total time / testmon", tbase["seconds"] / total["testmon"]["seconds"], of_testmon)
    yield beside_target(
        "worst commit / the time that it may take",
        worst["seconds"] / worst["allowed"],
        1,
        f"{worst['commit'][:9]}: {worst['seconds']:.1f}s against {worst['allowed']:.1f}s",
    )
    yield beside_target("mean share of tests run", tbase["mean_share"], 0.2)


def sum_up(reports: list[str]) -> None:
    """Print the targets over all the commits in the files that earlier runs wrote with --json."""
    try:
        rows = [
            Row(**row | {"verdict": Verdict(**row["verdict"])})
            for report in reports
            for row in json.loads(Path(report).read_text())["commits"]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        refuse(f"cannot read the reports: {error!r}", "give files that history.py --json wrote")
    if not rows:
        refuse("there is no measured commit to sum up", "give files that history.py --json wrote")
    print(f"{len(rows)} commits", *format_targets(totals(rows)), sep="\n")


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("--python", type=Path, required=True, metavar="PATH", help="the tests' interpreter")
    parser.add_argument("--commits", type=int, default=15, metavar="N", help="how many (default: 15)")
    parser.add_argument("--json", action="store_true", help="print one object, and the table on stderr")
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split], argparse.Namespace(pytest_args=argv[split + 1 :]))
    if options.commits < 1:
        parser.error("--commits must be at least 1")
    return options


def main() -> int:
    if sys.argv[1:2] == ["--sum"]:
        sum_up(sys.argv[2:])
        return 0
    options = parse_arguments(sys.argv[1:])
    table = sys.stderr if options.json else sys.stdout
    rows: list[Row] = []
    unmeasured: dict[str, str] = {}
    with workbench() as top:
        clone = Clone(options.clone.resolve(), top)
        # Resolving the interpreter's link would leave its environment.
        python = Path(os.path.abspath(options.python))
        clone.check_environment(python, "pytest", "pytest-xdist", "pytest-testmon")
        replay = Replay(clone, Tools(clone.root, top, python, options.pytest_args))
        commits = clone.recent_commits(options.commits)
        if not commits:
            refuse(
                "no commit by a person has a parent and changes a Python file",
                "if the clone is shallow, run: git fetch --unshallow",
            )
        print(HEADING, file=table, flush=True)
        with clone.restored():
            for commit in commits:
                try:
                    rows.append(replay.measure(commit))
                    print(format_row(rows[-1]), file=table, flush=True)
                except CannotMeasure as error:
                    unmeasured[commit.id] = str(error)
                    print(f"{commit.id[:9]} not measured: {error}", file=table, flush=True)

    total = totals(rows) if rows else None
    if total and replay.recording:
        print(*format_totals(total, replay.recording), "", *format_targets(total), sep="\n", file=table)
        ratio = replay.recording.tbase_seconds / replay.recording.pytest_seconds
        print(
            beside_target("recording / plain pytest", ratio, recording_target(clone.shell, python)),
            file=table,
        )
    if unmeasured:
        print(f"not measured, and in no total: {len(unmeasured)} of {len(commits)} commits", file=table)
    if options.json:
        report = {
            "commits": [asdict(row) for row in rows],
            "unmeasured": unmeasured,
            "recording": asdict(replay.recording) if replay.recording else None,
            "total": total,
        }
        print(json.dumps(report, indent=2))
    return 0 if not unmeasured and all(row.verdict.is_right for row in rows) else 1


if __name__ == "__main__":
    run_to_the_end(main)
