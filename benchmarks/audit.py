"""Puts seeded faults into projects, and compares `delta` with a plain full run and with pytest-testmon.

python benchmarks/audit.py [OPTIONS] [PROJECT ...]
python benchmarks/audit.py [OPTIONS] --clone PATH --python PATH --source FOLDER

A PROJECT is jinja2, click or sqlparse, from PyPI, or django: the application in benchmarks/django_app.
A clone must be clean, and its interpreter must have the project (installed editable), its test dependencies
and pytest-testmon. The faults are written into the clone, so leave it alone until it has been put back.

Exits 1 if a broken test was not named, or a harmless fault was blocked.
"""

import argparse
import ast
import json
import os
import signal
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clones import Clone, refuse
from faults import KINDS, Fault, Places, django_places, library_places, seeded
from harness import WITNESS, Shell, new_repository, show, workbench, write
from projects import PROJECTS, TESTMON, new_environment, prepare

DJANGO_APP = Path(__file__).with_name("django_app")
DJANGO_PACKAGES = ("django~=5.2.0", "pytest-django")
# A run hangs if it takes this many times the clean one, and at least these seconds.
HANG_RATIO, HANG_SECONDS = 10, 90
NO_START = "pytest does not start"
"""Stands for the failed tests where a fault stops pytest before it collects any."""


class Project(NamedTuple):
    """A repository, the interpreter of its tests, and where in it the faults go."""

    root: Path
    python: Path
    source: Path
    places: Callable[[Path, ast.Module], Places] = library_places


class Row(NamedTuple):
    """What one fault broke, and what each tool made of it."""

    kind: str
    broken: int
    missed: list[str]
    bystanders: int
    wrongly_blocked: bool
    share: float
    testmon_missed: int
    testmon_share: float | None


@contextmanager
def applied(fault: Fault, root: Path) -> Iterator[None]:
    try:
        write(root / fault.path, fault.source)
        yield
    finally:
        write(root / fault.path, fault.original)


class Peers:
    """Plain pytest and testmon. They keep their data outside the project."""

    def __init__(self, project: Project, top: Path) -> None:
        self.project, self.folder = project, top / "peers"
        self.folder.mkdir()
        (self.folder / "witness.py").write_text(WITNESS)
        self.shell = Shell(project.root, top / "unused")
        self.shell.env |= {
            "PYTHONPATH": str(self.folder),
            "WITNESS": str(self.folder / "witness.json"),
            "TESTMON_DATAFILE": str(self.folder / "testmondata"),
        }

    def pytest(self, *args: str, timeout: float | None = None) -> dict[str, Any]:
        witness = self.folder / "witness.json"
        witness.write_text(json.dumps({"ran": 0, "failed": [NO_START]}))
        run = self.shell.run(
            *(self.project.python, "-m", "pytest", "-q", "--tb=no", "--continue-on-collection-errors"),
            *("-p", "witness", "-o", f"cache_dir={self.folder / 'cache'}", *args),
            timeout=timeout,
        )
        return json.loads(witness.read_text()) | {"seconds": run.seconds}

    @cached_property
    def clean(self) -> dict[str, Any]:
        """The plain run with no fault."""
        run = self.pytest()
        if not run["ran"]:
            refuse(f"pytest runs no test in {self.project.root}", "install the project's test dependencies")
        print(f"with no fault, {len(run['failed'])} of {run['ran']} tests fail", flush=True)
        return run

    @cached_property
    def testmon_data(self) -> dict[Path, bytes]:
        """testmon's files after a run with no fault."""
        if self.pytest(*TESTMON)["ran"] < self.clean["ran"] - 1:
            refuse(f"testmon cannot run the tests of {self.project.root}", "leave it out: --testmon none")
        return {path: path.read_bytes() for path in self.folder.glob("testmondata*")}

    def judge(self, fault: Fault, with_testmon: bool) -> dict[str, Any] | None:
        """Return the tests that the fault breaks, and testmon's run. None if it makes the suite hang."""
        timeout = max(HANG_SECONDS, HANG_RATIO * self.clean["seconds"])
        if with_testmon:
            self._reset_testmon()
        try:
            with applied(fault, self.project.root):
                broken = set(self.pytest(timeout=timeout)["failed"]).difference(self.clean["failed"])
                testmon = self.pytest(*TESTMON, timeout=timeout) if with_testmon else None
        except subprocess.TimeoutExpired:
            print(f"  left out, since the suite hangs: {fault}", flush=True)
            return None
        return {"broken": sorted(broken), "testmon": testmon}

    def _reset_testmon(self) -> None:
        data = self.testmon_data
        for path in self.folder.glob("testmondata*"):
            path.unlink()
        for path, content in data.items():
            path.write_bytes(content)

    def failing_by_themselves(self) -> set[str]:
        """pytest also fails whichever test is running when a leaked file is collected, and that varies."""
        return set(self.pytest("-p", "no:unraisableexception")["failed"])


class Auditor:
    """Has tbase judge each fault against the baseline alone."""

    def __init__(self, project: Project, top: Path, peers: Peers) -> None:
        self.peers, self.shell = peers, Shell(project.root, top / "home")
        self.shell.activate(project.python)
        branch = self.shell.git("branch", "--show-current").stdout.strip() or "audit"
        self.total = self.shell.tbase("baseline", "HEAD", "--branch", branch).json["counts"]["total"]
        self.shell.save_records()

    def judge(self, fault: Fault, answer: dict[str, Any]) -> Row:
        """Run `delta` on the fault, and compare it with the peers' `answer`."""
        shell, broken, testmon = self.shell, set(answer["broken"]), answer["testmon"]
        shell.restore_records()
        with applied(fault, shell.root):
            run = shell.tbase("delta", "--base", "HEAD", expect=(0, 1, 2, 3))
            named = {failure["id"] for failure in run.json["new_failures"]}
            if run.status:
                named.add(NO_START)
            unnamed = broken - named
            missed = unnamed and unnamed & self.peers.failing_by_themselves()
        testmon_missed = broken.difference(testmon["failed"]) if testmon else ()
        return Row(
            kind=fault.kind,
            broken=len(broken),
            missed=sorted(missed),
            bystanders=len(unnamed - missed),
            wrongly_blocked=run.status != 0 and not broken,
            share=run.json["counts"]["ran"] / self.total,
            testmon_missed=sum(TESTMON[-1].split()[-1] not in id for id in testmon_missed),
            testmon_share=testmon["ran"] / self.total if testmon else None,
        )


def audit(project: Project, top: Path, options: argparse.Namespace) -> list[Row]:
    peers = Peers(project, top)
    auditor = Auditor(project, top, peers)
    kept = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    faults = seeded(project.root, project.source, project.places, options.seed, options.kind or KINDS)
    rows: list[Row] = []
    for fault in faults:
        if options.only not in str(fault):
            continue
        with_testmon = options.testmon in ("all", fault.kind)
        answer = kept.get(str(fault))
        if str(fault) not in kept or (answer and with_testmon and not answer["testmon"]):
            answer = kept[str(fault)] = peers.judge(fault, with_testmon)
            if options.peers:
                options.peers.write_text(json.dumps(kept))
        if answer:
            rows.append(auditor.judge(fault, answer))
            show_row(rows[-1], fault)
        if len(rows) == options.faults:
            break
    if not rows:
        refuse(f"found no fault to put into {project.source}", "check --source, --kind and --only")
    return rows


def show_row(row: Row, fault: Fault) -> None:
    flag = "MISS" if row.missed else "BLOCK" if row.wrongly_blocked else ""
    testmon = "" if row.testmon_share is None else f", testmon {row.testmon_share:4.0%}"
    print(f"  {flag:5} broke {row.broken:4}, ran {row.share:4.0%}{testmon}: {fault}", flush=True)
    for id in row.missed[:3]:
        print(f"        not named: {id}", flush=True)


def summarise(name: str, rows: list[Row]) -> None:
    breaking = [row for row in rows if row.broken]
    print(
        f"{name}: {len(rows)} faults, {len(breaking)} of which break {sum(row.broken for row in rows)} tests"
    )
    show("  broken tests not named", sum(len(row.missed) for row in rows), 0)
    print(
        f"  tests that failed only when another's leak was collected: {sum(row.bystanders for row in rows)}"
    )
    show("  harmless faults blocked", sum(row.wrongly_blocked for row in rows), 0)
    print(f"  median share of tests run: {medians(rows)}")
    for kind in KINDS:
        if of_kind := [row for row in rows if row.kind == kind]:
            print(f"    {kind} ({len(of_kind)}): {medians(of_kind)}")
    compared = [row for row in rows if row.testmon_share is not None]
    if bodies := [row for row in compared if row.kind == "body"]:
        ours = statistics.median(row.share for row in bodies)
        theirs = statistics.median(row.testmon_share for row in bodies)
        show("  edits to a body: median share, against 1.5 x testmon's", ours, 1.5 * theirs)
    if compared:
        missed = [row.testmon_missed for row in compared if row.testmon_missed]
        print(f"  testmon missed {sum(missed)} broken tests, in {len(missed)} of {len(compared)} faults")


def medians(rows: list[Row]) -> str:
    """tbase's median share, and testmon's if it ran for all of `rows`."""
    ours = f"{statistics.median(row.share for row in rows):.1%}"
    if any(row.testmon_share is None for row in rows):
        return ours
    return f"{ours}, testmon {statistics.median(row.testmon_share for row in rows):.1%}"


@contextmanager
def opened(name: str, top: Path, options: argparse.Namespace) -> Iterator[Project]:
    """Make the project ready. A clone is put back afterwards."""
    packages = () if options.testmon == "none" else ("pytest-testmon",)
    if options.clone:
        clone = Clone(options.clone.resolve(), top)
        clone.check_environment(options.python, "pytest", *packages)
        source = (clone.root / options.source).resolve()
        if not source.is_dir() or not source.is_relative_to(clone.root):
            refuse(f"{source} is not a folder of the clone", "give --source the package's folder")
        with clone.restored():
            is_site = (clone.root / "manage.py").exists()
            yield Project(clone.root, options.python, source, django_places if is_site else library_places)
    elif name == "django":
        paths = (path for suffix in ("py", "html", "ini") for path in DJANGO_APP.rglob(f"*.{suffix}"))
        root = new_repository(
            top, {str(path.relative_to(DJANGO_APP)): path.read_text() for path in paths}
        ).root
        python = new_environment(top / "venv", options.python, *DJANGO_PACKAGES, *packages)
        yield Project(root, python, root / "library", django_places)
    else:
        checkout = prepare(name, top / name, options.python, packages)
        source = next(path for path in (checkout.root / "src" / name, checkout.root / name) if path.is_dir())
        yield Project(checkout.root, checkout.python, source)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT")
    parser.add_argument("--clone", type=Path, metavar="PATH", help="a ready clone, instead of a PROJECT")
    # Resolving the interpreter's link would leave its environment.
    parser.add_argument(
        "--python",
        type=lambda path: Path(os.path.abspath(path)),
        metavar="PATH",
        help="the tests' interpreter",
    )
    parser.add_argument("--source", metavar="FOLDER", help="the clone's folder that gets the faults")
    parser.add_argument("--faults", type=int, default=50, metavar="N", help="for each project (default: 50)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kind", choices=KINDS, action="append", help="only faults of this kind")
    parser.add_argument("--only", default="", metavar="TEXT", help="only faults whose description holds this")
    parser.add_argument(
        "--testmon", choices=("all", "body", "none"), default="all", help="the faults that testmon runs on"
    )
    parser.add_argument("--peers", type=Path, metavar="FILE", help="keep the peers' results, and reuse them")
    options = parser.parse_args()
    known = [*PROJECTS, "django"]
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    if options.clone and (options.projects or not options.python or not options.source):
        parser.error("--clone needs --python and --source, and takes no PROJECT")
    if options.source and not options.clone:
        parser.error("--source needs --clone")
    if not set(options.projects) <= set(known):
        parser.error(f"a PROJECT is one of {', '.join(known)}")
    options.projects = [options.clone.resolve().name] if options.clone else options.projects or known
    return options


def main() -> int:
    options = parse_arguments()
    every = []
    for name in options.projects:
        with workbench() as top, opened(name, top, options) as project:
            rows = audit(project, top, options)
        summarise(name, rows)
        every += rows
    if len(options.projects) > 1:
        summarise("all", every)
    return int(any(row.missed or row.wrongly_blocked for row in every))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise SystemExit(main())
