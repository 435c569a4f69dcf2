"""A ready clone of a real project, which a benchmark borrows and puts back as it was."""

import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from harness import Shell


class Commit(NamedTuple):
    id: str
    parent: str
    subject: str


def refuse(cause: str, cure: str) -> NoReturn:
    """Exit with a set-up error."""
    print(f"{cause}\n  {cure}", file=sys.stderr)
    raise SystemExit(2)


def run_to_the_end(main: Callable[[], int]) -> NoReturn:
    """Exit with the status of `main`. A signal to stop unwinds it, so that the clone is put back."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)


class Clone:
    """The project's checkout. git runs in it with the user's settings, such as filters, but no hooks."""

    def __init__(self, root: Path, top: Path) -> None:
        if not root.is_dir():
            refuse(f"{root} is not a folder", "give the path of a clone")
        self.root, self.shell = root, Shell(root, top / "unused")
        if self.shell.run("git", "rev-parse", "--show-toplevel").stdout.strip() != str(root):
            refuse(f"{root} is not the top of a git checkout", "give the path of a clone")
        if self.shell.run("git", "rev-parse", "--verify", "HEAD").status:
            refuse(f"{root} has no commits", "give the path of a clone with some history")
        if changes := self.git("status", "--porcelain", "--untracked-files=normal").splitlines():
            refuse(
                f"{root} has uncommitted changes, such as {changes[0][3:]}",
                "commit or stash them (git stash --include-untracked), or use a fresh clone",
            )

    def git(self, *args: str) -> str:
        return self.shell.git("-c", f"core.hooksPath={os.devnull}", *args).stdout.rstrip("\n")

    def check_environment(self, python: Path, *packages: str) -> None:
        """Refuse an interpreter that lacks one of `packages`, or that tbase would not choose."""
        if not python.is_file() or not os.access(python, os.X_OK):
            refuse(f"{python} is not an interpreter", "give --python the environment's bin/python")
        for package in packages:
            module = package.removeprefix("pytest-")
            if self.shell.run(python, "-B", "-c", f"import {module}").status:
                refuse(
                    f"{python} cannot import {module}", f"install it with: {python} -m pip install {package}"
                )
        own = self.root / ".venv"
        if own.exists() and own.resolve() != python.parent.parent.resolve():
            refuse(
                f"tbase would run the tests in {own}, not with {python}",
                f"move that folder away, or pass: --python {own}/bin/python",
            )

    def recent_commits(self, count: int) -> list[Commit]:
        """Return the last first-parent commits by people that change a Python file, oldest first."""
        commits: list[Commit] = []
        log = self.git("log", "--first-parent", "--format=%H%x00%P%x00%an %ae%x00%s", "HEAD", "--", "*.py")
        for line in filter(None, log.split("\n")):
            id, parents, author, subject = line.split("\0")
            if parents and "[bot]" not in author:
                commits.append(Commit(id, parents.split()[0], subject))
        return commits[:count][::-1]

    def check_out(self, commit: str) -> None:
        """Detach HEAD at `commit`, dropping what the tests wrote to tracked files."""
        self.git("reset", "-q", "--hard")
        if self.git("rev-parse", "HEAD") != commit:
            # Bytecode is checked against its source's size and whole seconds of modification time.
            time.sleep(1 - time.time() % 1 + 0.02)
            self.git("checkout", "-q", "--no-overwrite-ignore", "--detach", commit)

    def untracked_files(self) -> set[str]:
        """Return the files that git does not track, ignored ones too."""
        return set(filter(None, self.git("ls-files", "-z", "--others").split("\0")))

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Put HEAD and the files back afterwards, however the block ends."""
        branch, commit = self.git("branch", "--show-current"), self.git("rev-parse", "HEAD")
        before = self.untracked_files()
        try:
            yield
        finally:
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            self.git("checkout", "-q", "--force", branch or commit, "--")
            for name in self.untracked_files() - before:
                self.delete(self.root / name)
            signal.signal(signal.SIGINT, handler)

    @staticmethod
    def delete(path: Path) -> None:
        """Delete a file or a nested repository, and the folders that this leaves empty."""
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
        with suppress(OSError):
            os.removedirs(path.parent)
