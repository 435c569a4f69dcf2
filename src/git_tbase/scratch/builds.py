"""Finding the worktree's ignored builds that are older than a source which they are made from."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.paths import is_under, parents_of
from git_tbase.scratch.generated import (
    COMPILED_MODULES,
    GENERATOR_INPUTS,
    code_in,
    holds_code,
    is_native,
    is_source,
)

_PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py", "composer.json", "go.mod")
_SOURCE_FOLDERS = ("src", "source")
# Tests, and what else lies beside a project's code without going into its build.
_NOT_BUILT = re.compile(
    r"(.*/)?(tests?|__tests__|__mocks__|spec|e2e|testdata|fixtures|docs?|examples?|bench\w*)/.*"
    r"|(.*/)?(test_[^/]+|conftest\.py|setup\.py|[^/]+(_test|[._-]test|\.spec|\.stories|\.config)\.\w+)"
)
_INCREMENTAL_STATE = ".tsbuildinfo"
"""Is written by a build that leaves its unchanged outputs alone."""


class StaleBuild(NamedTuple):
    """An ignored file or folder that was built before its source last changed."""

    path: str
    """A folder's ends with a slash."""
    source: str
    project: str
    """The folder of the package that it belongs to."""
    outputs: tuple[str, ...]
    """Its files, and those of other builds, that a rebuild from `source` may write."""
    built: int
    """When the newest of those was written, in nanoseconds."""

    def is_in(self, root: Path) -> bool:
        """Return whether `root` has this build, and no newer one in its place."""
        return os.path.lexists(root / self.path) and 0 < last_written(root, self.outputs) <= self.built


def sources_among(paths: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    """Return the paths that a build of code with these `suffixes` could be made from."""
    return [path for path in inputs_among(paths) if is_source(path, suffixes)]


def inputs_among(paths: Iterable[str]) -> list[str]:
    """Return the paths that some generator could read: all but the tests and what lies beside them."""
    return sorted(path for path in paths if not _NOT_BUILT.fullmatch(path))


def find_older(
    worktree: Path,
    ignored: Iterable[str],
    edited: Mapping[str, float],
    files: Collection[str],
    folders: Collection[str],
    suffixes: tuple[str, ...],
) -> list[StaleBuild]:
    """Return the builds that are older than the last edit, though nothing shows that they are made from it.

    The arguments are those of `find_stale`.
    """
    if not edited:
        return []
    source = max(edited, key=edited.__getitem__)
    builds = (
        StaleBuild(
            build, source, _project_of(build.removesuffix("/"), files), own, last_written(worktree, own)
        )
        for build, own in _outputs_by_build(worktree, ignored, folders, suffixes).items()
    )
    return [build for build in builds if build.built < edited[source]]


def find_stale(
    worktree: Path,
    ignored: Iterable[str],
    edited: Mapping[str, float],
    files: Collection[str],
    folders: Collection[str],
    suffixes: tuple[str, ...],
) -> list[StaleBuild]:
    """Return the builds among `ignored` that are older than one of their sources.

    `edited` has each source with the time of its last change. `files` and `folders` are the worktree's.
    """
    if not edited:
        return []
    builds = _outputs_by_build(worktree, ignored, folders, (*suffixes, *COMPILED_MODULES, _INCREMENTAL_STATE))
    projects = {build: _project_of(build.removesuffix("/"), files) for build in builds}
    stale: dict[str, StaleBuild] = {}
    times: dict[tuple[str, ...], int] = {}
    for source, changed in edited.items():
        near = {build: outputs for build, outputs in builds.items() if is_under(source, projects[build])}
        own_project = _project_of(source, files)
        bundles = [build for build in near if _may_bundle(build, projects[build], source, own_project)]
        for build, outputs in _made_from(source, near, bundles).items():
            if outputs not in times:
                times[outputs] = last_written(worktree, outputs)
            if build not in stale and times[outputs] < changed:
                stale[build] = StaleBuild(build, source, projects[build], outputs, times[outputs])
    return list(stale.values())


def may_hold(output: str, source: str) -> bool:
    """Return whether a built file may hold `source`: it is named after it, or may be a bundle."""

    def is_in_sources(path: str) -> bool:
        return not set(path.split("/")).isdisjoint(_SOURCE_FOLDERS)

    return stem(output) == stem(source) or (is_in_sources(source) and not is_in_sources(output))


def last_written(root: Path, paths: Iterable[str]) -> int:
    """Return the newest modification time of these files, in nanoseconds; 0 if none exists."""
    newest = 0
    for path in paths:
        with suppress_and_log(OSError):
            newest = max(newest, os.stat(f"{root}/{path}").st_mtime_ns)
    return newest


def stem(path: str) -> str:
    """Return a file's name without any of its suffixes."""
    return basename(path).partition(".")[0]


def _outputs_by_build(
    worktree: Path, ignored: Iterable[str], folders: Collection[str], suffixes: tuple[str, ...]
) -> dict[str, tuple[str, ...]]:
    """Group the ignored code. A build is a wholly untracked folder, or a file beside tracked ones."""
    builds: dict[str, list[str]] = {}
    for entry in ignored:
        if entry.endswith(suffixes) or (entry.endswith("/") and holds_code(worktree / entry)):
            untracked = [f"{folder}/" for folder in parents_of(entry) if folder not in folders]
            found = (str(file.relative_to(worktree)) for file in code_in(worktree, entry, suffixes))
            builds.setdefault(untracked[-1] if untracked else entry, []).extend(found)
    return {build: tuple(outputs) for build, outputs in builds.items() if outputs}


def _project_of(path: str, files: Collection[str]) -> str:
    """Return the nearest folder above `path` that is the top of a package; else the repository's."""
    tops = (top for top in parents_of(path) if any(f"{top}/{name}" in files for name in _PROJECT_FILES))
    return next(tops, "")


def _may_bundle(build: str, project: str, source: str, own_project: str) -> bool:
    """Return whether a build may hold `source` under another name, as a bundler's output does."""
    top = source.removeprefix(f"{project}/").partition("/")[0]
    return build.endswith("/") and project == own_project and top in _SOURCE_FOLDERS


def _made_from(
    source: str, builds: Mapping[str, tuple[str, ...]], bundles: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """Return the builds that are made from `source`, each with the files whose time tells its age."""
    name = stem(source)
    if is_native(source):
        modules = [path for outputs in builds.values() for path in outputs if path.endswith(COMPILED_MODULES)]
        # Where no module is named after the source, any one of them may be its own.
        own = tuple([path for path in modules if stem(path).lstrip("_") == name.lstrip("_")] or modules)
        return {build: own for build, outputs in builds.items() if not set(own).isdisjoint(outputs)}

    is_generator_input = source.endswith(GENERATOR_INPUTS)
    is_named_after = re.compile(
        rf"{re.escape(name)}([_-]\w+)?" if is_generator_input else re.escape(name)
    ).fullmatch

    def is_made(build: str) -> bool:
        if build.endswith("/") or is_generator_input:
            return build in bundles or any(is_named_after(stem(path)) for path in builds[build])
        # Compiled in place, as `cart.js` from `cart.ts`. Not `cart.local.js`, which is somebody's own.
        is_compiled = build.endswith(COMPILED_MODULES) or basename(build).count(".") == 1
        return is_compiled and (dirname(build), stem(build)) == (dirname(source), name)

    return {build: builds[build] for build in filter(is_made, builds)}
