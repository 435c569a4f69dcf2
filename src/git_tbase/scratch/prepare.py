"""Making the worktree, or a scratch checkout, ready for a suite to run in."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from git_tbase.core.abort import AbortReason
from git_tbase.core.builds import Build
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.events import Events
from git_tbase.core.model import Snapshot, digest
from git_tbase.core.settings import Suite
from git_tbase.git.repository import Repository
from git_tbase.git.worktrees import worktrees
from git_tbase.scratch import empty_folders, variables
from git_tbase.scratch.builds import Builder
from git_tbase.scratch.claims import IN_PLACE, SCRATCH, claim
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment, SetupStep
from git_tbase.scratch.loans import Loans
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.slots import Slot
from git_tbase.scratch.update import update_checkout
from git_tbase.system import access_times, processes
from git_tbase.system.folders import Folders, private


class Workspace:
    """Prepares one suite's runs. Each `RunContext` holds a slot until its `with` block ends.

    It serves one command: an ignored file that changes after its first run is not copied again.
    """

    def __init__(
        self,
        repo: Repository,
        folders: Folders,
        suite: Suite,
        environments: Collection[Environment],
        log: Path,
        events: Events,
        slot_prefix: str,
        source_stamps: dict[str, str] | None = None,
    ) -> None:
        """`source_stamps` lets the suites of one command look at the ignored files only once."""
        self._repo = repo
        self._folders = folders
        self._suite = suite
        self._environments = environments
        self._log = log
        self._events = events
        self._slot_prefix = slot_prefix
        self._source_stamps = {} if source_stamps is None else source_stamps

    def in_place(self, snapshot: Snapshot) -> AbstractContextManager[RunContext]:
        """Prepare a run in the worktree, whose content is `snapshot`."""
        return self._open(IN_PLACE, lambda slot: self._context(slot, self._repo.root, snapshot))

    def scratch(
        self,
        snapshot: Snapshot,
        read: Callable[[str], bytes],
        loans: Loans,
        builds: Sequence[Build] = (),
        variables: str = "",
    ) -> AbstractContextManager[RunContext]:
        """Prepare a run in a scratch checkout of `snapshot`, with `builds` made.

        `read` gives the content, or a link's target, of each path in `snapshot.dirty`. `variables` is a
        digest of those that a build may depend on.
        """
        return self._open(SCRATCH, partial(self._scratch_context, snapshot, read, loans, builds, variables))

    @contextmanager
    def _open(self, kind: str, prepare: Callable[[Slot], RunContext]) -> Iterator[RunContext]:
        name = Suite.name if self._suite.found.shares_checkout else self._suite.name
        with ExitStack() as stack:
            try:
                slot = stack.enter_context(claim(self._folders, self._repo.root, kind, name, self._events))
                context = prepare(slot)
            except OSError as error:
                cure = "see that the disk has room and the file can be read; `git tbase gc` reclaims space"
                raise MeasureError("workspace", f"cannot prepare the run: {error}", cure) from error
            yield context

    def _scratch_context(
        self,
        snapshot: Snapshot,
        read: Callable[[str], bytes],
        loans: Loans,
        builds: Sequence[Build],
        variables: str,
        slot: Slot,
    ) -> RunContext:
        """Update the slot's checkout, then run the languages' set-up steps, and `setup` or the builds."""
        copied, folders, neighbours = update_checkout(
            self._repo,
            self._folders,
            slot,
            snapshot,
            read,
            self._suite.copy,
            self._environments,
            self._source_stamps,
            loans,
        )
        context = self._context(slot, slot.checkout, snapshot, copied.left_behind)
        env = {name: value for name, value in context.env.items() if name not in loans.without_variables}
        context = replace(context, env=env, loans=loans, neighbours=neighbours)
        for environment in self._environments:
            for step in environment.setup_steps(context, copied.package_folders):
                self._run_step(step, context)
        folder = context.root / self._suite.root
        if self._suite.setup and folder.is_dir():
            self._run_step(SetupStep("`setup`", self._suite.setup, folder), context)
        if builds:
            conditions = digest(
                repr([variables, [self._source_stamps.get(one) for one in copied.sources.values()]])
            )
            builder = Builder(context, slot.cache / "builds", conditions, self._run_step)
            context = replace(context, products=builder.make(builds))
        if builds or self._suite.found.shares_checkout:
            access_times.forget(context.root, [*context.files, *context.products.outputs])
        # Last, or a `setup` such as `test -d data || ./download` would find its work done.
        given = tuple(folders if loans.folders is None else loans.folders)
        empty_folders.make(context.root, (path for path in folders if f"{path}/".startswith(given)))
        return context

    def _context(
        self, slot: Slot, root: Path, snapshot: Snapshot, left_behind: tuple[str, ...] = ()
    ) -> RunContext:
        """Point the variables and every language's environment at the content under `root`."""
        redirect = Redirect(worktrees(self._repo), root)
        import_paths = {name for each in self._environments for name in each.import_path_variables}
        env = redirect.variables(variables.environment(os.environ), import_paths)
        env = self._suite.task.applied(env, str(root))
        env["TBASE_SLOT"] = f"{self._slot_prefix}_{digest(str(slot.folder))[:8]}"
        env["TMPDIR"] = str(slot.tmpdir)
        env |= {name: str(slot.tmpdir) for name in ("TMP", "TEMP") if name in env}
        programs: dict[str, Path] = {}
        for environment in self._environments:
            programs.update(environment.activate(self._suite, slot, redirect, env))
            for warning in environment.warnings(self._suite.runner or ""):
                self._events.warn(warning)
        return RunContext(
            root=root,
            worktree=self._repo.root,
            files=snapshot.files,
            env=env,
            programs=programs,
            temp=Path(tempfile.mkdtemp(dir=slot.temp)),
            cache=private(
                slot.cache
                if self._suite.name == Suite.name or not self._suite.found.shares_checkout
                else private(slot.cache) / digest(self._suite.name)[:12]
            ),
            log=self._log,
            own=tuple(folder.resolve() for folder in (root, slot.folder, slot.tmpdir)),
            left_behind=left_behind,
            suite_root=self._suite.root,
            task=self._suite.task,
        )

    def _run_step(self, step: SetupStep, context: RunContext) -> None:
        status, abort = processes.run(
            context.adapted(step.command),
            cwd=step.cwd,
            env=context.env,
            log=context.log,
            events=self._events,
            timeout=self._suite.timeout,
        )
        if abort and abort.reason is AbortReason.INTERRUPT:
            raise Interrupted
        if abort or status:
            cause = abort.cause if abort else f"exit status {status}"
            message = f"{step.title} failed in the scratch checkout: {cause}"
            raise MeasureError("setup-failed", message, f"its output is in {context.log}")
