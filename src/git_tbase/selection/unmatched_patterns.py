"""Finding the patterns in a suite's settings that match nothing, and so have no effect."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from posixpath import join

from git_tbase.core.globs import matcher
from git_tbase.core.paths import names_in
from git_tbase.core.settings import Suite

WILDCARD = re.compile(r"\[[^]]*\]|[*?]")
# The search for a file to `copy` gives up, and assumes one, after this many names.
MAX_NAMES_ON_DISK = 2000


def matches_a_file(pattern: str, files: Collection[str]) -> bool:
    return pattern.removeprefix("/") in files or any(map(matcher((pattern,)), files))


def unmatched(suite: Suite, files: Collection[str], worktree: Path) -> list[str]:
    """List the patterns under `always`, `watch`, `copy` and `ignore` that have no effect, with their keys."""
    watched_tests = [pattern for patterns in suite.watch.values() for pattern in patterns]
    dead = {
        "always": [pattern for pattern in _positive(suite.always) if _names_no_test(pattern, suite, files)],
        "watch": [
            *(pattern for pattern in suite.watch if not matches_a_file(pattern, files)),
            *(pattern for pattern in _positive(watched_tests) if _names_no_test(pattern, suite, files)),
        ],
        "copy": [pattern for pattern in _positive(suite.copy) if not _may_be_on_disk(pattern, worktree)],
        "ignore": [pattern for pattern in _positive(suite.ignore) if _is_mistyped(pattern, suite, files)],
    }
    return [f"{', '.join(dict.fromkeys(patterns))} under {key}" for key, patterns in dead.items() if patterns]


def _positive(patterns: Collection[str]) -> Iterator[str]:
    return (pattern for pattern in patterns if not pattern.startswith("!"))


def _names_no_test(pattern: str, suite: Suite, files: Collection[str]) -> bool:
    """Whether a pattern for tests, which is tried on their files and on their ids, can match neither."""
    if suite.runner == "junit":  # Its ids need not hold a path.
        return False
    path = pattern.partition("::")[0]
    may_match_a_name = "*" in path and not re.search(r"[./]", path)
    return not (may_match_a_name or matches_a_file(path, files))


def _is_mistyped(pattern: str, suite: Suite, files: Collection[str]) -> bool:
    """Whether an `ignore` pattern matches nothing, though one much like it would.

    Matching nothing is no fault in itself: the pattern may be for files that come and go.
    """
    if matches_a_file(pattern, files):
        return False
    if suite.root and matches_a_file(f"{suite.root}/{pattern.removeprefix('/')}", files):
        return True
    fixed = WILDCARD.split(pattern)[0].strip("/")
    if not fixed:
        return False
    from difflib import get_close_matches

    # The first name in the pattern that does not exist is compared with those that do, in its folder.
    folder = ""
    for name in fixed.split("/"):
        names = names_in(folder, files)
        if name not in names:
            return bool(get_close_matches(name.lower(), {one.lower() for one in names}, n=1, cutoff=0.85))
        folder = join(folder, name)
    return False


def _may_be_on_disk(pattern: str, worktree: Path) -> bool:
    """Whether the worktree has something that matches, ignored or not, or is too large to tell quickly."""
    fixed = WILDCARD.split(pattern)[0].removeprefix("/")
    if not WILDCARD.search(pattern) and os.path.lexists(worktree / fixed):
        return True
    is_anchored = "/" in pattern.rstrip("/")
    start = fixed.rpartition("/")[0] if is_anchored else ""
    matches, seen = matcher((pattern,)), 0
    for folder, subfolders, names in os.walk(worktree / start):
        if ".git" in subfolders:
            subfolders.remove(".git")
        prefix = f"{os.path.relpath(folder, worktree)}/".removeprefix("./")
        entries = [*names, *(f"{name}/" for name in subfolders)]
        seen += len(entries)
        if seen > MAX_NAMES_ON_DISK or any(matches(prefix + entry) for entry in entries):
            return True
    return False
