"""Times a `delta` that runs a whole suite of about ten seconds against the runner alone, in alternating runs.

python benchmarks/runners.py [--rounds 2] [RUNNER ...]
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from projects import run

TBASE = Path(sys.executable).with_name("git-tbase")
TARGET = 1.15
FILES, TESTS = 4, 125
MILLISECONDS = 18
"""How long each test waits. Tests read it from the environment, so that warming up can be quick."""


class Stack(NamedTuple):
    alone: tuple[str, ...]
    manifest: dict[str, str]
    path: str
    start: str
    test: str
    end: str = ""
    package: str = ""


def javascript(script: str, alone: str, start: str = "", package: str = "") -> Stack:
    test = 'test("waits NUMBER", () => new Promise((done) => setTimeout(done, +process.env.PAUSE)));'
    manifest = {"package.json": json.dumps({"scripts": {"test": script}})}
    return Stack(tuple(alone.split()), manifest, "test/partFILE.test.js", start, test, package=package)


STACKS = {
    "jest": javascript("jest", "node_modules/.bin/jest", package="jest@30"),
    "vitest": javascript(
        "vitest", "node_modules/.bin/vitest run", 'import { test } from "vitest";', "vitest@4"
    ),
    "node": javascript("node --test", "node --test", 'const { test } = require("node:test");'),
    "go": Stack(
        ("go", "test", "-count=1", "./..."),
        {"go.mod": "module example.com/waits\n\ngo 1.19\n"},
        "partFILE_test.go",
        'package waits\nimport ("os"; "testing"; "time")\n'
        'var pauseFILE, _ = time.ParseDuration(os.Getenv("PAUSE") + "ms")',
        "func TestNUMBER(t *testing.T) { time.Sleep(pauseFILE) }",
    ),
    "phpunit": Stack(
        ("phpunit", "--do-not-cache-result"),
        {
            "phpunit.xml": '<phpunit><testsuites><testsuite name="all"><directory>tests</directory>'
            "</testsuite></testsuites></phpunit>"
        },
        "tests/PartFILETest.php",
        "<?php class PartFILETest extends PHPUnit\\Framework\\TestCase {",
        "function testNUMBER() { usleep(1000 * getenv('PAUSE')); $this->assertTrue(true); }",
        "}",
    ),
}


def create(stack: Stack) -> None:
    files = {**stack.manifest, ".gitignore": "node_modules\n"}
    for file in range(FILES):
        tests = (stack.test.replace("NUMBER", str(file * TESTS + test)) for test in range(TESTS))
        source = "\n".join([stack.start, *tests, stack.end])
        files[stack.path.replace("FILE", str(file))] = source.replace("FILE", str(file))
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    if stack.package:
        run("npm", "install", "--save-dev", "--no-audit", "--no-fund", "--ignore-scripts", stack.package)
    run("git", "init", "-q", "-b", "main")
    run("git", "add", "-A")
    run(
        "git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "commit", "-qm", "Start"
    )


def delta() -> None:
    Path("change.data").write_text(str(time.time()))
    counts = json.loads(run(TBASE, "delta", "--json"))["counts"]
    assert counts["ran"] == counts["passed"] == FILES * TESTS, counts


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(stack: Stack, rounds: int) -> tuple[float, float]:
    create(stack)
    os.environ["PAUSE"] = "0"
    run(*stack.alone)
    delta()
    os.environ["PAUSE"] = str(MILLISECONDS)
    pairs = [(seconds(lambda: run(*stack.alone)), seconds(delta)) for _ in range(rounds)]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*", default=list(STACKS), metavar="RUNNER")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    print(f"| Runner | Alone | `delta` | Ratio (target {TARGET}) |\n|---|---|---|---|")
    ratios = []
    for name in args.runners:
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as root, chdir(root):
            os.environ["TBASE_HOME"] = home
            alone, gated = compare(STACKS[name], args.rounds)
        ratios.append(gated / alone)
        print(f"| {name} | {alone:.2f} s | {gated:.2f} s | {ratios[-1]:.2f} |", flush=True)
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
