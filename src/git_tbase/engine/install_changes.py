"""`InstallChanges`: how a change alters what an install would put among the packages."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

from git_tbase.core.model import changed_paths, to_text
from git_tbase.core.patches import SUFFIXES, Hunk, hunks_in
from git_tbase.core.paths import is_under
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners.language import UNNAMED, Manifests, Requirement
from git_tbase.runners.registry import manifests_for
from git_tbase.system import disk
from git_tbase.system.tree_digests import files_under


class ManifestChange(NamedTuple):
    """What one manifest or lock file asks for at the base and at the head."""

    reader: Manifests
    old: set[Requirement]
    new: set[Requirement]


class PatchChange(NamedTuple):
    """The hunks of one patch file at the base and at the head."""

    old: set[Hunk]
    new: set[Hunk]


def project_of(manifest: str) -> str:
    """Return the folder that a manifest speaks for."""
    return re.sub(r"(^|/)requirements$", "", dirname(manifest))


def declared_in(suite: OpenSuite, target: Target, paths: Iterable[str]) -> Iterator[tuple[str, Requirement]]:
    """Yield each requirement of the manifests among `paths`, with the path of its manifest."""
    readers = {path: reader for path in paths if (reader := manifests_for(path, suite.runner.name))}
    for path, content in target.read(readers).items():
        yield from ((path, each) for each in sorted(readers[path].requirements(path, content)))


class InstallChanges:
    """The changed manifests, patches and sources of generated code. They may lie outside `inputs`."""

    def __init__(self, suite: OpenSuite, head: Target, base: Target) -> None:
        self._suite, self._head, self._base = suite, head, base
        self._packages = suite.records.packages
        self.paths = sorted(changed_paths(base.snapshot.files, head.snapshot.files))

    @cached_property
    def manifests(self) -> dict[str, ManifestChange]:
        """The changed manifests among the suite's inputs, and those above its folder, by path."""
        inputs = self._suite.changes(self._base.snapshot.files, self._head.snapshot.files)
        paths = [path for path in self.paths if path in inputs or self.is_above_the_suite(path)]
        return self._read_manifests(paths)

    @cached_property
    def own_manifests(self) -> dict[str, ManifestChange]:
        """The manifests above the suite's folder, changed or not."""
        depth = self._suite.settings.root.count("/") + 2
        near = (path for path in self._head.snapshot.files if path.count("/") <= depth)
        return self._read_manifests(filter(self.is_above_the_suite, near))

    @cached_property
    def patches(self) -> dict[str, PatchChange]:
        """The changed patch files, by path."""
        paths = [path for path in self.paths if path.endswith(SUFFIXES)]
        sides = self._base.read(paths), self._head.read(paths)
        return {
            path: PatchChange(*(set(hunks_in(to_text(side.get(path, b"")))) for side in sides))
            for path in paths
        }

    def is_above_the_suite(self, manifest: str) -> bool:
        return is_under(f"{self._suite.settings.root}/", project_of(manifest))

    def states_of(self, hunk: Hunk, keys: Iterable[str]) -> set[bool]:
        """Return, for each file of these packages that the hunk fits, whether it is applied there."""
        # Tools name the file from the project's folder, from the packages' or from the package's own.
        parts = hunk.path.split("/")
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        tops = [top for key in keys for top in self._packages.find(key).paths]
        files = [top for top in tops if basename(top) == parts[-1]] + [
            f"{top}/{end}" for top in tops for end in ends
        ]
        states = (hunk.is_applied_in(disk.text(file)) for file in files if os.path.isfile(file))
        return {state for state in states if state is not None}

    def generated_files(self, keys: Iterable[str]) -> list[str]:
        """Return the files of those packages that came from no registry."""
        found = map(self._packages.find, keys)
        return [file for one in found for top in one.generated for file in files_under(top, one.skipped)]

    @cached_property
    def named_by_install_scripts(self) -> list[str]:
        """The changed files that an install script names, or that a file which it names does."""
        named: set[str] = set()
        for path, change in self.own_manifests.items():
            scripts = " ".join(each.details for each in change.new if each.name == UNNAMED)
            programs = self._head.read(self._files_named(scripts, [dirname(path)]))
            named.update(programs)
            for program, content in programs.items():
                named.update(self._files_named(to_text(content), [dirname(path), dirname(program)]))
        return [path for path in self.paths if path in named and path not in self.manifests]

    def _files_named(self, text: str, folders: Collection[str]) -> Iterator[str]:
        words = set(re.findall(r"[\w@./-]+", re.sub(r"""["'], *["']""", "/", text)))
        paths = (normpath(join(folder, word.lstrip("/"))) for folder in folders for word in words)
        return (path for path in paths if path in self._head.snapshot.files)

    def _read_manifests(self, paths: Iterable[str]) -> dict[str, ManifestChange]:
        readers = {path: reader for path in paths if (reader := manifests_for(path, self._suite.runner.name))}
        sides = self._base.read(readers), self._head.read(readers)
        return {
            path: ManifestChange(reader, *(reader.requirements(path, side.get(path, b"")) for side in sides))
            for path, reader in readers.items()
        }
