"""Replays a project's recent commits, and compares `git tbase delta` with plain pytest and pytest-testmon.

python benchmarks/history.py CLONE --python PATH [--commits 15] [--json] [-- PYTEST_ARGS]

CLONE is a clean clone. PATH is an interpreter that has the project (installed editable), its test
dependencies and pytest-testmon. The `git tbase` on PATH is the one measured. Commits are checked out in
CLONE, so leave it alone meanwhile: at the end it is put back, and files that have appeared are deleted.

Exits 1 if a verdict differs from a full run's, or if a commit cannot be measured.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from audit import WITNESS
from harness import Run, Shell, workbench

# On a detached HEAD, tbase stores a record only if it is given a branch's name. No such branch is made.
BRANCH = ("--branch", "history-benchmark")
# Without the second flag, a `-m` or `-k` switches testmon's selection off.
TESTMON = ("--testmon", "--testmon-forceselect")
RECHECKS = 2
HEADING = f"{'commit':9} {'delta':>13} {'testmon':>13} {'pytest':>7}  {'verdict':7}  subject, and cause"


class CannotMeasure(Exception):
    """One of the tools could not run the suite."""


class Commit(NamedTuple):
    id: str
    parent: str
    subject: str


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


def refuse(cause: str, cure: str) -> NoReturn:
    """Exit with a set-up error."""
    print(f"history: {cause}\n         {cure}", file=sys.stderr)
    raise SystemExit(2)


class Clone:
    """The project's checkout. git runs in it with the user's settings, such as filters, but no hooks."""

    def __init__(self, root: Path, top: Path) -> None:
        if not root.is_dir():
            refuse(f"{root} is not a folder", "give the path of a clone")
        self.root, self.shell = root, Shell(root, top / "unused")
        if self.shell.run("git", "rev-parse", "--show-toplevel").stdout.strip() != str(root):
            refuse(f"{root} is not the top of a git checkout", "give the path of a clone")
        if self.shell.run("git", "rev-parse", "--verify", "HEAD").status:
            refuse(f"{root} has no commits", "give the path of a clone with some history")
        if changes := self.git("status", "--porcelain", "--untracked-files=normal").splitlines():
            refuse(
                f"{root} has uncommitted changes, such as {changes[0][3:]}",
                "commit or stash them (git stash --include-untracked), or use a fresh clone",
            )

    def git(self, *args: str) -> str:
        return self.shell.git("-c", f"core.hooksPath={os.devnull}", *args).stdout.rstrip("\n")

    def recent_commits(self, count: int) -> list[Commit]:
        """Return the last first-parent commits by people that change a Python file, oldest first."""
        commits: list[Commit] = []
        log = self.git("log", "--first-parent", "--format=%H%x00%P%x00%an %ae%x00%s", "HEAD", "--", "*.py")
        for line in filter(None, log.split("\n")):
            id, parents, author, subject = line.split("\0")
            if parents and "[bot]" not in author:
                commits.append(Commit(id, parents.split()[0], subject))
        return commits[:count][::-1]

    def check_out(self, commit: str) -> None:
        """Detach HEAD at `commit`, dropping what the tests wrote to tracked files."""
        self.git("reset", "-q", "--hard")
        if self.git("rev-parse", "HEAD") != commit:
            # Bytecode is checked against its source's size and whole seconds of modification time.
            time.sleep(1 - time.time() % 1 + 0.02)
            self.git("checkout", "-q", "--no-overwrite-ignore", "--detach", commit)

    def untracked_files(self) -> set[str]:
        """Return the files that git does not track, ignored ones too."""
        return set(filter(None, self.git("ls-files", "-z", "--others").split("\0")))

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Put HEAD and the files back afterwards, however the block ends."""
        branch, commit = self.git("branch", "--show-current"), self.git("rev-parse", "HEAD")
        before = self.untracked_files()
        try:
            yield
        finally:
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            self.git("checkout", "-q", "--force", branch or commit, "--")
            for name in self.untracked_files() - before:
                self.delete(self.root / name)
            signal.signal(signal.SIGINT, handler)

    @staticmethod
    def delete(path: Path) -> None:
        """Delete a file or a nested repository, and the folders that this leaves empty."""
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
        with suppress(OSError):
            os.removedirs(path.parent)


class Tools:
    """tbase, testmon and plain pytest, each with its records and bytecode in a private folder."""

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
        self.check_environment()

    def check_environment(self) -> None:
        """Refuse an interpreter that cannot run all three tools, or that tbase would not choose."""
        if not self.python.is_file() or not os.access(self.python, os.X_OK):
            refuse(f"{self.python} is not an interpreter", "give --python the environment's bin/python")
        for module, package in (("pytest", "pytest"), ("testmon", "pytest-testmon")):
            if self.shell.run(self.python, "-B", "-c", f"import {module}").status:
                refuse(
                    f"{self.python} cannot import {module}",
                    f"install it with: {self.python} -m pip install {package}",
                )
        own = self.shell.root / ".venv"
        if own.exists() and own.resolve() != self.python.parent.parent.resolve():
            refuse(
                f"tbase would run the tests in {own}, not with {self.python}",
                f"move that folder away, or pass: --python {own}/bin/python",
            )

    def tbase(self, *args: str) -> Run:
        run = self.shell.run("git", "tbase", *args, "--json")
        if run.status not in (0, 1) or not run.stdout:
            reason = run.json["error"]["message"] if run.stdout else run.stderr.strip()
            raise CannotMeasure(f"git tbase {args[0]} exited {run.status}: {reason}")
        return run

    def pytest(self, *args: str) -> PytestRun:
        return self._run_peer("pytest", *args)

    def testmon(self, *args: str) -> PytestRun:
        return self._run_peer("testmon", *TESTMON, *args)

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
            self.recording = Recording(tbase.seconds, self.tools.testmon().seconds, plain.seconds)
        else:
            self.tools.tbase("baseline", commit, *BRANCH)
            if self.testmon_commit != commit:
                self.tools.testmon()
        self.testmon_commit = commit

    def measure(self, commit: Commit) -> Row:
        """Record the parent, then run the three tools at the commit."""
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
        f" {row.testmon_ran / row.tests:5.0%} {row.testmon_seconds:6.1f}s {row.pytest_seconds:6.1f}s"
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

    return {
        "commits": len(rows),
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
    yield (
        f"\nverdicts that are a full run's: {total['right_verdicts']} of {total['commits']}"
        f" (new failures named: {total['new_failures']})"
    )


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
    options = parse_arguments(sys.argv[1:])
    table = sys.stderr if options.json else sys.stdout
    rows: list[Row] = []
    unmeasured: dict[str, str] = {}
    with workbench() as top:
        clone = Clone(options.clone.resolve(), top)
        # Resolving the interpreter's link would leave its environment.
        python = Path(os.path.abspath(options.python))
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
        print(*format_totals(total, replay.recording), sep="\n", file=table)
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
