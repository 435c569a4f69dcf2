"""Making the worktree, or a scratch checkout, ready for a suite to run in."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.events import Events
from git_tbase.core.model import Snapshot, digest
from git_tbase.core.settings import Command, Suite
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.languages.python.environment import bytecode, overlay
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.environment.own_install import refuse_copy
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.slots import Slot, claim
from git_tbase.scratch.slots import reclaim as reclaim
from git_tbase.scratch.update import update_checkout
from git_tbase.scratch.variables import environment, is_environment, is_venv
from git_tbase.system import processes
from git_tbase.system.folders import Folders, private


class Workspace:
    def __init__(
        self,
        repo: Repository,
        folders: Folders,
        suite: Suite,
        python: PythonEnvironment | None,
        log: Path,
        events: Events,
        slot_prefix: str,
    ) -> None:
        self._repo = repo
        self._folders = folders
        self._suite = suite
        self._python = python
        self._log = log
        self._events = events
        self._slot_prefix = slot_prefix

    def in_place(self, snapshot: Snapshot) -> AbstractContextManager[RunContext]:
        return self._open("inplace", lambda slot: self._context(slot, self._repo.root, snapshot))

    def scratch(self, snapshot: Snapshot, read: Callable[[str], bytes]) -> AbstractContextManager[RunContext]:
        """`read` gives the content, or a link's target, of each path in `snapshot.dirty`."""
        return self._open("scratch", partial(self._scratch_context, snapshot, read))

    @contextmanager
    def _open(self, kind: str, prepare: Callable[[Slot], RunContext]) -> Iterator[RunContext]:
        with ExitStack() as stack:
            try:
                context = prepare(
                    stack.enter_context(claim(self._folders, self._repo.root, kind, self._events))
                )
            except OSError as error:
                cure = "see that the disk has room and the file can be read; `git tbase gc` reclaims space"
                raise MeasureError("workspace", f"cannot prepare the run: {error}", cure) from error
            yield context

    def _scratch_context(self, snapshot: Snapshot, read: Callable[[str], bytes], slot: Slot) -> RunContext:
        copied = update_checkout(self._repo, slot, snapshot, read, self._suite.copy, self._venv_link(slot))
        context = self._context(slot, slot.checkout, snapshot, copied.left_behind)
        for store in copied.stores:
            self._renew_autoloader(context, slot.checkout / store)
        if self._suite.setup and (context.root / self._suite.root).is_dir():
            self._prepare(context, "`setup`", self._suite.setup, context.root / self._suite.root)
        return context

    def _venv_link(self, slot: Slot) -> dict[str, Path]:
        """Commands may name `.venv/bin/...`. That must be the overlay: `uv run` would change the real one."""
        prefix = self._python and self._python.prefix
        if prefix and is_environment(prefix) and self._repo.root in prefix.parents:
            return {prefix.relative_to(self._repo.root).as_posix(): slot.overlay}
        return {}

    def _context(
        self, slot: Slot, root: Path, snapshot: Snapshot, left_behind: tuple[str, ...] = ()
    ) -> RunContext:
        redirect = Redirect(worktrees(self._repo), root)
        env = redirect.variables(environment(os.environ))
        env["TBASE_SLOT"] = f"{self._slot_prefix}_{digest(str(slot.folder))[:8]}"
        env["PYTHONPYCACHEPREFIX"] = str(bytecode.prefix(self._folders))
        with suppress(OSError):  # Python runs without.
            private(bytecode.prefix(self._folders))
        for sources in (root, slot.overlay, *map(Path, self._python.import_dirs if self._python else ())):
            bytecode.drop_stale(self._folders, sources)
        python = self._activate(self._python, slot, redirect, env) if self._python else None
        return RunContext(
            root=root,
            worktree=self._repo.root,
            files=snapshot.files,
            python=python,
            env=env,
            temp=Path(tempfile.mkdtemp(dir=slot.temp)),
            cache=private(slot.folder / "cache" / digest(self._suite.name)[:12]),
            log=self._log,
            left_behind=left_behind,
        )

    def _activate(
        self, python: PythonEnvironment, slot: Slot, redirect: Redirect, env: dict[str, str]
    ) -> Path:
        """Points `env` at the interpreter that imports the code under test, and gives that interpreter."""
        refuse_copy(python, self._suite, redirect.root, env)
        if is_environment(python.prefix):
            _put_first(python.prefix, env)
        # Always in a scratch checkout, where a `pip install -e .` must not reach the user's environment.
        if redirect.root == self._repo.root and not overlay.is_needed(python, redirect):
            return python.executable
        cover = overlay.Overlay(python, redirect, slot.overlay)
        cover.update()
        _put_first(slot.overlay, env)
        env |= {"UV_PROJECT_ENVIRONMENT": str(slot.overlay), "UV_NO_SYNC": "1"}
        return cover.executable

    def _renew_autoloader(self, context: RunContext, store: Path) -> None:
        """Composer's lists the worktree's classes and files, of which the base may lack some or have more."""
        manifest = store.with_name("composer.json")
        if (
            store.name == "vendor"
            and manifest.is_file()
            and shutil.which("composer", path=context.env["PATH"])
        ):
            command = ("composer", "dump-autoload", "--no-interaction", "--no-scripts")
            self._prepare(context, "`composer dump-autoload`", command, store.parent)

    def _prepare(self, context: RunContext, name: str, command: Command, cwd: Path) -> None:
        status, abort = processes.run(
            command,
            cwd=cwd,
            env=context.env,
            log=context.log,
            events=self._events,
            timeout=self._suite.timeout,
        )
        if abort and abort.reason is AbortReason.INTERRUPT:
            raise Interrupted
        if abort or status:
            cause = (
                f"{name} failed in the scratch checkout: {abort.cause if abort else f'exit status {status}'}"
            )
            raise MeasureError("setup-failed", cause, f"its output is in {context.log}")


def _put_first(prefix: Path, env: dict[str, str]) -> None:
    scripts = str(prefix / "bin")
    env["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *env["PATH"].split(os.pathsep)]))
    if is_venv(prefix):
        env["VIRTUAL_ENV"] = str(prefix)
