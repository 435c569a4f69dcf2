"""`blame` over a long history, against `git bisect run` on the same test.

python benchmarks/blame.py [--commits 1000] [--rounds 3] [--seed 1]

Each commit edits one function of a made-up library. The histories differ in how many edit the function
that the test runs: only the break, one in 50, or all.
"""

import argparse
import random
import statistics
import subprocess
import sys
from pathlib import Path

from harness import Run, Shell, compare, new_repository, show, workbench

MODULES, FUNCTIONS = 10, 10
TEST = "tests/test_m0.py::test_f0"
HISTORIES = {"only the break": 0.0, "1 in 50": 0.02, "every commit": 1.0}


def module(edits: list[int], broken: bool = False) -> str:
    bodies = [f"x + {edit} - {edit}" for edit in edits]
    bodies[0] += " + 1" * broken
    return "".join(f"def f{number}(x):\n    return {body}\n\n\n" for number, body in enumerate(bodies))


def history(top: Path, commits: int, share: float, luck: random.Random) -> tuple[Shell, str]:
    """Make the repository, and return it with the commit that breaks the test."""
    edits = [[0] * FUNCTIONS for _ in range(MODULES)]
    files = {"pytest.ini": "[pytest]\npythonpath = .\n"}
    for index in range(MODULES):
        tests = (f"def test_f{n}():\n    assert m{index}.f{n}(1) == 1\n" for n in range(FUNCTIONS))
        files |= {
            f"m{index}.py": module(edits[index]),
            f"tests/test_m{index}.py": "\n".join([f"import m{index}\n", *tests]),
        }
    shell = new_repository(top, files)

    culprit, stream = luck.randrange(1, commits), []
    for number in range(1, commits):
        reaches = number == culprit or luck.random() < share
        index, function = (0, 0) if reaches else divmod(luck.randrange(1, MODULES * FUNCTIONS), FUNCTIONS)
        edits[index][function] = number
        text = module(edits[index], broken=index == 0 and number >= culprit)
        stream += [
            "commit refs/heads/main",
            f"committer Benchmark <benchmark@example.com> {1_700_000_000 + number} +0000",
            "data 6\nchange" + "\nfrom refs/heads/main^0" * (number == 1),
            f"M 100644 inline m{index}.py\ndata {len(text)}\n{text}",
        ]
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=shell.root, input="\n".join(stream).encode(), check=True
    )
    shell.git("reset", "-q", "--hard")
    return shell, shell.git("rev-parse", f"HEAD~{commits - 1 - culprit}").stdout.strip()


def bisect(shell: Shell, commits: int) -> Run:
    """git is told that the first commit is good, which tbase has to do without."""
    # Two checkouts within a second can leave bytecode that looks current.
    test = f'rm -rf __pycache__; "$0" -m pytest -q {TEST}'
    script = (
        f"git bisect start HEAD HEAD~{commits - 1} && git bisect run sh -c '{test}' \"$0\"; git bisect reset"
    )
    return shell.run("sh", "-c", script, sys.executable)


def measure(name: str, options: argparse.Namespace) -> None:
    luck = random.Random(options.seed)
    runs: dict[str, list[Run]] = {"tbase": [], "git bisect run": []}
    for _ in range(options.rounds):
        with workbench() as top:
            shell, culprit = history(top, options.commits, HISTORIES[name], luck)
            shell.tbase("baseline")  # As the hooks would have.
            ours, theirs = shell.tbase("blame", TEST), bisect(shell, options.commits)
            if ours.json["commit"] != culprit or f"{culprit} is the first" not in theirs.stdout:
                raise SystemExit(f"{culprit} was not found:\n{ours.stdout}\n{theirs.stdout}{theirs.stderr}")
            runs["tbase"].append(ours)
            runs["git bisect run"].append(theirs)
    show(f"blame, {name} reaches the test: most runs", max(run.json["runs"] for run in runs["tbase"]), 12)
    for clock, title in (("seconds", "time"), ("cpu_seconds", "CPU time")):
        medians = {who: statistics.median(getattr(run, clock) for run in own) for who, own in runs.items()}
        compare(f"  {title}", medians, "git bisect run", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in HISTORIES:
        measure(name, options)


if __name__ == "__main__":
    main()
