"""Finding generated code: ignored files that a build or a generator made from the tracked source."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from posixpath import splitext

from git_tbase.core.debug import suppress_and_log
from git_tbase.system import disk

COMPILED_MODULES = (".so", ".pyd", ".dylib", ".node")
"""How the files end that are built from native source, and that an interpreter loads."""
_NATIVE_SOURCES = frozenset(
    (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".cu")
)
# Code in any language may be generated from these.
GENERATOR_INPUTS = (".proto", ".thrift", ".graphql", ".vue", ".svelte")
_CODE = re.compile(
    r".+\.(py[cdi]?|[cm]?[jt]sx?|go|php|rb|java|kt|cs|rs|[ch](pp)?|cc|so|dylib|node|dll|class|jar|beam|o|a|rlib|wasm)"
)
_SAMPLE = 2000
"""How many entries of a folder tell whether it holds code. Data folders can have millions."""


def is_code(path: str) -> bool:
    """Return whether `path` is a file of source or compiled code, in any language."""
    return _CODE.fullmatch(path) is not None


def holds_code(folder: Path) -> bool:
    """Return whether `folder` has source or compiled code of any language in it."""
    return any(is_code(entry.name) for entry in islice(disk.walk(folder), _SAMPLE))


def is_native(path: str) -> bool:
    """Return whether `path` is source that must be compiled before an interpreter can load it."""
    return splitext(path)[1].lower() in _NATIVE_SOURCES


def code_in(root: Path, ignored: str) -> Iterator[str]:
    """Yield the paths of the code at or under the path `ignored`."""
    if is_code(ignored) and os.path.lexists(root / ignored):
        yield ignored
    for folder, _, names in os.walk(root / ignored):
        yield from (os.path.relpath(f"{folder}/{name}", root) for name in names if is_code(name))


def built_from(
    worktree: Path, ignored: Iterable[str], changed: Iterable[str], suffixes: tuple[str, ...]
) -> list[str]:
    """Return the `changed` files that are no newer than the `ignored` code, and so may be built into it."""
    generated = (
        worktree / file for path in ignored for file in code_in(worktree, path) if file.endswith(suffixes)
    )
    newest = max(map(_modified, generated), default=0)
    return [path for path in changed if 0 < _modified(worktree / path) <= newest]


def _modified(path: Path) -> int:
    """Return when the file was last written, or 0 if it is missing."""
    with suppress_and_log(OSError):
        return path.stat().st_mtime_ns
    return 0


def is_source(path: str, suffixes: tuple[str, ...]) -> bool:
    """Return whether `path` is code with one of `suffixes`, or something that code is built from."""
    return path.endswith((*suffixes, *GENERATOR_INPUTS)) or is_native(path)
