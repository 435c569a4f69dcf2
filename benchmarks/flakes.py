"""Pushes to a suite with old failures and flaky tests, and a change that breaks thousands of tests.

python benchmarks/flakes.py [--harmless 200] [--breaking 100] [--seed 1]
"""

import argparse
import random
import sys
from pathlib import Path

from harness import Shell, alternate, compare, new_repository, show, workbench, write

OLD, FLAKY, STABLE = 20, 5, 25
SHARED = "def shared():\n    return {} >= 0\n"

# Each run of a flaky test takes the next draw of one seeded sequence, counted outside the repository.
CHANCE = """
import random

def unlucky():
    with open({counter!r}, "ab") as counter:
        counter.write(b".")
        return random.Random(f"{seed} {{counter.tell()}}").random() < 0.1
"""


def library(broken: int | None = None) -> str:
    return "".join(f"def f{n}():\n    return {n + (n == broken)}\n\n" for n in range(STABLE))


def suite(top: Path, seed: int) -> dict[str, str]:
    tests = [f"def test_old_{n}():\n    assert shared() and {n} < 0\n" for n in range(OLD)]
    tests += [f"def test_flaky_{n}():\n    assert shared() and not unlucky()\n" for n in range(FLAKY)]
    tests += [f"def test_stable_{n}():\n    assert library.f{n}() == {n}\n" for n in range(STABLE)]
    return {
        "core.py": SHARED.format(0),
        "library.py": library(),
        "chance.py": CHANCE.format(counter=str(top / "draws"), seed=seed),
        "test_all.py": "\n".join(
            ("import library\nfrom chance import unlucky\nfrom core import shared\n", *tests)
        ),
    }


def push(shell: Shell, number: int, broken: int | None) -> tuple[bool, str]:
    shell.git("switch", "-q", "-C", "change", "main")
    write(shell.root / "core.py", SHARED.format(number + 1))
    write(shell.root / "library.py", library(broken))
    shell.commit()
    run = shell.run("git", "push", "-q", "--force", "origin", "change")
    return run.status != 0, run.stdout


def pushes(top: Path, options: argparse.Namespace) -> None:
    shell = new_repository(top, suite(top, options.seed))
    shell.add_remote()
    # Work ahead would take draws at moments of its own, and the pushes would not repeat from the seed.
    shell.git("config", "tbase.ahead", "false")
    shell.tbase("baseline")
    shell.git("config", "tbase.ahead", "false")
    shell.tbase("install")

    harmless = [push(shell, number, None) for number in range(options.harmless)]
    flakes = f"{sum('flaky test' in output for _, output in harmless)} pushes met a flake"
    show(
        f"harmless pushes blocked, of {options.harmless}", sum(blocked for blocked, _ in harmless), 4, flakes
    )
    chooser, missed = random.Random(options.seed), 0
    for number in range(options.breaking):
        broken = chooser.randrange(STABLE)
        blocked, output = push(shell, options.harmless + number, broken)
        missed += not (blocked and f"test_all.py::test_stable_{broken}\n" in output)
    show(f"breaking pushes not blocked by name, of {options.breaking}", missed, 0)


def mass_failure(top: Path) -> None:
    mark = "@pytest.mark.parametrize('n', range(3000))"
    tests = f"import pytest, core\n\n{mark}\ndef test_it(n):\n    assert core.f(n)\n"
    shell = new_repository(top, {"core.py": "def f(n):\n    return True\n", "test_all.py": tests})
    shell.tbase("baseline")
    write(shell.root / "core.py", "def f(n):\n    raise RuntimeError('one cause')\n")
    seconds = alternate(
        2,
        tbase=lambda: shell.tbase("delta", expect=(1,)),
        pytest=lambda: shell.run(sys.executable, "-m", "pytest", "-q"),
    )
    compare("delta with 3,000 failures of one cause", seconds, "pytest", 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harmless", type=int, default=200)
    parser.add_argument("--breaking", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with workbench() as top:
        pushes(top, options)
    with workbench() as top:
        mass_failure(top)


if __name__ == "__main__":
    main()
