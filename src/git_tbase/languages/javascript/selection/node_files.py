"""Telling whether `node --test` would run a file. It runs any file that it is given, test or not."""

import re
import shlex
from collections.abc import Sequence

_BY_DEFAULT = re.compile(r"(?:.*/)?(?:test/.*|test|test-[^/]+|[^/]+[._-]test)\.[cm]?(js|ts)")
_MAGIC = re.compile(r"[][*?{}()!$`~]")
_PLAIN_GLOB = re.compile(r"[^][?{}()!$`~]*")


def is_run_by_node(path: str, words: Sequence[str]) -> bool | None:
    """Return whether the paths in the command, as shell `words`, take in `path`; None if that depends."""
    if not words:
        found = _BY_DEFAULT.fullmatch(path)
        if not found:
            return False
        # Node's version decides on TypeScript, and on hidden files.
        return True if found[1] == "js" and "/." not in f"/{path}" else None
    answers = {_matches(path, word) for word in words}
    return True if True in answers else None if None in answers else False


def _matches(path: str, word: str) -> bool | None:
    pattern = "".join(shlex.split(word)).removeprefix("./")
    pieces = _MAGIC.split(pattern)
    if len(pieces) == 1:
        folder = pattern.rstrip("/")
        return None if folder in ("", ".") or path.startswith(f"{folder}/") else path == pattern
    if "$" in pattern or "`" in pattern:
        return None
    if not path.startswith(pieces[0]):
        return False
    if _PLAIN_GLOB.fullmatch(pattern) and "/." not in f"/{path}":
        # To the shell, which expands what is not quoted, `**` is `*`.
        any_folders = "[^/]*/" if pattern == word.removeprefix("./") else "(?:.*/)?"
        regex = re.escape(pattern).replace(r"\*\*/", "\0").replace(r"\*", "[^/]*").replace("\0", any_folders)
        if re.fullmatch(regex, path):
            return True
    return None if path.endswith(pieces[-1]) or "." not in pieces[-1] else False
