"""Reads, stores and compares JUnit reports of 50,000 and 500,000 cases, for time and peak memory.

python benchmarks/big_report.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from projects import run

TBASE = Path(sys.executable).with_name("git-tbase")
SIZES = (50_000, 500_000)
TIME_TARGET, MEMORY_TARGET = 12, 500
OLD_FAILURES = 100
CASE = (
    '<testcase classname="com.example.shop.checkout.Cart{}Test" '
    'name="totals_the_items_of_a_cart_with_discounts[{}]" time="0.{:03}">{}</testcase>\n'
)
FAILURE = (
    '<failure type="AssertionError" message="expected 3 but was 4">at Cart.total(Cart.java:12)</failure>'
)


def write_report(path: Path, cases: int, failing: range) -> None:
    with path.open("w") as file:
        file.write('<testsuites><testsuite name="all">\n')
        file.writelines(CASE.format(n // 50, n, n % 997, FAILURE * (n in failing)) for n in range(cases))
        file.write("</testsuite></testsuites>\n")


def measure(*args: str) -> tuple[dict, float, float]:
    """A command's JSON, its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(
        [TBASE, *args, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        answer = json.load(child.stdout)
        peak = os.wait4(child.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    assert answer["ok"], answer["error"]
    return answer, time.perf_counter() - start, peak / 1e6


def steps(cases: int, reports: Path) -> dict[str, tuple[float, float]]:
    write_report(reports / "base", cases, range(OLD_FAILURES))
    write_report(reports / "fixed", cases, range(1, OLD_FAILURES))
    write_report(reports / "broken", cases, range(OLD_FAILURES + 1))
    command = ["sh", "-c", 'cp "$0/$(cat version)" "$1"', str(reports), "{report}"]
    Path(".tbase.toml").write_text(f"command = {json.dumps(command)}\n")
    Path("version").write_text("base")
    run("git", "init", "-q", "-b", "main")
    run("git", "add", "-A")
    run(
        "git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "commit", "-qm", "Start"
    )

    answer, *baseline = measure("baseline")
    assert answer["counts"]["total"] == cases
    figures = {"`baseline`": tuple(baseline)}
    for version, verdict in (("fixed", "resolved"), ("broken", "new")):
        Path("version").write_text(version)
        answer, *delta = measure("delta")
        assert len(answer[f"{verdict}_failures"]) == 1
        figures[f"`delta`, one {verdict} failure"] = tuple(delta)
    return figures


def main() -> int:
    figures = []
    for cases in SIZES:
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as root, chdir(root):
            os.environ["TBASE_HOME"] = home
            figures.append(steps(cases, Path(home)))
    small, large = figures
    print(f"| Step | {SIZES[0]:,} | {SIZES[1]:,} | Ratio (≤ {TIME_TARGET}) | Peak (≤ {MEMORY_TARGET} MB) |")
    print("|---|---|---|---|---|")
    missed = False
    for step, (seconds, peak) in large.items():
        ratio = seconds / small[step][0]
        missed |= ratio > TIME_TARGET or peak > MEMORY_TARGET
        print(f"| {step} | {small[step][0]:.2f} s | {seconds:.2f} s | {ratio:.1f} | {peak:.0f} MB |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
