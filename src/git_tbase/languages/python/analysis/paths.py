"""What each changed path means, by the kind of file that it is."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname

from git_tbase.core.globs import matcher
from git_tbase.core.model import Files
from git_tbase.core.settings import Suite
from git_tbase.languages.python.analysis import configuration
from git_tbase.languages.python.analysis.outline import Outline
from git_tbase.languages.python.analysis.propagate import Spread
from git_tbase.languages.python.analysis.record_view import Known
from git_tbase.languages.python.analysis.sources import Sources, Unreadable, module_of, parse
from git_tbase.runners.manifests import declares, is_native
from git_tbase.selection.dependencies import Need
from git_tbase.selection.invalidated import Everything, Findings, Trail

PROSE = ("*.md", "*.rst", "docs/**", "README", "README.txt", "LICEN[CS]E*", "COPYING*", "NOTICE", "AUTHORS")
_LINK = "120000"


@dataclass(frozen=True)
class Change:
    files: Files
    """The snapshot now; the old one is the record's."""
    paths: frozenset[str]
    old: Callable[[str], bytes | None]
    """The content then of a changed Python or configuration file; None if it is lost."""
    new: Callable[[Iterable[str]], Mapping[str, bytes]]
    """The content now of any files. Each call starts a process."""
    stale: frozenset[str]


class Paths:
    def __init__(self, known: Known, change: Change, suite: Suite, findings: Findings) -> None:
        self.known, self.change, self.suite, self.findings = known, change, suite, findings
        self.before = known.record.files
        self.paths = sorted(change.paths)
        self.sources = Sources({path for path in known.modules if path in change.files}, change.new)
        self.spread = Spread(known, self.sources, findings)

    def follow(self) -> None:
        edited = []
        for path in self.paths:
            verb = "changed" if path in self.before else "added"
            verb = verb if path in self.change.files else "removed"
            trail = Trail(path, (f"{path} was {verb}",), f"which you {verb}")
            self._follow_file(path, trail)
            if self._is_source(path):
                edited += self._follow_source(path, trail)
            else:
                self._follow_data(path, trail)
        for old, new in edited:
            self.spread.edited(old, new)
        self.spread.run()

    def _is_source(self, path: str) -> bool:
        modes = (files.get(path, "") for files in (self.before, self.change.files))
        return path.endswith(".py") and not any(mode.startswith(_LINK) for mode in modes)

    def _is_ignored(self, path: str) -> bool:
        # Few changes touch prose, and the matcher is slow to import.
        may_be_prose = not path.endswith(".py") or path.startswith("docs/")
        return matcher(PROSE * may_be_prose + self.suite.ignore)(path)

    @cached_property
    def _texts(self) -> Mapping[str, bytes]:
        wanted = (
            path for path in self.paths if path.endswith(".py") or basename(path) in configuration.NAMES
        )
        return self.change.new([path for path in wanted if path in self.change.files])

    @cached_property
    def _moved_folders(self) -> set[str]:
        """Those that have come or gone."""
        return _folders(self.before) ^ _folders(self.change.files)

    @cached_property
    def _unfollowed(self) -> list[str]:
        return list(self.known.all(Need.OPAQUE))

    def _follow_file(self, path: str, trail: Trail) -> None:
        hit = self.findings.hit
        hit(Need.FILE.of(path), trail)
        if self.before.get(path, "")[:6] != self.change.files.get(path, "")[:6]:
            for entry in (path, *filter(self._moved_folders.__contains__, _above(path))):
                for need in (Need.EXISTS.of(entry), Need.FILE.of(entry), Need.FOLDER.of(entry)):
                    hit(need, trail)
                hit(Need.FOLDER.of(dirname(entry)), trail)
                if entry != path and path in self.change.files:
                    self._follow_new_module(entry, trail, shadows=False)
        if self._unfollowed and not (self._is_ignored(path) or path in self.known.record.writes):
            for program in self._unfollowed:
                hit(Need.OPAQUE.of(program), trail)

    def _follow_source(self, path: str, trail: Trail) -> list[tuple[Outline, Outline]]:
        known, findings = self.known, self.findings
        is_loaded, is_conftest = path in known.modules, basename(path) == "conftest.py"
        if basename(path) == "setup.py" and not is_loaded:
            self._follow_data(path, trail)
        if path not in self.change.files:
            if is_conftest and is_loaded:
                raise Everything(trail, f"ran under {path}, which you removed")
            findings.hit(Need.MODULE.of(path), trail)
            if is_loaded:
                self.spread.subclasses_changed(trail)
            if path in known.record.groups:
                findings.files[path] = trail
            return []
        if path not in self.before:
            self._follow_new_source(path, trail)
        if not is_loaded and known.may_hold_tests(path):
            findings.files[path] = trail
            self.spread.subclasses_changed(trail)
        if not is_loaded and self._is_ignored(path):
            return []
        new = self.sources.outlines[path] = self._parse(path, self._texts[path], trail)
        if not is_loaded:
            if path not in self.before and known.is_test_file(path):
                self.spread.collected_anew(new, trail)
            return []
        old = self.change.old(path) if path in self.before else None
        try:
            if old is not None:
                before = parse(path, old, check=bool(new.warnings))
                if new.warnings - before.warnings:  # pytest may be set to turn them into errors
                    findings.hit(Need.MODULE.of(path), trail)
                return [(before, new)]
        except Unreadable:
            pass
        findings.hit(Need.MODULE.of(path), trail)
        return []

    def _parse(self, path: str, source: bytes, trail: Trail) -> Outline:
        try:
            return parse(path, source, self.known.version, check=True)
        except Unreadable as error:
            cure = "fix it, or list it under `ignore`"
            if (version := self.known.version) and version > sys.version_info[:2]:
                cure = "if its syntax is newer than tbase's Python, install tbase with Python {}.{}".format(
                    *version
                )
            note = f"every test runs, since {path} does not parse ({error}): {cure}"
            raise Everything(trail, f"may use {path}, which does not parse", note) from error

    def _follow_new_source(self, path: str, trail: Trail) -> None:
        folder, name = dirname(path), basename(path)
        if name == "conftest.py" and (b"pytest_" in self._texts[path] or not folder):
            raise Everything(trail, f"runs under {path}, which you added")
        if name in ("conftest.py", "__init__.py"):
            self.findings.folders[folder] = trail
        self._follow_new_module(module_of(path), trail, shadows=True)

    @cached_property
    def _import_path(self) -> set[str]:
        # pytest adds the folder of each test file that is in no package.
        folders = {dirname(path) for path in self.paths if self.known.is_test_file(path)}
        bare = (folder for folder in folders if f"{folder}/__init__.py".lstrip("/") not in self.change.files)
        return {*self.known.fact("paths"), *bare}

    def _follow_new_module(self, module: str, trail: Trail, shadows: bool) -> None:
        """It may be found where another module was, or where none was."""
        parts = module.split("/")
        for start in range(len(parts) - 1):
            self.findings.hit(Need.IMPORT.of(".".join(parts[start:])), trail)
        if dirname(module) in self._import_path:
            if shadows and parts[-1] in self.known.fact("modules"):
                raise Everything(trail, f"may import {trail.cause} in place of the module {parts[-1]}")
            self.findings.hit(Need.IMPORT.of(parts[-1]), trail)

    def _follow_data(self, path: str, trail: Trail) -> None:
        known, name = self.known, basename(path)
        if name in configuration.NAMES and not self._is_sample(path):
            old = self.change.old(path) if path in self.before else None
            if not self._is_ignored(path) and configuration.matters(path, old, self._texts.get(path)):
                raise Everything(trail, f"runs under the settings in {path}, {trail.clause}")
            return
        if known.may_hold_tests(path):
            self.findings.files[path] = trail
            return
        watched = (matcher((pattern,))(path) for pattern in self.suite.watch)
        if self._is_ignored(path) or any(watched):
            return
        is_listed = path not in self.before and any(
            Need.FOLDER.of(up) in known.needs for up in self._listable(path)
        )
        is_built = is_native(path) or (declares(path, "pytest") and name not in configuration.NAMES)
        if is_built or not (Need.FILE.of(path) in known.needs or is_listed or path in known.record.writes):
            what = "no trace can follow" if is_built else "no test was seen to read"
            cure = "name the tests that need it under `watch`, or list it under `ignore`"
            note = f"every test runs, since {what} {path}: {cure}"
            raise Everything(trail, f"may depend on {path}, {trail.clause}", note)
        if path not in known.record.writes:
            self.spread.data_changed(path, trail)

    def _is_sample(self, path: str) -> bool:
        """Whether this is a file that tests read, in a folder that pytest takes no settings from."""
        governs = any(file.startswith(f"{dirname(path)}/".lstrip("/")) for file in self.known.modules)
        return not governs and Need.FILE.of(path) in self.known.needs

    def _listable(self, path: str) -> Iterator[str]:
        """The folders, but for the top one, in whose listing a new file shows."""
        for folder in _above(path):
            yield folder
            if folder not in self._moved_folders:
                return


def _above(path: str) -> Iterator[str]:
    while path := dirname(path):
        yield path


def _folders(files: Files) -> set[str]:
    return {above for folder in set(map(dirname, files)) for above in (folder, *_above(folder))}
