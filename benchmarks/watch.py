"""`watch` from a save to its verdict, against a `delta` of a like edit; and what it costs while idle.

python benchmarks/watch.py [--rounds 9] [--idle 10]
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from harness import Shell, compare, new_repository, show, workbench, write

MODULES, FUNCTIONS = 30, 10


def module(edit: int = 0) -> str:
    return "".join(f"def f{n}(x):\n    return x + {edit * (n == 0)} * 0\n\n" for n in range(FUNCTIONS))


def project() -> dict[str, str]:
    files = {"pytest.ini": "[pytest]\npythonpath = .\n"}
    for index in range(MODULES):
        tests = (f"def test_f{n}():\n    assert m{index}.f{n}(1) == 1\n" for n in range(FUNCTIONS))
        files[f"m{index}.py"] = module()
        files[f"tests/test_m{index}.py"] = "\n".join([f"import m{index}\n", *tests])
    return files


@contextmanager
def watching(shell: Shell) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `watch`, and wait until its first verdict is in and it has settled."""
    argv = [sys.executable, "-P", "-m", "git_tbase", "watch", "--json"]
    with subprocess.Popen(
        argv, cwd=shell.root, env=shell.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(2)
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--idle", type=float, default=10)
    options = parser.parse_args()
    seconds: dict[str, list[float]] = {"tbase": [], "delta": []}
    with workbench() as top:
        shell = new_repository(top, project())
        shell.tbase("baseline")
        for number in range(options.rounds):
            write(shell.root / "m0.py", module(2 * number + 1))
            run = shell.tbase("delta")
            seconds["delta"].append(run.seconds)
            with watching(shell) as process:
                started = time.perf_counter()
                write(shell.root / "m0.py", module(2 * number + 2))
                verdict = json.loads(process.stdout.readline())
                seconds["tbase"].append(time.perf_counter() - started)
            if verdict["counts"] != run.json["counts"]:
                raise SystemExit(f"the two did different work: {verdict['counts']}, {run.json['counts']}")
        medians = {who: statistics.median(times) for who, times in seconds.items()}
        compare("watch, from a save to the verdict", medians, "delta", 1)

        with watching(shell) as process:
            before = cpu_seconds(process.pid)
            time.sleep(options.idle)
            show(
                "watch while idle, per cent of a core",
                100 * (cpu_seconds(process.pid) - before) / options.idle,
                1,
            )


if __name__ == "__main__":
    main()
