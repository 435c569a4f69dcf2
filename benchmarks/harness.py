"""Running tbase and its peers in a private home, and timing them."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

# Runs tbase as its console script does, then says how much memory that one process took.
_MEASURED = """
import resource, sys
from git_tbase.cli import main
status = main()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
print(peak, file=sys.stderr)
sys.exit(status)
"""
# A pytest plugin that writes how many tests ran, and which failed, to the file that $WITNESS names.
WITNESS = """
import json, os
ran, failed = set(), set()

def pytest_runtest_logreport(report):
    ran.add(report.nodeid)
    pytest_collectreport(report)

def pytest_collectreport(report):
    if report.failed:
        failed.add(report.nodeid)

def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):
        return
    with open(os.environ["WITNESS"], "w") as out:
        json.dump({"ran": len(ran), "failed": sorted(failed)}, out)
"""


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str
    seconds: float
    cpu_seconds: float = 0.0
    """Of the process, and of those that it waited for."""

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    @property
    def megabytes(self) -> float:
        return float(self.stderr.split()[-1])


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Shell:
    """A user in one repository."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root, self.home = root, home
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = os.environ | {"TBASE_HOME": str(home), "PATH": path, "PYTHONHASHSEED": "1729"}
        # tbase keeps bytecode in its own cache, so the peers must be able to keep theirs.
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def activate(self, python: Path) -> None:
        """Make the environment of `python` the active one, so that tbase runs the tests in it."""
        self.env["VIRTUAL_ENV"] = str(python.parent.parent)

    def run(self, *argv: str | Path, timeout: float | None = None, **env: str) -> Run:
        start, cpu_start = time.perf_counter(), _cpu_of_children()
        done = subprocess.run(
            argv,
            cwd=self.root,
            env=self.env | env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        seconds, cpu_seconds = time.perf_counter() - start, _cpu_of_children() - cpu_start
        return Run(done.returncode, done.stdout, done.stderr, seconds, cpu_seconds)

    def tbase(self, *args: str, expect: tuple[int, ...] = (0,)) -> Run:
        run = self.run(sys.executable, "-P", "-c", _MEASURED, *args, "--json")
        if run.status not in expect:
            raise SystemExit(f"git tbase {' '.join(args)} exited {run.status}:\n{run.stderr}")
        return run

    def git(self, *args: str | Path) -> Run:
        run = self.run("git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", *args)
        if run.status:
            raise SystemExit(run.stderr)
        return run

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "change")

    def add_remote(self) -> None:
        """Make a bare copy beside the repository, and call it `origin`."""
        remote = self.root.with_name("remote.git")
        self.git("clone", "-q", "--bare", ".", remote)
        self.git("remote", "add", "origin", remote)
        self.git("fetch", "-q")

    def forget(self) -> None:
        """Drops the records. Bytecode stays, as it does for the peers."""
        shutil.rmtree(self.home / "state", ignore_errors=True)

    def save_records(self) -> None:
        shutil.copytree(self.home / "state", self.home / "saved")

    def restore_records(self) -> None:
        """Go back to the records as `save_records` found them."""
        self.forget()
        shutil.copytree(self.home / "saved", self.home / "state")

    @property
    def store_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.home.glob("state/*/store.sqlite*"))


@contextmanager
def workbench() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tbase-benchmark-") as folder:
        yield Path(folder).resolve()


def new_repository(top: Path, files: Mapping[str, str]) -> Shell:
    """Its tests run with this interpreter's pytest."""
    shell = Shell(top / "repo", top / "home")
    for name, text in {".gitignore": "__pycache__/\n.pytest_cache/\n", **files}.items():
        (shell.root / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.root / name).write_text(text)
    shell.git("init", "-q", "-b", "main")
    shell.commit()
    return shell


def write(path: Path, content: str | bytes) -> None:
    """With a later second each time, so that no peer runs stale bytecode."""
    later = max(time.time(), path.stat().st_mtime + 1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (later, later))


def alternate(rounds: int, **jobs: Callable[[], Run]) -> dict[str, float]:
    """Median seconds of each job, run in turns."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            seconds[name].append(job().seconds)
    return {name: statistics.median(times) for name, times in seconds.items()}


def recording_target(shell: Shell, python: Path) -> float:
    """How many plain runs a recording may take. Tracing is cheaper from 3.12, with `sys.monitoring`."""
    has_monitoring = shell.run(python, "-c", "import sys; sys.monitoring").status == 0
    return 1.4 if has_monitoring else 1.8


def beside_target(work: str, value: float, target: float, detail: str = "") -> str:
    verdict = "met" if value <= target else "MISSED"
    return f"{work:58} {value:8.3g}  target {target:<5g} {verdict:6}  {detail}"


def show(work: str, value: float, target: float, detail: str = "") -> None:
    print(beside_target(work, value, target, detail), flush=True)


def compare(work: str, seconds: Mapping[str, float], peer: str, target: float) -> None:
    detail = f"{seconds['tbase']:.2f}s against {seconds[peer]:.2f}s"
    show(f"{work} / {peer}", seconds["tbase"] / seconds[peer], target, detail)
