"""Times tbase beside plain pytest and pytest-testmon on real projects, in alternating runs.

python benchmarks/speed.py [--rounds 3] [--python PATH] [PROJECT ...]
"""

import argparse
import itertools
import sys
from pathlib import Path

from harness import Run, Shell, alternate, compare, recording_target, show, workbench, write
from projects import PROJECTS, TESTMON, Checkout, prepare

# A line in a function that few tests run.
RARE = {
    "jinja2": ("src/jinja2/filters.py", "    return soft_str(value).center(width)"),
    "click": ("src/click/utils.py", "    folder = os.environ.get(key)"),
    "sqlparse": ("sqlparse/filters/tokens.py", "            if value[:2] == \"''\":"),
}


def edit(checkout: Checkout, number: int) -> None:
    """A harmless change that no earlier run has seen."""
    name, line = RARE[checkout.name]
    text = checkout.git("show", f"HEAD:{name}")
    start = text.rindex("\n", 0, text.index(line)) + 1
    indent = text[start:].removesuffix(text[start:].lstrip())
    write(checkout.root / name, f"{text[:start]}{indent}_ = {number}\n{text[start:]}\n")


def measure(name: str, top: Path, python: str, rounds: int) -> None:
    ours = prepare(name, top / "tbase", python)
    theirs = prepare(name, top / "testmon", python, ["pytest-testmon"])
    shell, peer = Shell(ours.root, top / "home"), Shell(theirs.root, top / "unused")
    version = shell.run(ours.python, "-V").stdout.split()[1]
    print(f"{name} on Python {version}", flush=True)

    def plain() -> Run:
        return shell.run(ours.python, "-m", "pytest", "-q")

    def testmon() -> Run:
        return peer.run(theirs.python, "-m", "pytest", "-q", *TESTMON)

    def testmon_afresh() -> Run:
        for path in theirs.root.glob(".testmondata*"):
            path.unlink()
        return testmon()

    def baseline() -> Run:
        shell.forget()
        return shell.tbase("baseline")

    if (first := testmon_afresh()).status not in (0, 1):
        raise SystemExit(f"testmon cannot run {name}:\n{first.stdout}")
    plain()
    peak = baseline().megabytes
    seconds = alternate(rounds, tbase=baseline, pytest=plain, testmon=testmon_afresh)
    compare("  recording", seconds, "pytest", recording_target(shell, ours.python))
    compare("  recording", seconds, "testmon", 0.7)
    seconds = alternate(3 * rounds, tbase=lambda: shell.tbase("delta"), testmon=testmon)
    compare("  no change", seconds, "testmon", 0.5)
    numbers = itertools.count()

    def edited_delta() -> Run:
        number = next(numbers)
        edit(ours, number)
        edit(theirs, number)
        return shell.tbase("delta")

    seconds = alternate(2 * rounds, tbase=edited_delta, testmon=testmon)
    compare(f"  one function edited ({edited_delta().json['counts']['ran']} tests)", seconds, "testmon", 1)
    ours.git("restore", ".")
    show("  tbase's own memory, MB", peak, 100)
    if name == "click":
        hooks_and_untraced(shell, plain, rounds)


def hooks_and_untraced(shell: Shell, plain, rounds: int) -> None:
    def importing() -> Run:
        return shell.run(sys.executable, "-c", "import pygit2")

    head = shell.git("rev-parse", "HEAD").stdout.strip()
    shell.tbase("install")
    hook = (shell.root / ".git/hooks/post-checkout", "1" * 40, head, "1")
    for work, job in (
        ("recorded content", lambda: shell.tbase("delta")),
        ("idle checkout hook", lambda: shell.run(*hook)),
    ):
        compare(f"  {work}", alternate(5 * rounds, tbase=job, pygit2=importing), "pygit2", 3)
    (shell.root / ".tbase.toml").write_text("trace = false\n")
    shell.tbase("delta", "--all")
    compare(
        "  whole suite, untraced",
        alternate(rounds, tbase=lambda: shell.tbase("delta", "--all"), pytest=plain),
        "pytest",
        1.15,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--python", default=sys.executable, help="the projects' interpreter")
    options = parser.parse_args()
    for name in options.projects:
        with workbench() as top:
            measure(name, top, options.python, options.rounds)


if __name__ == "__main__":
    main()
