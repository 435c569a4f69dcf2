"""Records a project's tip once, and undoes each of its recent commits there.

python benchmarks/undo.py CLONE --python PATH [--commits 15] [--why] [-- PYTEST_ARGS]
python benchmarks/undo.py CLONE --python PATH --regressions N [-- PYTEST_ARGS]

The first form gives the share of the tests that `delta` runs for each commit; with --why, the share that
`why` gives, which runs nothing. Beside it is the floor: the share that ran an edited function in one plain
run of pytest (see floor.py). The target is the mean floor plus 10 points, and at least 20%. With
pytest-xdist installed, it also gives the time of the `delta`s over that of a serial run at the tip.

The second makes real regressions: it undoes a commit's source, keeps its tests, and compares `delta` with a
plain full run.

CLONE is a clean clone, and PATH an interpreter that has the project and its test dependencies. Leave the
clone alone until it has been put back. Exits 1 if a broken test was not named, or a sound one was.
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
from pathlib import Path, PurePosixPath

from clones import Clone, Commit, refuse
from harness import WITNESS, Run, Shell, show, workbench

MOST_COMMITS = 300
"""How far back to look for commits whose undoing breaks a test."""


class Tip:
    """The clone at its tip, with tbase's record of that."""

    def __init__(self, clone: Clone, top: Path, python: Path, pytest_args: list[str]) -> None:
        self.clone, self.top, self.python = clone, top, python
        self.shell = Shell(clone.root, top / "tbase")
        self.shell.activate(python)
        self.shell.env["PYTEST_ADDOPTS"] = shlex.join(pytest_args)
        self.shell.env["FLOOR"] = str(top / "floor.json")
        (top / "witness.py").write_text(WITNESS)
        shutil.copy(Path(__file__).with_name("floor.py"), top)
        branch = clone.git("branch", "--show-current") or "undo"
        recording = self.shell.tbase("baseline", "HEAD", "--branch", branch)
        self.shell.save_records()
        print(
            f"{recording.json['counts']['total']:,} tests, recorded in {recording.seconds:.0f}s", flush=True
        )

    def undo(self, commit: Commit, keep_tests: bool) -> bool:
        """Undo `commit` in the worktree. Return whether that changes anything.

        Where a later commit has changed the same lines, the commit's parent wins, unless the tests are kept.
        """
        git = self.clone.git
        git("reset", "-q", "--hard")
        time.sleep(1)  # Bytecode is checked against whole seconds of modification time.
        options = () if keep_tests else ("-X", "theirs")
        has_conflicts = self.shell.run("git", "revert", "--no-commit", "-m", "1", *options, commit.id).status
        git("revert", "--quit")
        changed = git("diff", "--name-only", "-z", "HEAD").split("\0")[:-1]
        in_conflict = git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        if keep_tests and not all(map(is_of_tests, in_conflict)):
            return False
        if kept := [path for path in changed if keep_tests and is_of_tests(path)]:
            git("restore", "--source=HEAD", "--staged", "--worktree", "--", *kept)
        if has_conflicts:
            git("add", "--update")
        return len(changed) > len(kept)

    def delta(self) -> Run:
        self.shell.restore_records()
        return self.shell.tbase("delta", "--base", "HEAD", expect=(0, 1, 2, 3))

    def plain_failures(self, *options: str) -> set[str] | None:
        """Return the tests that fail in a plain full run, or None if pytest does not start."""
        witness = self.top / "witness.json"
        witness.unlink(missing_ok=True)
        self.shell.run(
            *(self.python, "-m", "pytest", "-q", "--tb=no", "--continue-on-collection-errors"),
            *("-p", "witness", "-o", f"cache_dir={self.top / 'cache'}", *options),
            PYTHONPATH=str(self.top),
            PYTHONPYCACHEPREFIX=str(self.top / "bytecode"),
            WITNESS=str(witness),
        )
        return set(json.loads(witness.read_text())["failed"]) if witness.exists() else None

    def plain_seconds(self, workers: str) -> float:
        """Return how long a plain full run takes with this option of pytest-xdist; 0 if it does not start."""
        started = time.perf_counter()
        return 0 if self.plain_failures(workers) is None else time.perf_counter() - started

    def floor(self) -> float:
        """Return the share of tests that ran a function which is now edited, or 0 if that is unknown."""
        return float(self.shell.run(self.python, "-B", self.top / "floor.py").stdout or 0)


def is_of_tests(path: str) -> bool:
    return any(part.startswith("test") for part in PurePosixPath(path).parts)


def shares(tip: Tip, commits: list[Commit], only_why: bool) -> Iterator[tuple[float, float]]:
    """Print and yield the share of the tests that undoing each commit runs, and its floor."""
    tip.plain_failures("-p", "floor")
    if not tip.shell.run(tip.python, "-B", tip.top / "floor.py").stdout:
        print("no floor: it needs Python 3.12, and pytest in one process (-- -n0)", flush=True)
    plain = 0 if only_why else tip.plain_seconds("-n0")
    seconds = []
    for commit in commits:
        if not tip.undo(commit, keep_tests=False):
            print(f"{commit.id[:9]}       nothing is left of it: {commit.subject[:60]}", flush=True)
            continue
        tip.shell.restore_records()
        plan = tip.shell.tbase("why", "--base", "HEAD").json
        causes, share = plan["causes"], plan["counts"]["run"] / sum(plan["counts"].values())
        if not only_why:
            report = (run := tip.delta()).json
            if report["error"]:
                print(f"{commit.id[:9]}       not measured: {report['error']['message']}", flush=True)
                continue
            share = report["counts"]["ran"] / report["counts"]["total"]
            seconds.append(run.seconds)
        took = f", {seconds[-1]:.1f}s" if seconds else ""
        cause, floor = causes[0]["cause"] if causes else "no cause", tip.floor()
        print(
            f"{commit.id[:9]} {share:4.0%}, floor {floor:4.0%}{took}  {commit.subject[:60]} ({cause})",
            flush=True,
        )
        yield share, floor
    if plain and seconds:
        tip.clone.git("reset", "-q", "--hard")
        detail = f"pytest {plain:.1f}s, xdist {tip.plain_seconds('-nlogical'):.1f}s"
        show("total time / plain pytest", statistics.mean(seconds) / plain, 0.25, detail)
        show("worst commit / plain pytest", max(seconds) / plain, 0.8)


def regressions(tip: Tip, commits: list[Commit]) -> Iterator[tuple[int, int]]:
    """For each commit whose undone source breaks a test, yield how many were missed and wrongly named."""
    before = tip.plain_failures()
    if before is None:
        refuse(f"pytest does not start in {tip.clone.root}", "install the project's test dependencies")
    for commit in commits:
        changed = tip.clone.git("diff", "--name-only", "-z", commit.parent, commit.id).split("\0")
        if not any(map(is_of_tests, changed)) or not tip.undo(commit, keep_tests=True):
            continue
        failures = tip.plain_failures()
        if not failures or failures <= before:
            continue
        report, broken = tip.delta().json, failures - before
        named = {failure["id"] for failure in report.get("new_failures", ())}
        counts, error = report.get("counts"), report["error"]
        ran = f"stopped: {error['message']}" if error else f"ran {counts['ran'] / counts['total']:4.0%}"
        print(f"{commit.id[:9]} broke {len(broken):4}, {ran}  {commit.subject[:60]}", flush=True)
        for id in sorted(broken ^ named):
            print(f"    {'not named' if id in broken else 'wrongly named'}: {id}", flush=True)
        yield len(broken - named), len(named - broken)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("--python", required=True, metavar="PATH", help="the tests' interpreter")
    parser.add_argument("--commits", type=int, default=15, metavar="N", help="how many (default: 15)")
    parser.add_argument("--why", action="store_true", help="for a long suite: run no test after recording")
    parser.add_argument("--regressions", type=int, default=0, metavar="N", help="make this many instead")
    argv = sys.argv[1:]
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split])
    with workbench() as top:
        clone, python = Clone(options.clone.resolve(), top), Path(os.path.abspath(options.python))
        clone.check_environment(python, *["pytest"] * bool(options.regressions))
        commits = clone.recent_commits(MOST_COMMITS if options.regressions else options.commits)[::-1]
        if not commits:
            refuse("no commit has a parent and changes a Python file", "if need be: git fetch --unshallow")
        with clone.restored():
            tip = Tip(clone, top, python, argv[split + 1 :])
            if not options.regressions:
                share, floor = map(statistics.mean, zip(*shares(tip, commits, options.why), strict=True))
                show("mean share of tests run", share, max(0.2, round(floor + 0.1, 2)), f"floor {floor:.3g}")
                return 0
            rows = [
                row for _, row in zip(range(options.regressions), regressions(tip, commits), strict=False)
            ]
    missed, wrongly_named = (sum(row[place] for row in rows) for place in (0, 1))
    show(f"broken tests not named, in {len(rows)} regressions", missed, 0)
    show("tests wrongly named", wrongly_named, 0)
    return int(bool(missed or wrongly_named or not rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise SystemExit(main())
