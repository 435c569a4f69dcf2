"""Finding the test files that a change moved, so that their tests keep their history."""

from collections.abc import Callable, Collection, Iterable, Mapping
from posixpath import basename, dirname, splitext

from git_tbase.core.model import Files, Result

MAX_COMPARED = 200
"""With more files than this on either side, only equal content or an equal name makes a move."""

Read = Callable[[Iterable[str]], Mapping[str, bytes]]


def find(
    base: Files, head: Files, test_files: Collection[str], read_base: Read, read_head: Read
) -> dict[str, str]:
    """Return, for each moved test file of the head, its path at the base.

    A new file is an old one that has gone if it has the same content, else the same name, else more
    than half of the same lines. A test file may be a folder, as in Go: that has moved with its files.
    """
    moves = _moved_files(base, head, [file for file in test_files if file in head], read_base, read_head)
    if folders := {file for file in test_files if file not in head}:
        old_folders, new_folders = ({dirname(file) for file in side} for side in (base, head))
        inside = [file for file in head if dirname(file) in folders and dirname(file) not in old_folders]
        for new, old in _moved_files(base, head, inside, read_base, read_head).items():
            if dirname(old) not in new_folders and dirname(old) not in moves.values():
                moves.setdefault(dirname(new), dirname(old))
    return moves


def _moved_files(
    base: Files, head: Files, files: list[str], read_base: Read, read_head: Read
) -> dict[str, str]:
    added = [file for file in files if file not in base]
    suffixes = {splitext(file)[1] for file in added}
    gone = [file for file in base if file not in head and splitext(file)[1] in suffixes]
    moves: dict[str, str] = {}
    for old_key, new_key in ((base.__getitem__, head.__getitem__), (basename, basename)):
        moves |= _pair(added, gone, new_key, old_key)
        taken = set(moves.values())
        added = [file for file in added if file not in moves]
        gone = [file for file in gone if file not in taken]
    if added and gone and max(len(added), len(gone)) <= MAX_COMPARED:
        moves |= _pair_similar(read_head(added), read_base(gone))
    return moves


def moved(result: Result, moves: Mapping[str, str]) -> Result:
    """Return the result under the name that it has where its file is called `moves[file]`."""
    file = moves.get(result.file)
    return result if file is None else result._replace(id=result.id.replace(result.file, file, 1), file=file)


def _pair(
    added: list[str], gone: list[str], new_key: Callable[[str], str], old_key: Callable[[str], str]
) -> dict[str, str]:
    """Pair each added file with the gone one that has its key, if there is exactly one."""
    candidates: dict[str, list[str]] = {}
    for file in gone:
        candidates.setdefault(old_key(file), []).append(file)
    pairs = {}
    for file in added:
        if len(candidates.get(new_key(file), ())) == 1:
            pairs[file] = candidates.pop(new_key(file))[0]
    return pairs


def _pair_similar(added: Mapping[str, bytes], gone: Mapping[str, bytes]) -> dict[str, str]:
    """Pair each added file with the gone one that shares most of its lines."""
    old = {file: _lines(content) for file, content in gone.items()}
    pairs = {}
    for file, content in added.items():
        new = _lines(content)
        shares = {name: len(new & lines) / max(len(new), len(lines), 1) for name, lines in old.items()}
        best = max(shares, key=shares.__getitem__, default=None)
        if best is not None and shares[best] > 0.5:
            pairs[file] = best
            del old[best]
    return pairs


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
