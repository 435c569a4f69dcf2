"""What compilers read besides the modules themselves, and a cache that depends on it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_tbase.languages.javascript.watcher import read_lines
from git_tbase.runners.common.run import ActiveRun
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.translator import LIBRARY_VARIABLE, changed_since
from git_tbase.system import disk

_NOTES, _CRAWLED = "compiled", "crawled"


def compiler_inputs(run: ActiveRun) -> set[tuple[str, str]]:
    """Return what `tracer/compiling.cjs` noted, as pairs of a module's path (or nothing) and a dependency."""
    return {(module, word) for module, word in read_lines(run.temp / _NOTES)}


@contextmanager
def checked_cache(run: ActiveRun, name: str) -> Iterator[Path]:
    """Yield a tool's cache folder, emptied if anything has changed that the tool read to fill it.

    What a cache that is kept was made from counts as read in this run too.
    """
    folder, listing = run.context.cache / name, run.context.cache / f"{name}-reads"
    started = run.temp.stat().st_ctime_ns
    known = disk.recall(listing)
    listing.unlink(missing_ok=True)  # If tbase is killed, nobody knows what the cache holds.
    if known and all(_state(run, word, started) == state for word, state in known["states"].items()):
        (run.temp / _NOTES).write_text("".join(f"{json.dumps(pair)}\n" for pair in known["inputs"]))
    else:
        known = None
        disk.remove(folder)
    yield folder
    inputs = sorted(compiler_inputs(run))
    words = {word for _, word in (*inputs, *read_lines(run.temp / _CRAWLED))}
    states = {word: _state(run, word, started) for word in words.union(known["states"] if known else ())}
    if inputs and None not in states.values():
        disk.remember(listing, {"inputs": inputs, "states": states})


def _state(run: ActiveRun, word: str, started: int) -> str | None:
    """Describe what a dependency finds now; None if the run may have seen something else."""
    kind, what = split(word)
    if kind == LIBRARY_VARIABLE:
        return "" if external_state.is_ambient(what) else external_state.of_variable(what, run.context.env)
    if kind == DependencyKind.PART:
        return ""  # The file counts whole.
    path = run.context.root / what
    if kind == DependencyKind.PACKAGE:
        return external_state.of_file(path / "package.json")
    if kind == DependencyKind.EXISTS:
        return str(path.exists())
    if changed_since(path, started):
        return None
    return external_state.of_listing(path) if kind == DependencyKind.FOLDER else external_state.of_file(path)
