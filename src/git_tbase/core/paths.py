"""Paths of the repository, which are POSIX text relative to its root. The root itself is ""."""

from collections.abc import Iterable, Iterator
from posixpath import dirname


def parents_of(path: str) -> Iterator[str]:
    """Yield the folders above `path`, innermost first, without the root."""
    while path := dirname(path):
        yield path


def upwards_from(folder: str) -> list[str]:
    """Return `folder` and those above it, innermost first, with the root."""
    return [folder, *parents_of(folder), ""] if folder else [""]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return every folder that holds one of `paths`, however deep, the root included."""
    folders = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return folders


def names_in(folder: str, paths: Iterable[str]) -> set[str]:
    """Return the names that `paths` give to a listing of `folder`."""
    prefix = folder and f"{folder}/"
    return {path.removeprefix(prefix).partition("/")[0] for path in paths if path.startswith(prefix)}


def is_under(path: str, folder: str) -> bool:
    """Return whether `path` lies in `folder`, however deep."""
    return not folder or path.startswith(f"{folder}/")
