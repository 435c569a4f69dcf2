"""Pure: which test files a change moved, so that their tests keep their history."""

from collections.abc import Callable, Collection, Iterable, Mapping
from posixpath import basename, splitext

from git_tbase.core.model import Files, Result

MAX_COMPARED = 200
"""With more files than this on either side, only equal content or an equal name makes a move."""

Read = Callable[[Iterable[str]], Mapping[str, bytes]]


def find(
    base: Files, head: Files, test_files: Collection[str], read_base: Read, read_head: Read
) -> dict[str, str]:
    """The file at the head -> the file that it was at the base."""
    added = [file for file in test_files if file in head and file not in base]
    kinds = {splitext(file)[1] for file in added}
    gone = [file for file in base if file not in head and splitext(file)[1] in kinds]
    moves: dict[str, str] = {}
    for old_key, new_key in ((base.__getitem__, head.__getitem__), (basename, basename)):
        candidates: dict[str, list[str]] = {}
        for file in gone:
            candidates.setdefault(old_key(file), []).append(file)
        for file in added:
            if len(candidates.get(new_key(file), ())) == 1:
                moves[file] = candidates.pop(new_key(file))[0]
        taken = set(moves.values())
        added, gone = (
            [file for file in added if file not in moves],
            [file for file in gone if file not in taken],
        )
    if added and gone and max(len(added), len(gone)) <= MAX_COMPARED:
        old = {file: _lines(content) for file, content in read_base(gone).items()}
        for file, content in read_head(added).items():
            new = _lines(content)
            shares = {name: len(new & lines) / max(len(new), len(lines), 1) for name, lines in old.items()}
            if shares and shares[best := max(shares, key=shares.__getitem__)] > 0.5:
                moves[file] = best
                del old[best]
    return moves


def moved(result: Result, moves: Mapping[str, str]) -> Result:
    """The result under the name that it has where its file is called `moves[file]`."""
    file = moves.get(result.file)
    return result if file is None else result._replace(id=result.id.replace(result.file, file, 1), file=file)


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
