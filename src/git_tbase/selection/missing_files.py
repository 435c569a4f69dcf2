"""Finding, in a trace, the ignored files that a test looked for and a scratch checkout lacks."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from posixpath import dirname

from git_tbase.core.model import WITHHELD
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.generated import is_code
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.external_state import ABSENT, CHANGING
from git_tbase.system import disk


def looked_for(dependencies: Collection[str], context: RunContext) -> list[str]:
    """Return the paths among `dependencies` that exist in the worktree but not under `context.root`."""
    candidates = {
        path for dependency in dependencies for path in _candidates(dependency, context.left_behind)
    }
    listed = set(DependencyKind.FOLDER.among(dependencies))

    def is_lacking(path: str) -> bool:
        # An ignored folder is there, but without its files.
        if path in listed and os.path.isdir(context.root / path):
            return disk.is_hollow(context.root / path) and not disk.is_hollow(context.worktree / path)
        return os.path.exists(context.worktree / path) and not os.path.exists(context.root / path)

    return sorted(filter(is_lacking, candidates))


def may_use(dependencies: Iterable[str], left_behind: tuple[str, ...]) -> bool:
    """Return whether a test with these dependencies may use one of these ignored files, or look for it."""
    opaque = DependencyKind.OPAQUE.of("")
    return bool(left_behind) and any(
        one.startswith(opaque) or any(_candidates(one, left_behind)) for one in dependencies
    )


def is_unchanged_in_scratch(
    dependency: str, left_behind: tuple[str, ...], is_built: Callable[[str], bool]
) -> bool:
    """Return whether a scratch checkout still shows a test what it recorded, though the worktree does not.

    `is_built` says whether `setup` decides what is at a path.
    """
    kind, recorded, path = dependency.split(":", 2)
    if recorded in (WITHHELD, CHANGING) or kind not in (DependencyKind.IGNORED, DependencyKind.LISTING):
        return False
    if kind == DependencyKind.LISTING:
        beside = (dirname(left.rstrip("/")) for left in left_behind)
        return is_among(path, left_behind) or path in beside or (recorded != ABSENT and is_built(path))
    return is_among(path, left_behind) if recorded == ABSENT else is_built(path)


def _candidates(dependency: str, left_behind: tuple[str, ...]) -> Iterator[str]:
    """Yield the ignored paths that would have answered a read, a listing or an import."""
    kind, what = split(dependency)
    if kind in (DependencyKind.FILE, DependencyKind.EXISTS, DependencyKind.MODULE):
        if is_among(what, left_behind):
            yield what
    elif kind == DependencyKind.PACKAGE:
        yield from (path for path in left_behind if (dirname(path) or ".") == what and is_code(path))
    elif kind == DependencyKind.FOLDER and what:
        if is_among(what, left_behind):
            yield what
        for path in left_behind:
            if dirname(path.rstrip("/")) == what and "__pycache__" not in path:
                yield path
    elif kind == DependencyKind.IMPORT:
        ending = "/" + what.replace(".", "/")
        for path in left_behind:
            module = _module_at(path)
            if module and f"/{module}".endswith(ending):
                yield path


def is_among(path: str, left_behind: tuple[str, ...]) -> bool:
    """Return whether `path` is one of these ignored files, or lies in one of these folders."""
    return any(path == left or (left.endswith("/") and f"{path}/".startswith(left)) for left in left_behind)


def _module_at(path: str) -> str | None:
    """Return the path without its suffixes, if it can be a module or a package."""
    if not path.endswith(("/", ".py", ".so")):
        return None
    folder, slash, name = path.rstrip("/").rpartition("/")
    return folder + slash + name.partition(".")[0]
