"""Ignored code in the worktree: what a build or a generator made from the tracked source."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
# A command under `junit` builds for itself.
_CODE = {
    "pytest": (".py",),
    "jest": _JAVASCRIPT,
    "vitest": _JAVASCRIPT,
    "node": _JAVASCRIPT,
    "go": (".go",),
    "phpunit": (".php",),
}
_SCHEMAS = (".proto", ".thrift", ".graphql", ".vue", ".svelte")


def code_in(worktree: Path, entry: str, runner: str) -> Iterator[Path]:
    """The files in the runner's language that an ignored file or folder comes to."""
    suffixes = _CODE.get(runner, ())
    if entry.endswith(suffixes):
        yield worktree / entry
    for folder, _, names in os.walk(worktree / entry) if suffixes else ():
        yield from (Path(folder, name) for name in names if name.endswith(suffixes))


def built_from(worktree: Path, entries: Iterable[str], changed: Iterable[str], runner: str) -> list[str]:
    """The `changed` sources that code among `entries` may have been made from, since it is no older."""
    newest = max((_time(path) for entry in entries for path in code_in(worktree, entry, runner)), default=0)
    sources = (path for path in changed if path.endswith((*_CODE.get(runner, ()), *_SCHEMAS)))
    return [path for path in sources if 0 < _time(worktree / path) <= newest]


def _time(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0
