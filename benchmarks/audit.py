"""Puts seeded faults into real projects, and compares `delta` with a plain full run and with pytest-testmon.

python benchmarks/audit.py [--faults 50] [--seed 1] [--peers FILE] [--only TEXT] [PROJECT ...]
"""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from faults import Fault, seeded
from harness import Shell, show, workbench, write
from projects import PROJECTS, TESTMON, Checkout, prepare

HANG_SECONDS = 90

WITNESS = """
import json, os
ran, failed = set(), set()

def pytest_runtest_logreport(report):
    ran.add(report.nodeid)
    pytest_collectreport(report)

def pytest_collectreport(report):
    if report.failed:
        failed.add(report.nodeid)

def pytest_sessionfinish():
    with open(os.environ["WITNESS"], "w") as out:
        json.dump({"ran": len(ran), "failed": sorted(failed)}, out)
"""


class Row(NamedTuple):
    broken: int
    missed: int
    bystanders: int
    wrongly_blocked: bool
    share: float
    testmon_missed: int
    testmon_share: float


def plain(checkout: Checkout, shell: Shell, top: Path, *args: str) -> dict[str, Any]:
    (top / "witness.py").write_text(WITNESS)
    witness = top / "witness.json"
    # What is left if a conftest.py stops pytest before any test.
    witness.write_text('{"ran": 0, "failed": ["conftest.py"]}')
    argv = (checkout.python, "-m", "pytest", "-q", "--tb=no", "--continue-on-collection-errors", *args)
    shell.run(*argv, "-p", "witness", timeout=HANG_SECONDS, PYTHONPATH=str(top), WITNESS=str(witness))
    return json.loads(witness.read_text())


class Peers:
    """Plain pytest and testmon, in a copy of the project of their own."""

    def __init__(self, name: str, top: Path) -> None:
        self.checkout = prepare(name, top / "peers", packages=["pytest-testmon"])
        self.shell, self.top = Shell(self.checkout.root, top / "unused"), top
        self.clean = self.pytest()
        if self.pytest(*TESTMON)["ran"] < self.clean["ran"] - 1:
            raise SystemExit(f"testmon cannot run {name}")
        self.data = {path: path.read_bytes() for path in self.checkout.root.glob(".testmondata*")}

    def pytest(self, *args: str) -> dict[str, Any]:
        return plain(self.checkout, self.shell, self.top, *args)

    def judge(self, fault: Fault) -> dict[str, Any] | None:
        """None if the fault makes the suite hang."""
        path = self.checkout.root / fault.path
        original = path.read_text()
        write(path, fault.source)
        for file in self.checkout.root.glob(".testmondata*"):
            file.unlink()
        for file, content in self.data.items():
            file.write_bytes(content)
        try:
            broken = sorted(set(self.pytest()["failed"]).difference(self.clean["failed"]))
            return {"broken": broken, "testmon": self.pytest(*TESTMON)}
        except subprocess.TimeoutExpired:
            return None
        finally:
            write(path, original)


def failing_by_themselves(checkout: Checkout, shell: Shell) -> set[str]:
    """pytest also fails whichever test is running when a leaked file is collected, and that varies."""
    top = shell.home.parent
    return set(plain(checkout, shell, top, "-p", "no:unraisableexception")["failed"])


def judge(checkout: Checkout, shell: Shell, total: int, fault: Fault, peers: dict[str, Any]) -> Row:
    path = checkout.root / fault.path
    original = path.read_text()
    shell.forget()  # each fault meets the baseline alone
    shutil.copytree(shell.home / "baseline", shell.home / "state")
    write(path, fault.source)
    run = shell.tbase("delta", expect=(0, 1, 3))

    named = {failure["id"] for failure in run.json["new_failures"]}
    named.update(Path(id).name for id in list(named) if id.endswith("conftest.py"))
    broken, testmon = set(peers["broken"]), peers["testmon"]
    unnamed = broken - named
    missed = unnamed and unnamed & failing_by_themselves(checkout, shell)
    write(path, original)
    return Row(
        len(broken),
        len(missed),
        len(unnamed - missed),
        run.status != 0 and not broken,
        run.json["counts"]["ran"] / total,
        sum(TESTMON[-1].split()[-1] not in id for id in broken.difference(testmon["failed"])),
        testmon["ran"] / total,
    )


def audit(name: str, top: Path, options: argparse.Namespace) -> list[Row]:
    checkout = prepare(name, top / "tbase")
    package = next(path for path in (checkout.root / "src" / name, checkout.root / name) if path.is_dir())
    kept = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    peers, cases = None, []
    for fault in seeded(checkout.root, package, options.seed):
        if len(cases) == options.faults:
            break
        if str(fault) not in kept:
            peers = peers or Peers(name, top)
            kept[str(fault)] = peers.judge(fault)
            if options.peers:
                options.peers.write_text(json.dumps(kept))
        if kept[str(fault)]:
            cases.append(fault)

    shell = Shell(checkout.root, top / "home")
    total = shell.tbase("baseline").json["counts"]["total"]
    shutil.copytree(shell.home / "state", shell.home / "baseline")
    rows = []
    for fault in (fault for fault in cases if options.only in str(fault)):
        rows.append(row := judge(checkout, shell, total, fault, kept[str(fault)]))
        flag = "MISS" if row.missed else "BLOCK" if row.wrongly_blocked else ""
        shares = f"ran {row.share:4.0%}, testmon {row.testmon_share:4.0%}"
        print(f"  {flag:5} broke {row.broken:4}, {shares}: {fault}", flush=True)
    return rows


def summarise(name: str, rows: list[Row]) -> None:
    breaking = [row for row in rows if row.broken]
    print(
        f"{name}: {len(rows)} faults, {len(breaking)} of which break {sum(row.broken for row in rows)} tests"
    )
    show("  broken tests not named", sum(row.missed for row in rows), 0)
    print(
        f"  tests that failed only when another's leak was collected: {sum(row.bystanders for row in rows)}"
    )
    show("  harmless faults blocked", sum(row.wrongly_blocked for row in rows), 0)
    share = statistics.median(row.share for row in rows)
    show("  median share of tests run", share, 0.25)
    theirs = statistics.median(row.testmon_share for row in rows)
    show("  the same, against 1.5 times testmon's", share, round(1.5 * theirs, 3), f"testmon: {theirs:.3f}")
    missed = [row.testmon_missed for row in rows if row.testmon_missed]
    print(f"  testmon missed {sum(missed)} broken tests, in {len(missed)} faults", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peers", type=Path, help="keep the peers' results in this file, and reuse them")
    parser.add_argument("--only", default="", help="judge only the faults whose description holds this")
    options = parser.parse_args()
    every = []
    for name in options.projects:
        with workbench() as top:
            rows = audit(name, top, options)
        summarise(name, rows)
        every += rows
    summarise("all", every)
    raise SystemExit(any(row.missed or row.wrongly_blocked for row in every))


if __name__ == "__main__":
    main()
