"""The export file: lines of JSON in gzip. A head line, each record's header and rows, an end line."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Counts, Outcome, Record
from git_tbase.store import codec
from git_tbase.store.codec import Malformed, many, one, require

FORMAT = "git-tbase-export"
VERSION = 1
MB = 2**20
MAX_FILE = 128 * MB
MAX_EXPANDED = 512 * MB
MAX_LINE = 16 * MB
MAX_LINES = 2_000_000
_SMALLER = "record in more shards, and export each to its own file"
_HEAD_LINE = 1024
_END = ["end"]
_UNREADABLE = (Malformed, EOFError, gzip.BadGzipFile, zlib.error)


class Item(NamedTuple):
    record: Record
    branches: Mapping[str, str]
    """The branches that it belongs to, each with the commit that it was on."""


class Export(NamedTuple):
    roots: tuple[str, ...]
    """The repository's first commits; none if the clone was shallow."""
    items: tuple[Item, ...]


def write(path: Path, export: Export) -> None:
    """Whole or not at all."""
    try:
        if path.exists() and not _replaceable(path):
            raise SetupError("export", f"{path} exists and is not a tbase export", "choose another file name")
        with _replacing(path.resolve()) as file:
            # With no name and no time in it, the same records give the same bytes.
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as stream:
                for number, line in enumerate(map(codec.dump, _lines(export)), 1):
                    stream.write(line + b"\n")
                    _check_size(path, "a line of", len(line) + 1, MAX_LINE)
                    _check_content(path, stream.tell(), number)
            _check_size(path, "the file", file.tell(), MAX_FILE)
    except OSError as error:
        cure = "choose a folder that exists and has room"
        raise SetupError("export", f"cannot write {path}: {error.strerror}", cure) from None


def read(path: Path) -> Export:
    try:
        if not path.is_file():
            raise SetupError("import", f"{path} is not a file", "name a file made by: git tbase export")
        _check_size(path, "the file", path.stat().st_size, MAX_FILE)
        with gzip.open(path) as stream:
            _check_version(path, _version(stream))
            _check_whole(path, stream)
            stream.seek(0)
            return _parse(_read_lines(path, stream))
    except _UNREADABLE as error:
        message = f"{path} is cut short or damaged ({error})"
        raise SetupError("import", message, "download or export it again") from None
    except OSError as error:
        raise SetupError("import", f"cannot read {path}: {error.strerror}", "check the file") from None


def _lines(export: Export) -> Iterator[Any]:
    yield {"format": FORMAT, "version": VERSION}
    yield ["roots", export.roots]
    for record, branches in export.items:
        yield ["record", codec.encode_header(record.header), dict(branches)]
        for name, rows in codec.rows_of(record).items():
            for key, value in rows:
                yield [name, key, codec.SECTIONS[name].encode(value)]
    yield _END


def _parse(lines: Iterator[bytes]) -> Export:
    roots: list[str] = []
    found: list[tuple[Any, dict[str, str], dict[str, list[codec.Row]]]] = []

    def take(data: Any) -> bool:
        match data:
            case ["roots", commits]:
                roots.extend(map(codec.commit_id, many(commits, str)))
            case ["record", header, dict(branches)]:
                header = codec.decode_header(header)
                codec.commit_id(header.commit)
                branches = {codec.name(name): codec.commit_id(commit) for name, commit in branches.items()}
                found.append((header, branches, {section: [] for section in codec.SECTIONS}))
            case [str(section), key, value] if section in codec.SECTIONS:
                found[-1][2][section].append(codec.SECTIONS[section].decode_row((key, value)))
            case _:
                require(data == _END, "a line of an unknown kind")
                return False
        return True

    next(lines)
    require(not all(codec.parse(line, take) for line in lines), "it has no last line")
    require(next(lines, None) is None, "it goes on after its last line")
    items = tuple(Item(_checked(codec.record_of(header, rows)), branches) for header, branches, rows in found)
    require(items, "it holds no record")
    return Export(tuple(roots), items)


def _checked(record: Record) -> Record:
    header = record.header
    require(header.counts == Counts.of(record.results()), "a record's counts are not those of its tests")
    require(header.complete != bool(header.shard), "a record is neither complete nor a shard")
    explained = all(result.failure for result in record.results() if result.outcome is Outcome.FAILED)
    require(explained, "a failed test has no failure")
    require(_inside([*record.files, *record.writes]), "a path leads out of the repository")
    return record


def _inside(paths: Iterable[str]) -> bool:
    return not any(path.startswith("/") or "\0" in path or ".." in path.split("/") for path in paths)


def _read_lines(path: Path, stream: gzip.GzipFile) -> Iterator[bytes]:
    while line := stream.readline(MAX_LINE + 1):
        _check_size(path, "a line of", len(line), MAX_LINE)
        yield line


def _version(stream: gzip.GzipFile) -> int | None:
    """None if this is no export."""
    try:
        head = codec.parse(stream.readline(_HEAD_LINE), lambda data: one(data, dict))
        return one(head.get("version"), int) if head.get("format") == FORMAT else None
    except (Malformed, gzip.BadGzipFile):
        return None


def _check_version(path: Path, version: int | None) -> None:
    if version is None or version < 1:
        raise SetupError("import", f"{path} is not a tbase export", "name a file made by: git tbase export")
    if version > VERSION:
        message = f"{path} has the newer export format {version}; this tbase reads up to {VERSION}"
        raise SetupError("import", message, "upgrade git-tbase")


def _check_whole(path: Path, stream: gzip.GzipFile) -> None:
    """A pass that keeps nothing, to refuse a cut or oversized file before it costs memory."""
    lines = 0
    while chunk := stream.read(MB):
        lines += chunk.count(b"\n")
        _check_content(path, stream.tell(), lines)


def _check_content(path: Path, size: int, lines: int) -> None:
    _check_size(path, "the content of", size, MAX_EXPANDED)
    if lines > MAX_LINES:
        raise SetupError("too-large", f"{path} has more than the limit of {MAX_LINES:,} lines", _SMALLER)


def _check_size(path: Path, what: str, size: int, limit: int) -> None:
    if size > limit:
        message = f"{what} {path} is larger than the limit of {limit // MB} MB"
        raise SetupError("too-large", message, _SMALLER)


def _replaceable(path: Path) -> bool:
    """An earlier export, or an empty file such as mktemp makes."""
    if not path.is_file():
        return False
    try:
        with gzip.open(path) as stream:
            return not path.stat().st_size or _version(stream) is not None
    except _UNREADABLE:
        return False


@contextmanager
def _replacing(path: Path) -> Iterator[BufferedIOBase]:
    with tempfile.TemporaryDirectory(prefix=".tbase-", dir=path.parent) as folder:
        draft = Path(folder, "export")
        with draft.open("wb") as file:
            yield file
        os.replace(draft, path)
