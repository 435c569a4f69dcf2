"""Rust's part in preparing a run: the lock file, which Cargo writes whenever it is missing or out of date."""

from functools import cached_property
from pathlib import Path

from git_tbase.scratch.environment import Environment
from git_tbase.system.questions import answer


class CargoEnvironment(Environment):
    """The Cargo project in a suite's folder, if there is one."""

    needed_files = (r"Cargo\.lock",)

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Beside these, tests may load what was built there.
        hosts = ("pyproject.toml", "setup.py", "package.json", "pom.xml")
        if (folder / "Cargo.toml").exists() and not any((folder / name).exists() for name in hosts):
            self.caches = ("target/",)

    def would_write_in_place(self, runner: str) -> bool:
        return runner == "cargo" and not self._is_lock_current

    @cached_property
    def _is_lock_current(self) -> bool:
        return answer(["cargo", "update", "--workspace", "--locked", "--offline"], self._folder) is not None
