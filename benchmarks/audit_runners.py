"""Puts seeded faults into a ready clone, whatever its runner, and compares `delta` with a full run.

python benchmarks/audit_runners.py CLONE --alone 'npx jest' --source src --data 'test/*.json' \\
    --own 'npx jest --listTests --findRelatedTests {path}'

The clone must be clean, with its dependencies installed and any .tbase.toml committed. The faults are written
into it, so leave it alone until it has been put back.

The runner alone says whether a fault breaks anything, and `delta --all` names the tests. Times are compared
in CPU seconds, with the wall clock beside them. Exits 1 if a broken test was not named, or a harmless fault
was blocked.
"""

import argparse
import itertools
import os
import shlex
import signal
import statistics
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from audit import HANG_RATIO, HANG_SECONDS, applied
from clones import Clone, refuse
from faults import Fault, in_turns
from harness import Run, Shell, show, workbench
from language_faults import KINDS, in_data, in_source

ANY_STATUS = (0, 1, 2, 3)
TIMED_OUT = (124, 137, -signal.SIGKILL)
"""How `timeout` ends when it has stopped its command."""
DELTA_RATIO, DELTA_SECONDS, MEGABYTES = 1.15, 0.5, 150


class Row(NamedTuple):
    """What one fault broke, and what `delta` made of it."""

    fault: Fault
    broken: int
    missed: list[str]
    wrongly_blocked: bool
    share: float
    own_share: float | None
    delta: Run
    alone: Run


class Auditor:
    """Records the clone once, and has tbase judge each fault against that record alone."""

    def __init__(self, root: Path, top: Path, options: argparse.Namespace) -> None:
        self.options, self.shell = options, Shell(root, top / "home")
        if options.python:
            self.shell.activate(options.python)
        branch = self.shell.git("branch", "--show-current").stdout.strip() or "audit"
        # The first run of each fills the compilers' caches.
        for _ in range(2):
            self.shell.forget()
            self.clean = self.shell.run("sh", "-c", options.alone)
            self.recording = self.shell.tbase("baseline", "HEAD", "--branch", branch)
        self.shell.save_records()
        counts = self.recording.json["counts"]
        self.total = counts["total"]
        print(f"with no fault, {counts['failed']} of {self.total} tests fail", flush=True)
        if self.clean.status and not counts["failed"]:
            output = (self.clean.stdout + self.clean.stderr)[-2000:]
            refuse(f"{output}\n--alone exits {self.clean.status} with no fault", "correct that command")

    def judge(self, fault: Fault) -> Row | None:
        """Return how `delta` does on the fault; None if the fault makes the suite hang."""
        limit = str(max(HANG_SECONDS, HANG_RATIO * self.clean.seconds))
        own_share = self._own_share(fault, limit) if self.options.own and fault.kind == "body" else None
        with applied(fault, self.shell.root):
            alone = self.shell.run("timeout", "--signal=KILL", limit, "sh", "-c", self.options.alone)
            if alone.status in TIMED_OUT:
                print(f"  left out, since the suite hangs: {fault}", flush=True)
                return None
            delta = full = self._delta()
            if alone.status and delta.json["counts"]["replayed"]:
                full = self._delta("--all")
        broken, named = _new_failures(full), _new_failures(delta)
        # A run that could not be finished names no test, but it blocks.
        missed = sorted(broken - named) if delta.status < 2 else []
        if not delta.status and not missed and (full.status or (alone.status and not self.clean.status)):
            missed = ["the run as a whole"]
        share = 1 - delta.json["counts"]["replayed"] / self.total
        wrongly_blocked = bool(delta.status) and not alone.status
        return Row(fault, len(broken), missed, wrongly_blocked, share, own_share, delta, alone)

    def _delta(self, *args: str) -> Run:
        self.shell.restore_records()
        return self.shell.tbase("delta", "--base", "HEAD", *args, expect=ANY_STATUS)

    def _own_share(self, fault: Fault, limit: str) -> float:
        """Return the share of the tests that are in the files which the runner's own selector prints."""
        self.shell.restore_records()
        command = self.options.own.replace("{path}", shlex.quote(fault.path))
        with applied(fault, self.shell.root):
            words = self.shell.run("timeout", "--signal=KILL", limit, "sh", "-c", command).stdout.split()
        files = {file for file in self.sizes if any(f"/{word}".endswith(f"/{file}") for word in words)}
        return sum(self.sizes[file] for file in files) / self.total

    @cached_property
    def sizes(self) -> Counter[str]:
        """How many tests each file holds."""
        answers = self.shell.tbase("why", "--base", "HEAD", "::").json["tests"]
        return Counter(answer["id"].partition("::")[0] for answer in answers)


def _new_failures(delta: Run) -> set[str]:
    return {failure["id"] for failure in delta.json.get("new_failures", ())}


def faults_in(clone: Clone, options: argparse.Namespace) -> Iterator[Fault]:
    def files(patterns: list[str]) -> list[str]:
        listed = clone.git("ls-files", "-z", "--", *patterns).split("\0") if patterns else []
        found = [path for path in listed if (clone.root / path).is_file()]
        if patterns and not found:
            refuse(f"no file of the clone matches {' '.join(patterns)}", "give paths from its top folder")
        return found

    faults = [fault for path in files(options.source) for fault in in_source(clone.root, path)]
    faults += [fault for path in files(options.data) for fault in in_data(clone.root, path)]
    ordered = in_turns(faults, options.seed, options.kind or KINDS)
    return (fault for fault in ordered if options.only in str(fault))


def show_row(row: Row) -> None:
    flag = "MISS" if row.missed else "BLOCK" if row.wrongly_blocked else ""
    own = "" if row.own_share is None else f", own {row.own_share:4.0%}"
    cost = f"{row.delta.cpu_seconds:.1f}s against {row.alone.cpu_seconds:.1f}s"
    print(f"  {flag:5} broke {row.broken:4}, ran {row.share:4.0%}{own}, {cost}: {row.fault}", flush=True)
    for id in row.missed[:3]:
        print(f"        not named: {id}", flush=True)


def summarise(auditor: Auditor, rows: list[Row], options: argparse.Namespace) -> None:
    breaking = [row for row in rows if row.broken]
    print(f"{len(rows)} faults, {len(breaking)} of which break {sum(row.broken for row in rows)} tests")
    show("broken tests not named", sum(len(row.missed) for row in rows), 0)
    show("harmless faults blocked", sum(row.wrongly_blocked for row in rows), 0)
    if bodies := [row for row in rows if row.fault.kind == "body"]:
        share = statistics.median(row.share for row in bodies)
        show("median share after an edit to a body", share, options.share, f"{len(bodies)} edits")
        if options.own:
            own = statistics.median(row.own_share for row in bodies)
            show("the same, against the runner's own selector", share, own)
    recording, clean = auditor.recording, auditor.clean
    ratio = recording.cpu_seconds / clean.cpu_seconds
    show("recording / the runner alone", ratio, options.recording, _times(recording, clean))
    # A delta that blocks also retries the failures, and confirms them at the base.
    for title, group in (
        ("passes", lambda row: not row.delta.status),
        ("blocks", lambda row: row.delta.status),
    ):
        if worst := max(filter(group, rows), key=_overhead, default=None):
            work = f"(worst delta that {title} - {DELTA_SECONDS}s) / the runner alone"
            show(work, _overhead(worst), DELTA_RATIO, _times(worst.delta, worst.alone))
    peak = max(run.megabytes for run in (recording, *(row.delta for row in rows)))
    show("tbase's own process, in MB", peak, MEGABYTES)


def _overhead(row: Row) -> float:
    return (row.delta.cpu_seconds - DELTA_SECONDS) / row.alone.cpu_seconds


def _times(ours: Run, alone: Run) -> str:
    cpu = f"{ours.cpu_seconds:.1f}s against {alone.cpu_seconds:.1f}s"
    return f"{cpu}; on the clock {ours.seconds:.1f}s against {alone.seconds:.1f}s"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("clone", type=Path, metavar="CLONE")
    add("--alone", required=True, metavar="COMMAND", help="runs the whole suite without tbase")
    add("--source", required=True, nargs="+", metavar="PATHSPEC", help="the source that gets faults")
    add("--data", nargs="+", default=[], metavar="PATHSPEC", help="the data files that get faults")
    add("--own", metavar="COMMAND", help="prints the test files or packages that the runner picks for {path}")
    # Resolving the interpreter's link would leave its environment.
    add("--python", type=lambda path: Path(os.path.abspath(path)), help="a Python project's interpreter")
    add("--faults", type=int, default=30, metavar="N", help="(default: 30)")
    add("--seed", type=int, default=1)
    add("--kind", choices=KINDS, action="append", help="only faults of this kind")
    add("--only", default="", metavar="TEXT", help="only faults whose description holds this")
    add("--share", type=float, default=0.3, help="the target for the median share (default: 0.3)")
    add("--recording", type=float, default=1.6, metavar="RATIO", help="its target (default: 1.6)")
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    return options


def main() -> int:
    options = parse_arguments()
    rows = []
    with workbench() as top:
        clone = Clone(options.clone.resolve(), top)
        faults = faults_in(clone, options)
        with clone.restored():
            auditor = Auditor(clone.root, top, options)
            for row in itertools.islice(filter(None, map(auditor.judge, faults)), options.faults):
                rows.append(row)
                show_row(row)
    if not rows:
        refuse("found no fault to put into the clone", "check --source, --kind and --only")
    summarise(auditor, rows, options)
    return int(any(row.missed or row.wrongly_blocked for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise SystemExit(main())
