"""Making the worktree, or a scratch checkout, ready for a suite to run in."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from git_tbase.core.abort import Stop
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.events import Events
from git_tbase.core.model import Snapshot, digest
from git_tbase.core.settings import Command, Suite
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.languages.python.environment import bytecode, overlay
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.environment.own_install import refuse_copy
from git_tbase.scratch.context import Site
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.slots import Place, claim
from git_tbase.scratch.slots import reclaim as reclaim
from git_tbase.scratch.update import update_checkout
from git_tbase.scratch.variables import environment, is_environment, is_venv
from git_tbase.system import processes
from git_tbase.system.folders import Folders, private


class Sites:
    def __init__(
        self,
        repo: Repository,
        folders: Folders,
        suite: Suite,
        python: PythonEnvironment | None,
        log: Path,
        events: Events,
        slot: str,
    ) -> None:
        self._repo = repo
        self._folders = folders
        self._suite = suite
        self._python = python
        self._log = log
        self._events = events
        self._slot = slot

    def in_place(self, snapshot: Snapshot) -> AbstractContextManager[Site]:
        return self._open("inplace", lambda place: self._site(place, self._repo.root, snapshot))

    def scratch(self, snapshot: Snapshot, read: Callable[[str], bytes]) -> AbstractContextManager[Site]:
        """`read` gives the content, or a link's target, of each path in `snapshot.dirty`."""
        return self._open("scratch", partial(self._scratch_site, snapshot, read))

    @contextmanager
    def _open(self, kind: str, prepare: Callable[[Place], Site]) -> Iterator[Site]:
        with ExitStack() as stack:
            try:
                site = prepare(stack.enter_context(claim(self._folders, self._repo.root, kind, self._events)))
            except OSError as error:
                cure = "see that the disk has room and the file can be read; `git tbase gc` reclaims space"
                raise MeasureError("workspace", f"cannot prepare the run: {error}", cure) from error
            yield site

    def _scratch_site(self, snapshot: Snapshot, read: Callable[[str], bytes], place: Place) -> Site:
        lent = update_checkout(self._repo, place, snapshot, read, self._suite.copy, self._venv_link(place))
        site = self._site(place, place.checkout, snapshot, lent.left_behind)
        for store in lent.stores:
            self._renew_autoloader(site, place.checkout / store)
        if self._suite.setup and (site.root / self._suite.root).is_dir():
            self._prepare(site, "`setup`", self._suite.setup, site.root / self._suite.root)
        return site

    def _venv_link(self, place: Place) -> dict[str, Path]:
        """Commands may name `.venv/bin/...`. That must be the overlay: `uv run` would change the real one."""
        prefix = self._python and self._python.prefix
        if prefix and is_environment(prefix) and self._repo.root in prefix.parents:
            return {prefix.relative_to(self._repo.root).as_posix(): place.overlay}
        return {}

    def _site(self, place: Place, root: Path, snapshot: Snapshot, left_behind: tuple[str, ...] = ()) -> Site:
        redirect = Redirect(worktrees(self._repo), root)
        env = redirect.variables(environment(os.environ))
        env["TBASE_SLOT"] = f"{self._slot}_{digest(str(place.folder))[:8]}"
        env["PYTHONPYCACHEPREFIX"] = str(bytecode.prefix(self._folders))
        with suppress(OSError):  # Python runs without.
            private(bytecode.prefix(self._folders))
        for sources in (root, place.overlay, *map(Path, self._python.import_dirs if self._python else ())):
            bytecode.drop_stale(self._folders, sources)
        python = self._activate(self._python, place, redirect, env) if self._python else None
        return Site(
            root=root,
            worktree=self._repo.root,
            files=snapshot.files,
            python=python,
            env=env,
            temp=Path(tempfile.mkdtemp(dir=place.temp)),
            cache=private(place.folder / "cache" / digest(self._suite.name)[:12]),
            log=self._log,
            left_behind=left_behind,
        )

    def _activate(
        self, python: PythonEnvironment, place: Place, redirect: Redirect, env: dict[str, str]
    ) -> Path:
        """Points `env` at the interpreter that imports the code under test, and gives that interpreter."""
        refuse_copy(python, self._suite, redirect.root, env)
        if is_environment(python.prefix):
            _put_first(python.prefix, env)
        # Always in a scratch checkout, where a `pip install -e .` must not reach the user's environment.
        if redirect.root == self._repo.root and not overlay.is_needed(python, redirect):
            return python.executable
        cover = overlay.Overlay(python, redirect, place.overlay)
        cover.update()
        _put_first(place.overlay, env)
        env |= {"UV_PROJECT_ENVIRONMENT": str(place.overlay), "UV_NO_SYNC": "1"}
        return cover.executable

    def _renew_autoloader(self, site: Site, store: Path) -> None:
        """Composer's lists the worktree's classes and files, of which the base may lack some or have more."""
        manifest = store.with_name("composer.json")
        if store.name == "vendor" and manifest.is_file() and shutil.which("composer", path=site.env["PATH"]):
            command = ("composer", "dump-autoload", "--no-interaction", "--no-scripts")
            self._prepare(site, "`composer dump-autoload`", command, store.parent)

    def _prepare(self, site: Site, name: str, command: Command, cwd: Path) -> None:
        status, cut = processes.run(
            command, cwd=cwd, env=site.env, log=site.log, events=self._events, timeout=self._suite.timeout
        )
        if cut and cut.stop is Stop.INTERRUPT:
            raise Interrupted
        if cut or status:
            cause = f"{name} failed in the scratch checkout: {cut.cause if cut else f'exit status {status}'}"
            raise MeasureError("setup-failed", cause, f"its output is in {site.log}")


def _put_first(prefix: Path, env: dict[str, str]) -> None:
    scripts = str(prefix / "bin")
    env["PATH"] = os.pathsep.join(dict.fromkeys([scripts, *env["PATH"].split(os.pathsep)]))
    if is_venv(prefix):
        env["VIRTUAL_ENV"] = str(prefix)
