"""`fetch` of a large record, and the size of the remote after many publications.

python benchmarks/sharing.py [--tests 100000] [--publications 200] [--published-tests 2000]
"""

import argparse
import random
import shutil
import sys
from pathlib import Path

from harness import Shell, compare, new_repository, show, workbench, write
from projects import UV, run
from scale import PER_FILE, suite


def project(top: Path, tests: int) -> Shell:
    shell = new_repository(top, suite(tests) | {".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n"})
    run(*UV, "venv", "--python", sys.executable, shell.root / ".venv")
    run(*UV, "pip", "install", "--python", shell.root / ".venv/bin/python", "pytest")
    shell.add_remote()
    return shell


def fetch(tests: int) -> None:
    with workbench() as top:
        shell = project(top, tests)
        recording = shell.tbase("baseline")
        published = shell.tbase("publish")
        shell.forget()
        fetched = shell.tbase("fetch")
        assert shell.tbase("why").json["counts"] == {"run": 0, "replayed": tests}

        work = f"fetch of {tests:,} tests"
        compare(work, {"tbase": fetched.seconds, "recording": recording.seconds}, "recording", 0.02)
        cpu = {"tbase": fetched.cpu_seconds, "recording": recording.cpu_seconds}
        compare(f"{work}, CPU", cpu, "recording", 0.02)
        show(f"{work}, MB", fetched.megabytes, 500)
        print(f"publish: {published.seconds:.1f}s, {published.megabytes:.0f} MB")


def object_bytes(remote: Path) -> int:
    return sum(path.stat().st_size for path in (remote / "objects").rglob("*") if path.is_file())


def sizes(shell: Shell) -> tuple[int, int]:
    """The bytes of the remote's objects as they are, and after the `git gc` that a host runs now and then."""
    remote, copy = shell.root.with_name("remote.git"), shell.root.with_name("collected.git")
    shutil.copytree(remote, copy)
    shell.git("-C", copy, "gc", "-q", "--prune=now")
    found = object_bytes(remote), object_bytes(copy)
    shutil.rmtree(copy)
    return found


def growth(tests: int, publications: int) -> None:
    """Each publication follows an edit to one function. The commits stay here, so only records add size."""
    with workbench() as top:
        shell, rng = project(top, tests), random.Random(1)
        shell.git("-C", top / "remote.git", "config", "receive.autogc", "false")
        modules = sorted((shell.root / "app").glob("m*.py"))
        measured = []
        for number in range(1, publications + 1):
            module, function = rng.choice(modules), rng.randrange(PER_FILE)
            old = f"def f{function}(x):\n"
            write(module, module.read_text().replace(old, f"{old}    edit = {number}\n"))
            shell.commit()
            shell.tbase("baseline")
            assert shell.tbase("publish").json["added"] == 1
            if number in (1, publications):
                measured.append(sizes(shell))

        work = f"remote after {publications} publications of {tests:,} tests"
        for when, first, last in zip(("never collected", "collected"), *measured, strict=True):
            show(f"{work}, {when} / after one", last / first, 5, f"{last:,} against {first:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=100_000, help="for fetch; 0 leaves that out")
    parser.add_argument("--publications", type=int, default=200, help="0 leaves them out")
    parser.add_argument("--published-tests", type=int, default=2_000)
    args = parser.parse_args()
    if args.tests:
        fetch(args.tests)
    if args.publications:
        growth(args.published_tests, args.publications)


if __name__ == "__main__":
    main()
