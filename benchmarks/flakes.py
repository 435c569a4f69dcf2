"""Pushes to a suite with old failures and flaky tests, and a change that breaks thousands of tests.

python benchmarks/flakes.py [--only rare|known|brought|mass] [--harmless 200] [--breaking 100] [--seed 1]
"""

import argparse
import random
import sys
import time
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
        return random.Random(f"{seed} {{counter.tell()}}").random() < {rate}
"""


def library(broken: str | None = None) -> str:
    """The functions behind the stable and the flaky tests. `broken` names the one that is wrong."""
    values = {f"f{n}": n + (broken == f"f{n}") for n in range(STABLE)}
    values |= {f"g{n}": broken != f"g{n}" for n in range(FLAKY)}
    return "".join(f"def {name}():\n    return {value}\n\n" for name, value in values.items())


def suite(top: Path, seed: int, rate: float) -> dict[str, str]:
    tests = [f"def test_old_{n}():\n    assert shared() and {n} < 0\n" for n in range(OLD)]
    # A break fails just as bad luck does, so only counting can tell them apart.
    flaky = "def test_flaky_{0}():\n    ok = shared() and library.g{0}() and not unlucky()\n    assert ok\n"
    tests += [flaky.format(n) for n in range(FLAKY)]
    tests += [f"def test_stable_{n}():\n    assert library.f{n}() == {n}\n" for n in range(STABLE)]
    return {
        "core.py": SHARED.format(0),
        "library.py": library(),
        "chance.py": CHANCE.format(counter=str(top / "draws"), seed=seed, rate=rate),
        "test_all.py": "\n".join(
            ("import library\nfrom chance import unlucky\nfrom core import shared\n", *tests)
        ),
    }


def push(shell: Shell, number: int, broken: str | None) -> tuple[bool, str]:
    shell.git("switch", "-q", "-C", "change", "main")
    write(shell.root / "core.py", SHARED.format(number + 1))
    write(shell.root / "library.py", library(broken))
    shell.commit()
    run = shell.run("git", "push", "-q", "--force", "origin", "change")
    return run.status != 0, run.stdout


def gated_repository(top: Path, seed: int, rate: float) -> Shell:
    shell = new_repository(top, suite(top, seed, rate))
    shell.add_remote()
    # Work ahead would take draws at moments of its own, and the pushes would not repeat from the seed.
    shell.git("config", "tbase.ahead", "false")
    shell.tbase("baseline")
    shell.tbase("install")
    return shell


def rare_flakes(top: Path, options: argparse.Namespace) -> None:
    """Flakes that fail one time in ten, and are not known at the start."""
    shell = gated_repository(top, options.seed, rate=0.1)
    harmless = [push(shell, number, None) for number in range(options.harmless)]
    flakes = f"{sum('flaky test' in output for _, output in harmless)} pushes met a flake"
    show(
        f"harmless pushes blocked, of {options.harmless}", sum(blocked for blocked, _ in harmless), 4, flakes
    )
    chooser, missed = random.Random(options.seed), 0
    for number in range(options.breaking):
        broken = chooser.randrange(STABLE)
        blocked, output = push(shell, options.harmless + number, f"f{broken}")
        missed += not (blocked and f"test_all.py::test_stable_{broken}\n" in output)
    show(f"breaking pushes not blocked by name, of {options.breaking}", missed, 0)


def known_flakes(top: Path, options: argparse.Namespace) -> None:
    """Flakes that fail one time in three. The suite first runs until tbase lists them all."""
    shell = gated_repository(top, options.seed, rate=1 / 3)
    recordings = 1
    while len(shell.tbase("flaky").json["flaky"]) < FLAKY:
        shell.tbase("baseline", "--all")
        recordings += 1

    harmless = [push(shell, number, None) for number in range(options.harmless)]
    met = sum("flaky test" in output for _, output in harmless)
    show(
        f"harmless pushes blocked by known flakes, of {options.harmless}",
        sum(blocked for blocked, _ in harmless),
        options.harmless // 100,
        f"{met} pushes met a flake; all were known after {recordings} recordings",
    )
    missed = 0
    for number in range(options.breaking):
        blocked, output = push(shell, options.harmless + number, f"g{number % FLAKY}")
        new_failures = output.partition("new failure")[2].partition("\n\n")[0]
        missed += not (blocked and f"test_all.py::test_flaky_{number % FLAKY}\n" in new_failures)
    show(f"breaks of known flakes not blocked by name, of {options.breaking}", missed, 0)


def brought_flakes(top: Path, options: argparse.Namespace) -> None:
    """Changes that make a steady test fail half of the time, each pushed after its work ahead.

    Each takes some 40 starts of the runner, so the suite uses unittest, which starts quickest.
    """
    numbers = range(options.breaking)
    files = {
        "chance.py": CHANCE.format(counter=str(top / "draws"), seed=options.seed, rate=0.5),
        "steady.py": "from chance import unlucky\n"
        + "".join(f"def s{n}():\n    return True\n" for n in numbers),
        "test_all.py": "import steady, unittest\nclass Steady(unittest.TestCase):\n"
        + "".join(f"    def test_{n}(self):\n        assert steady.s{n}()\n" for n in numbers),
        ".tbase.toml": 'runner = "unittest"\n',
    }
    shell = new_repository(top, files)
    shell.add_remote()
    shell.git("config", "tbase.isolated", "true")  # The draws are counted outside the checkout.
    shell.tbase("baseline")
    shell.tbase("install")
    missed = 0
    for n in numbers:
        shell.git("switch", "-q", "-C", "change", "main")
        flaky = files["steady.py"].replace(f"s{n}():\n    return True", f"s{n}():\n    return not unlucky()")
        write(shell.root / "steady.py", flaky)
        shell.commit()
        while shell.tbase("status").json["recording"]:
            time.sleep(1)
        run = shell.run("git", "push", "-q", "--force", "origin", "change")
        if not (run.status and f"Steady::test_{n}\n" in run.stdout):
            missed += 1
            print(f"change {n} was not blocked by name:", run.stdout, run.stderr, sep="\n", flush=True)
    show(f"new flakes not blocked, of {options.breaking}", missed, options.breaking // 10)


def mass_failure(top: Path, options: argparse.Namespace) -> None:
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
    parts = {"rare": rare_flakes, "known": known_flakes, "brought": brought_flakes, "mass": mass_failure}
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--harmless", type=int, default=200)
    parser.add_argument("--breaking", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        with workbench() as top:
            parts[name](top, options)


if __name__ == "__main__":
    main()
