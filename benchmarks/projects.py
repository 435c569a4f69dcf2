"""Real projects from PyPI, turned into repositories with an environment of their own."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# Name -> version, and what its suite needs beside pytest.
PROJECTS = {
    "jinja2": ("3.1.6", ("trio",)),
    "click": ("8.5.0", ()),
    "sqlparse": ("0.5.3", ()),
}
# Without the second flag, a `-m` or `-k` switches testmon's selection off. It crashes after that one test of
# jinja2's, whose template has no extension.
TESTMON = ("--testmon", "--testmon-forceselect", "-k", "not test_filesystem_loader_overlapping_names")
DOWNLOADS = Path(tempfile.gettempdir(), f"tbase-benchmarks-{os.getuid()}")
UV = (sys.executable, "-m", "uv", "--quiet")


@dataclass(frozen=True)
class Checkout:
    name: str
    root: Path

    @property
    def venv(self) -> Path:
        return self.root / ".venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin/python"

    def git(self, *args: str | Path) -> str:
        return run("git", "-C", self.root, *args)


def run(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def download(name: str) -> Path:
    """The project's source distribution, fetched once."""
    version = PROJECTS[name][0]
    archive = DOWNLOADS / f"{name}-{version}.tar.gz"
    if not archive.exists():
        DOWNLOADS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as temp:
            pip = (*UV, "tool", "run", "pip", "download", "--no-deps", "--no-binary", name)
            run(*pip, "--dest", temp, f"{name}=={version}")
            next(Path(temp).glob("*.tar.gz")).replace(archive)
    return archive


def new_environment(folder: Path, python: str | Path | None, *packages: str | Path) -> Path:
    """Make an environment with pytest and `packages`, and return its interpreter."""
    run(*UV, "venv", "--python", python or sys.executable, folder)
    run(*UV, "pip", "install", "--python", folder / "bin/python", "pytest", *packages)
    return folder / "bin/python"


def prepare(
    name: str, folder: Path, python: str | Path | None = None, packages: Sequence[str] = ()
) -> Checkout:
    """Makes `folder` a repository with one commit on `main`, installed editable in its ignored `.venv`.

    `python` is the interpreter for that environment, and `packages` are installed in it too.
    """
    checkout = Checkout(name, Path(folder).resolve())
    with tempfile.TemporaryDirectory() as temp, tarfile.open(download(name)) as archive:
        archive.extractall(temp, filter="data")
        shutil.copytree(next(Path(temp).iterdir()), checkout.root, dirs_exist_ok=True)
    with (checkout.root / ".gitignore").open("a") as ignored:
        ignored.write("\n.venv/\n__pycache__/\n.pytest_cache/\n")

    checkout.git("init", "-q", "-b", "main")
    checkout.git("config", "user.name", "Benchmark")
    checkout.git("config", "user.email", "benchmark@example.com")
    checkout.git("add", "-A")
    checkout.git("commit", "-q", "-m", f"Import {name}")

    new_environment(checkout.venv, python, "--editable", checkout.root, *PROJECTS[name][1], *packages)
    return checkout
