"""Refusing results that rest on the worktree's ignored files, where those may lack the change.

A scratch checkout has only the ignored files that are copied to it, and what `setup` builds. So this concerns
the copies, and a worktree that stands in for a scratch checkout.
"""

import json
import math
import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, MeasureError
from git_tbase.core.model import Snapshot, dependencies_of
from git_tbase.engine.measure import Measurement
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.git import history
from git_tbase.git.large_files import is_large
from git_tbase.runners.registry import all_languages
from git_tbase.scratch.generated import COMPILED_MODULES, code_in, holds_code, is_code, is_native, is_source
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.file_rules import FileRules
from git_tbase.selection.missing_files import is_among
from git_tbase.selection.unread import is_tool_file
from git_tbase.system import disk

_MOST_LENT = 200
"""With more files than this, a folder that no trace tells about is not copied for a trial."""


class Input(NamedTuple):
    """An ignored file, or a wholly ignored folder with a trailing slash, that the tests use."""

    path: str
    files: list[str]
    """Those that the tests use, or all its code where no trace tells."""
    built: float
    """When it was last made, in nanoseconds."""


def is_left_behind(suite: OpenSuite, worktree: Path) -> bool:
    """Return whether the worktree has ignored code that a scratch checkout does not get."""
    return any(is_code(path) or holds_code(worktree / path) for path in suite.tests.left_behind)


def refuse_if_stale(run: Measurement, base: Snapshot) -> None:
    """Raise MeasureError if `run` used ignored files that may lack the change."""
    suite, target = run.suite, run.target
    rules, test_files = FileRules(suite.settings), run.groups.keys()
    changed = sorted(
        path
        for path in suite.changes(base.files, target.snapshot.files)
        if not (path in test_files or rules.is_prose_or_ignored(path) or is_tool_file(path))
    )
    is_settled = run.plan.idle and (suite.settings.setup or any(one.identical for one in run.plan.sources))
    if is_settled or not (target.stands_in or suite.settings.copy or any(map(is_native, changed))):
        return
    used = _Used(run)
    unexplained = [path for path in changed if path in base.files and not used.directly(path)]
    own = list(used.inputs(suite.tests.left_behind)) if target.stands_in else []
    for one in own:
        is_build = one.path.endswith("/") and any(map(is_code, one.files))
        _refuse_if_older(run, one, changed if is_build else _may_go_into_file(run, used, one, unexplained))
    for one in used.inputs(suite.tests.copied):
        _refuse_if_older(run, one, [path for path in changed if _may_go_into_copy(path, one, unexplained)])
    if target.stands_in:
        lacks = f"lacks {', '.join(one.path for one in own[:5])}" if own else "cannot run them"
        target.session.events.warn(
            f"the tests ran in your worktree, since a scratch checkout {lacks}; {scratch_cure(suite, target)}"
        )


def left_behind_in_use(run: Measurement) -> dict[str, list[str]]:
    """Return the files that `run` may have used, by the ignored file or folder that a checkout lacks."""
    used, root = _Used(run), run.target.session.repo.root
    found = {one.path: one.files for one in used.inputs(run.suite.tests.left_behind)}
    for entry in run.suite.tests.left_behind if used.is_blind else ():
        inside = (os.path.relpath(each.path, root) for each in disk.walk(root / entry) if each.is_file())
        files = list(islice(inside, _MOST_LENT)) if entry.endswith("/") else [entry]
        if len(files) < _MOST_LENT and not any(is_large(root / file) for file in files):
            found[entry] = files
    return found


def scratch_cure(suite: OpenSuite, target: Target) -> str:
    """Return how to give a scratch checkout an ignored file, with the line to paste."""
    if suite.settings.setup:
        return "if it is built, have your setup command build it; if it is not, list it under copy"
    folder = target.session.repo.root / suite.settings.root
    known = next(filter(None, (each.build_command(folder) for each in suite.environments)), None)
    line = f"setup = {json.dumps(known or 'YOUR BUILD COMMAND')}"
    return f"if it is built, put in .tbase.toml: {line}; if it is not, list it under copy"


def _may_go_into_file(run: Measurement, used: "_Used", one: Input, changed: list[str]) -> list[str]:
    """Return the `changed` files that a lone ignored file, such as local settings, may be built from.

    If only prose and the code that the tests load name it, no rule of the project builds it by that name.
    """
    if not changed or one.path.endswith("/") or used.is_blind:
        return changed
    name, rules = basename(one.path), FileRules(run.suite.settings)
    naming = history.files_with(run.target.session.repo, run.target.snapshot.commit, name.partition(".")[0])
    others = (path for path in (*naming, *run.target.snapshot.dirty) if not rules.is_prose_or_ignored(path))
    if any(not used.directly(path) and (path in naming or is_code(path)) for path in others):
        return changed
    return [path for path in changed if is_source(path, ()) or basename(path).partition(".")[0] in name]


def _may_go_into_copy(path: str, copy: Input, unexplained: Collection[str]) -> bool:
    """A copy is said not to be built. It is doubted all the same where the change looks like its source."""
    if is_native(path) and any(file.endswith(COMPILED_MODULES) for file in copy.files):
        return True
    if not is_source(path, tuple(end for language in all_languages() for end in language.source_suffixes)):
        return False
    stem = basename(path).partition(".")[0]
    has_namesake = any(basename(file).startswith(stem) for file in filter(is_code, copy.files))
    if copy.path.endswith("/"):
        return any(map(is_code, copy.files)) and (has_namesake or path in unexplained)
    return has_namesake and path in unexplained


def _refuse_if_older(run: Measurement, used: Input, sources: Iterable[str]) -> None:
    newer = next((path for path in sources if _changed_at(run, path) > used.built), None)
    if newer is None:
        return
    if run.report.abort and run.report.abort.reason is AbortReason.INTERRUPT:
        raise Interrupted  # With nothing stored, or the next run would resume from it.
    raise MeasureError(
        "stale-build",
        f"could not measure: the tests use the ignored {used.path}, which may be built from {newer}"
        " and is older than your change to that",
        f"build it anew, or: {scratch_cure(run.suite, run.target)}",
    )


def _changed_at(run: Measurement, path: str) -> float:
    """Return when the worktree got the head's version of `path`, by a time that no program can set back."""
    session = run.target.session
    if session.worktree.files.get(path) != run.target.snapshot.files.get(path):
        return math.inf
    file = session.repo.root / path
    return next(os.lstat(each).st_ctime_ns for each in (file, *file.parents) if os.path.lexists(each))


class _Used:
    """What the tests of a run use, going by their traces. With no trace, they may use any code."""

    def __init__(self, run: Measurement) -> None:
        groups = [*run.groups.values(), *(() if run.request.trace else run.plan.known.values())]
        dependencies = list(map(split, dependencies_of(groups, run.shared)))
        kinds = (DependencyKind.MODULE, DependencyKind.FILE, DependencyKind.CODE)
        self._paths = {what for kind, what in dependencies if kind in kinds}
        self._packages = {what for kind, what in dependencies if kind == DependencyKind.PACKAGE}
        found = (what.partition(":") for kind, what in dependencies if kind == DependencyKind.IGNORED)
        self._ignored = {path for content, _, path in found if content != external_state.ABSENT}
        self.is_blind = not dependencies or any(kind == DependencyKind.OPAQUE for kind, _ in dependencies)
        # A copy may have been built again where the tests ran.
        ran = None if run.plan.idle else next(reversed(run.suite.tests.history), None)
        self._root = ran.root if ran else run.target.session.repo.root

    def directly(self, path: str) -> bool:
        return path in self._paths or (is_code(path) and (dirname(path) or ".") in self._packages)

    def inputs(self, ignored: Iterable[str]) -> Iterator[Input]:
        """Yield those of the `ignored` files and folders that the tests use."""
        for entry in ignored:
            seen = {path for path in self._ignored if is_among(path, (entry,))}
            seen = {
                path for path in seen.union(filter(self.directly, [entry])) if (self._root / path).is_file()
            }
            if seen:
                yield Input(entry, sorted(seen), min(map(self._written, seen)))
            elif self.is_blind or self._packages:
                code = [path for path in code_in(self._root, entry) if self.is_blind or self.directly(path)]
                if code:
                    # The suite's own command may have built it, and left the unchanged files alone.
                    yield Input(entry, code, max(map(self._written, code)))

    def _written(self, path: str) -> int:
        return os.lstat(self._root / path).st_mtime_ns
