"""What an edit to one function costs, against plain pytest on just the tests that it reaches.

python benchmarks/starts.py CLONE FILE OLD BROKEN [--python PATH] [--rounds 5]

CLONE is a pytest project on its default branch, ready to run. OLD is one line of a function's body in FILE,
and BROKEN is a line in its place that fails a test. The clone gets a branch, and is put back at the end.
"""

import argparse
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from harness import Shell, compare, workbench, write

IDLE = 5
"""Seconds between a verdict and the next save."""


def under_watch(shell: Shell, edit: Callable[[], None], rounds: int) -> Iterator[float]:
    """Yield the seconds from each save until its failure shows."""
    argv = [sys.executable, "-P", "-m", "git_tbase", "watch"]
    edit()
    with subprocess.Popen(
        argv, cwd=shell.root, env=shell.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:

        def wait_for(words: str) -> None:
            if not any(words in line for line in process.stderr):
                raise SystemExit(f"watch ended before it said: {words}")

        try:
            for _ in range(rounds):
                wait_for("waiting for a save")
                time.sleep(IDLE)
                started = time.perf_counter()
                edit()
                wait_for("checking whether that is new")
                yield time.perf_counter() - started
        finally:
            process.send_signal(signal.SIGTERM)


def measure(shell: Shell, options: argparse.Namespace, source: str) -> dict[str, float]:
    numbers, seconds = count(), defaultdict(list)

    def edit(line: str) -> None:
        """Each edit is new content, so that no result is remembered."""
        write(shell.root / options.file, source.replace(options.old, f"_ = {next(numbers)}; {line}", 1))

    edit(options.old)
    tests = [test for cause in shell.tbase("why").json["causes"] for test in cause["tests"]]
    for _ in range(options.rounds):
        edit(options.old)
        seconds["plain"].append(shell.run(options.python, "-m", "pytest", *tests).seconds)
        seconds["passes"].append(shell.tbase("delta").seconds)
        edit(options.broken)
        seconds["blocks"].append(shell.tbase("delta", expect=(1,)).seconds)
    seconds["watch"] += under_watch(shell, lambda: edit(options.broken), options.rounds)
    print(f"the edit reaches {len(tests)} tests")
    return {name: statistics.median(times) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    for name in ("file", "old", "broken"):
        parser.add_argument(name)
    parser.add_argument("--python", type=Path, help="the project's interpreter; by default that of its .venv")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    options.python = options.python or options.clone.resolve() / ".venv/bin/python"
    with workbench() as top:
        shell = Shell(options.clone.resolve(), top / "home")
        shell.activate(options.python)
        source = (shell.root / options.file).read_text()
        shell.tbase("baseline")
        shell.git("switch", "-q", "-C", "tbase-benchmark")
        try:
            median = measure(shell, options, source)
        finally:
            write(shell.root / options.file, source)
            shell.git("switch", "-q", "-")
    for work, name, target in (
        ("an edit to a body", "passes", 0.6),
        ("a regression, until it is confirmed", "blocks", 1.5),
        ("a save under watch, until its failure shows", "watch", 0.5),
    ):
        compare(work, {"tbase": median[name], "plain": median["plain"]}, "plain", target)


if __name__ == "__main__":
    main()
