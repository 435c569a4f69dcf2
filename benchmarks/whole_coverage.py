"""Coverage from selective runs over a project's real commits, beside `coverage run` on the whole suite.

    python benchmarks/whole_coverage.py CLONE --python ENV/bin/python [--commits 10] [--run "-m pytest"]

The clone must be ready: its tests run with that interpreter, which has coverage.py. `--run` is what follows
`coverage run`, and must choose the same tests as tbase does there. Times are CPU seconds, and those of a full
run include its report. The clone is put back as it was.
"""

import argparse
import json
import os
import shlex
import shutil
from pathlib import Path

from clones import Clone, Commit, refuse
from harness import Run, Shell, show, workbench

Covered = set[tuple[str, object]]
"""Each line and branch that ran, with its file. Each measured file is there with None too."""


class Bench:
    def __init__(self, clone: Clone, top: Path, python: Path, run: list[str]) -> None:
        self.top, self.python, self.words = top, python, run
        self.user, self.without = Shell(clone.root, top / "with"), Shell(clone.root, top / "without")
        for shell in (self.user, self.without):
            shell.activate(python)

    def coverage(self, data: Path, *args: str) -> Run:
        return self.user.run(self.python, "-m", "coverage", *args, COVERAGE_FILE=str(data))

    def covered(self, data: Path) -> tuple[Covered, float]:
        """Return what coverage.py's report on a data file says, and how long that took."""
        report = self.coverage(data, "json", "-q", "-i", "--fail-under=0", "-o", "-")
        if report.status:
            refuse(f"coverage.py made no report: {report.stdout}{report.stderr}", "check --run")
        found: Covered = set()
        for name, file in json.loads(report.stdout)["files"].items():
            points = [None, *file["executed_lines"], *map(tuple, file.get("executed_branches", ()))]
            found.update((name, point) for point in points)
        return found, report.cpu_seconds

    def full_run(self) -> tuple[Covered, float]:
        data = self.top / "full/data"
        shutil.rmtree(data.parent, ignore_errors=True)
        runs = [self.coverage(data, "run", "-p", *self.words), self.coverage(data, "combine")]
        covered, seconds = self.covered(data)
        return covered, seconds + sum(run.cpu_seconds for run in runs)

    def record(self, *flags: str, shell: Shell | None = None) -> Run:
        return (shell or self.user).tbase("baseline", "HEAD", "--branch", "benchmark", *flags)

    def selective_run(self, base: str) -> tuple[Covered | None, Run]:
        data = self.top / "selective"
        data.unlink(missing_ok=True)
        flags = ("--base", base, "--branch", "benchmark", "--coverage-file", str(data))
        run = self.user.tbase("delta", *flags, expect=(0, 1, 2))
        return None if run.json["error"] else self.covered(data)[0], run


def record_bytes(shell: Shell) -> int:
    """The size of the only record, as the store would hold it with no free pages."""
    shell.tbase("gc")
    return shell.store_bytes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("--python", type=Path, required=True)
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument("--run", default="-m pytest")
    args = parser.parse_args()
    python = Path(os.path.abspath(args.python))
    with workbench() as top:
        clone = Clone(args.clone.resolve(), top)
        clone.check_environment(python, "coverage")
        commits = clone.recent_commits(args.commits)
        if not commits:
            refuse("no commit changes a Python file", "give a clone with some history")
        with clone.restored():
            measure(clone, Bench(clone, top, python, shlex.split(args.run)), commits)


def measure(clone: Clone, bench: Bench, commits: list[Commit]) -> None:
    base = commits[0].parent
    clone.check_out(base)
    bench.record(shell=bench.without)
    first_full, recording = bench.full_run()[1], bench.record("--coverage").cpu_seconds
    sizes = record_bytes(bench.user), record_bytes(bench.without)
    show("recording / a full run with coverage", recording / first_full, 1.4, f"{recording:.1f}s")
    show("a record's size / that without coverage", sizes[0] / sizes[1], 3, f"{sizes[0]:,} bytes")
    differences, full, selective, ahead = 0, 0.0, 0.0, 0.0
    for commit in commits:
        clone.check_out(commit.id)
        ours, run = bench.selective_run(base)
        base = commit.id
        if ours is None:
            print(f"{commit.id[:8]} not measured: {run.json['error']['message']}", flush=True)
            bench.record("--coverage")
            continue
        theirs, seconds = bench.full_run()
        differing = ours ^ theirs
        if differing:
            differing -= theirs ^ bench.full_run()[0]
        counts = run.json["counts"]
        print(
            f"{commit.id[:8]} ran {counts['ran']:5} of {counts['total']}, {run.cpu_seconds:5.1f}s against"
            f" {seconds:5.1f}s, {len(differing)} of {len(theirs)} differ  {commit.subject[:50]}",
            flush=True,
        )
        for name, point in sorted(differing, key=repr)[:10]:
            print(f"    only {'tbase' if (name, point) in ours else 'the full run'} has {name} {point}")
        differences, full, selective = (
            differences + len(differing),
            full + seconds,
            selective + run.cpu_seconds,
        )
        # What the work ahead, or CI's job for the default branch, does after each commit.
        ahead += bench.record("--coverage").cpu_seconds
    if not full:
        refuse("no commit could be measured", "install the packages that these commits require")
    show("lines and branches that differ from a full run's", differences, 0)
    detail = f"{selective:.1f}s against {full:.1f}s; renewing the traces took {ahead:.1f}s more"
    show("time in all / full runs with coverage", selective / full, 0.35, detail)


if __name__ == "__main__":
    main()
