"""A generated suite of 10,000 and of 100,000 tests of about 1 ms, 20 to a file.

python benchmarks/scale.py [--tests 100000]
"""

import argparse
import sys

from harness import Run, Shell, alternate, compare, new_repository, show, workbench, write
from projects import UV, run

PER_FILE = 20
SHARED = """
import time

def work(value):
    end = time.perf_counter() + 0.001
    while time.perf_counter() < end:
        pass
    return value
"""


def suite(tests: int) -> dict[str, str]:
    files = {
        "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n",
        "app/__init__.py": "",
        "app/shared.py": SHARED,
    }
    for number in range(tests // PER_FILE):
        module, folder = f"m{number // 5}", f"tests/part{number // 100}"
        functions = (f"def f{n}(x):\n    return work(x + {n})\n" for n in range(PER_FILE))
        files[f"app/{module}.py"] = "\n".join(("from app.shared import work\n", *functions))
        cases = (
            f"def test_{n}():\n    assert {module}.f{n}({number}) == {number + n}\n" for n in range(PER_FILE)
        )
        files[f"{folder}/test_{number}.py"] = "\n".join((f"from app import {module}\n", *cases))
    return files


def measure(tests: int, whole: bool) -> dict[str, float]:
    with workbench() as top:
        shell = new_repository(top, suite(tests) | {".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n"})
        run(*UV, "venv", "--python", sys.executable, shell.root / ".venv")
        run(*UV, "pip", "install", "--python", shell.root / ".venv/bin/python", "pytest")
        recording = shell.tbase("baseline")
        recorded = shell.store_bytes
        module = shell.root / "app/m7.py"
        original = module.read_text()
        write(module, original.replace("x + 3)", "3 + x)"))
        why = shell.tbase("why")
        delta = shell.tbase("delta")
        assert delta.json["counts"]["ran"] == why.json["counts"]["run"] == 5, delta.json["counts"]
        figures = {
            "recording, seconds": recording.seconds,
            "recording, MB": recording.megabytes,
            "delta, seconds": delta.seconds,
            "delta, MB": delta.megabytes,
            "store, MB": recorded / (1 << 20),
        }
        print(
            f"{tests:,} tests:",
            "; ".join(f"{name} {value:.1f}" for name, value in figures.items()),
            flush=True,
        )
        if whole:
            show("  one more record, % of the store", 100 * (shell.store_bytes / recorded - 1), 1)
            show("  tbase's own memory, MB", max(delta.megabytes, recording.megabytes), 500)
            compare("  why", {"tbase": why.seconds, "delta": delta.seconds}, "delta", 1)
            users = shell.tbase("tests", "app/m7.py:f3")
            assert len(users.json["tests"]) == 5, users.json
            compare("  tests", {"tbase": users.seconds, "why": why.seconds}, "why", 1)
            write(module, original)
            _transfer(shell, recording)
            plain = alternate(1, pytest=lambda: shell.run(".venv/bin/python", "-m", "pytest", "-q"))
            compare("  delta after one edit", {"tbase": delta.seconds, **plain}, "pytest", 0.05)
        return figures


def _transfer(shell: Shell, recording: Run) -> None:
    file = str(shell.home.parent / "records")
    exported = shell.tbase("export", file)
    shell.forget()
    for name, done in (("export", exported), ("import", shell.tbase("import", file))):
        compare(f"  {name}", {"tbase": done.seconds, "recording": recording.seconds}, "recording", 0.1)
        show(f"  {name}, MB", done.megabytes, 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=100_000)
    tests = parser.parse_args().tests
    small, large = measure(tests // 10, whole=False), measure(tests, whole=True)
    for name in large:
        show(f"  growth for ten times the tests: {name}", large[name] / small[name], 12)


if __name__ == "__main__":
    main()
