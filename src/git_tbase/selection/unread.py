"""Deciding whether a changed file is one that no test reads, so that changing it changes no result."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from posixpath import basename, dirname, splitext

from git_tbase.core.globs import matcher
from git_tbase.core.model import Files, Record
from git_tbase.core.paths import folders_of
from git_tbase.selection.dependencies import DependencyKind

TOOL_FILES = (
    "/README*",
    "/CHANGE*",
    "/CONTRIBUTING*",
    "/LICEN[CS]E*",
    "/*.md",
    "/*.rst",
    "/docs/**/*.md",
    "/docs/**/*.rst",
    "/.github/**/*.md",
    "/.github/**/*.y*ml",
    "/.gitlab-ci.yml",
    "/.circleci/config.yml",
    "/.pre-commit-config.yaml",
    "/.readthedocs.y*ml",
    "/mkdocs.yml",
    "/.editorconfig",
    ".gitignore",
    "CODEOWNERS",
)
"""Prose, and the files of tools that run no tests.

Where access times cannot tell, any other file counts as read. So does one of these that code names.
"""

_REGULAR = "100"


def is_tool_file(path: str) -> bool:
    return matcher(TOOL_FILES)(path)


class Unread:
    """Says of each path that differs from a record's snapshot whether its tests are known not to read it."""

    def __init__(
        self,
        record: Record,
        files: Files,
        by_traces: bool,
        naming: Callable[[str], Iterable[str]],
        strangers: Sequence[str] = (),
    ) -> None:
        """`by_traces` says that the selector will also look for the path in the record's traces.

        `naming` gives the tracked files that hold a word.
        `strangers` are the folders of a workspace's packages that the suite does not depend on.
        """
        self._strangers = strangers
        self._naming = cache(naming)
        self._record = record
        self._files = files
        self._by_traces = by_traces

    def __call__(self, path: str) -> bool:
        record = self._record
        # Git reads its attributes before any test starts, to decide what the other files hold.
        if self._kept_a_folder(path) or basename(path) == ".gitattributes":
            return False
        if not record.header.reads_observed:
            return self._by_traces and self._is_unnamed_tool_file(path)
        modes = {files.get(path, "")[:6] for files in (record.files, self._files)}
        if len(modes) == 1 and modes.pop().startswith(_REGULAR):
            return path in record.unread

        # An access time shows neither that a file was looked for, nor that its folder was listed.
        if self._was_read(path) or _kind_of(path) in self._kinds_read:
            return False
        return (
            path.startswith(self._unread_packages)
            or (self._by_traces and not self._starts_programs)
            or self._is_unnamed_tool_file(path)
        )

    def _is_unnamed_tool_file(self, path: str) -> bool:
        """Return whether it is one, and no file that the tests may have read spells its name."""
        return is_tool_file(path) and all(
            is_tool_file(each) or each in self._record.unread for each in self._naming(basename(path))
        )

    def _kept_a_folder(self, path: str) -> bool:
        """Return whether a removed file, such as `.gitkeep`, held a folder that tests may write in."""
        folder = f"{dirname(path)}/"
        if path in self._files or dirname(path) in self._folders:
            return False
        return path.startswith(f"{folder}.") or any(file.startswith(folder) for file in self._record.writes)

    def _was_read(self, path: str) -> bool:
        return path in self._record.files and path not in self._record.unread

    @cached_property
    def _folders(self) -> set[str]:
        return folders_of(self._files)

    @cached_property
    def _kinds_read(self) -> set[tuple[str, str]]:
        """The folder and suffix of each file that was read. One more like it may be picked up too."""
        return {_kind_of(path) for path in self._record.files if self._was_read(path)}

    @cached_property
    def _unread_packages(self) -> tuple[str, ...]:
        read = folders_of(filter(self._was_read, self._record.files if self._strangers else ()))
        return tuple(f"{folder}/" for folder in self._strangers if folder not in read)

    @cached_property
    def _starts_programs(self) -> bool:
        prefix = DependencyKind.OPAQUE.of("")
        return any(dependency.startswith(prefix) for dependency in self._record.dependencies())


def _kind_of(path: str) -> tuple[str, str]:
    return dirname(path), splitext(path)[1]
