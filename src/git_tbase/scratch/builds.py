"""Making builds in a scratch checkout. A build's outputs are kept, and serve until its inputs change.

Access times show which files a build reads, whatever program it is. Without them, it reads every file.
"""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.builds import Build, Product, Products
from git_tbase.core.model import digest
from git_tbase.core.paths import folders_of, is_under
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import SetupStep
from git_tbase.system import access_times, disk

KEPT = 4
"""How many versions of one build are kept: those of a base, a head, and a few edits."""
_BOOKKEEPING = (".git", ".turbo", ".nx", ".yarn")
_TOOL_CACHES = (".cache", ".vite", ".vite-temp", ".tmp")
_CLOCK_TICK = 0.02


class _Kept(NamedTuple):
    """One version of a build, on the shelf."""

    folder: Path
    product: Product
    outputs: dict[str, str]


class Builder:
    """Brings builds into one checkout."""

    def __init__(
        self, context: RunContext, shelf: Path, conditions: str, run: Callable[[SetupStep, RunContext], None]
    ) -> None:
        """`shelf` keeps the outputs. `conditions` stands for the installed packages and the variables."""
        self._context, self._shelf, self._conditions, self._run = context, shelf, conditions, run
        self._root, self._files = context.root, context.files
        self._entries: dict[str, list[str]] = defaultdict(list)
        self._folders = folders_of(self._files)
        for path in sorted({*self._files, *self._folders} - {""}):
            self._entries[dirname(path)].append(path)
        self._outputs: dict[str, str] = {}
        """Each output so far, with a digest of its content."""

    def make(self, builds: Sequence[Build]) -> Products:
        """Restore or run each build, in order."""
        # An old version that builds have read would spoil them, so those come last.
        is_spared = {build.name: build.is_spared and bool(self._kept(build)) for build in builds}
        for build in reversed(builds):
            is_spared |= dict.fromkeys(() if is_spared[build.name] else build.needs, False)
        made = [self._restore(build) or self._build(build) for build in builds if not is_spared[build.name]]
        return Products(made, [self._restore_any(build) for build in builds if is_spared[build.name]])

    def _versions(self, build: Build) -> Path:
        return self._shelf / digest(repr([build.folder, build.command]))[:16]

    def _kept(self, build: Build) -> list[_Kept]:
        found = []
        for version in (Path(entry.path) for entry in disk.entries(self._versions(build))):
            kept = disk.recall(version / "product.json")
            if kept and all(os.path.lexists(version / "files" / path) for path in kept["outputs"]):
                product = Product(build.name, *(frozenset(kept[field]) for field in Product._fields[1:]))
                found.append(_Kept(version, product, kept["outputs"]))
        return found

    def _restore(self, build: Build) -> Product | None:
        for version, product, outputs in self._kept(build):
            if version.name == self._key(product):
                _copy(outputs, version / "files", self._root)
                self._outputs |= outputs
                os.utime(version)
                return product
        return None

    def _restore_any(self, build: Build) -> Product:
        version, product, outputs = max(self._kept(build), key=lambda kept: kept.folder.stat().st_mtime_ns)
        _copy(
            [path for path in outputs if not os.path.lexists(self._root / path)],
            version / "files",
            self._root,
        )
        return product

    def _build(self, build: Build) -> Product:
        root, sources = self._root, [*self._files, *self._outputs]
        is_observed = access_times.are_kept(root / ".git")
        access_times.forget(root, [*sources, *self._folders])
        time.sleep(_CLOCK_TICK)  # Whatever has a later time than `started` is then the build's work.
        mark = self._context.temp / "build-started"
        mark.touch()
        started = mark.stat().st_ctime_ns
        path = os.pathsep.join(
            [*(str(root / each) for each in build.programs), self._context.env.get("PATH", os.defpath)]
        )
        env = {**self._context.env, **build.variables, "PATH": path}
        self._run(SetupStep(build.name, build.command, root / build.folder), replace(self._context, env=env))

        unread = access_times.never_read(root, [*sources, *self._folders] if is_observed else (), started)
        outputs = {path: _content(root / path) for path in _written(root, started)}
        names = set(map(basename, outputs))
        # A copy on write reads nothing.
        copied = (path for path in self._files if is_under(path, build.folder) and basename(path) in names)
        inputs = frozenset(self._files.keys() - unread).union(copied, build.inputs)
        # A tool lists the folders above its own only to find its settings.
        folders = (self._folders - unread) | folders_of(inputs)
        folders -= folders_of([build.folder]) - {build.folder}
        borrowed = frozenset(self._outputs.keys() - unread)
        product = Product(build.name, frozenset(outputs), inputs, frozenset(folders), borrowed)
        if outputs:  # Else its work lies outside the checkout, and may have been undone since.
            self._keep(product, outputs, self._versions(build) / self._key(product))
        self._outputs |= outputs
        return product

    def _keep(self, product: Product, outputs: dict[str, str], version: Path) -> None:
        newest_first = sorted(disk.entries(version.parent), key=lambda entry: -entry.stat().st_mtime_ns)
        for old in (version, *(Path(entry.path) for entry in newest_first[KEPT - 1 :])):
            disk.remove(old)
        _copy(outputs, self._root, version / "files")
        fields = {field: sorted(getattr(product, field)) for field in Product._fields[1:]}
        disk.remember(version / "product.json", fields | {"outputs": outputs})

    def _key(self, product: Product) -> str:
        """Return a digest of what the build's inputs are in this checkout."""
        above = folders_of(product.folders)
        return digest(
            repr(
                [
                    self._conditions,
                    [(path, self._files.get(path)) for path in sorted(product.inputs)],
                    [(path, self._outputs.get(path)) for path in sorted(product.borrowed)],
                    [self._entries.get(folder) for folder in sorted(product.folders | above)],
                ]
            )
        )


def _written(root: Path, since: int, folder: str = "") -> Iterator[str]:
    """Yield the files that have changed since a time. A generator may write in an installed package too."""
    for entry in disk.entries(root / folder):
        if entry.is_dir(follow_symlinks=False):
            is_cache = entry.name in (_TOOL_CACHES if folder.endswith("node_modules/") else _BOOKKEEPING)
            yield from () if is_cache else _written(root, since, f"{folder}{entry.name}/")
        elif entry.stat(follow_symlinks=False).st_ctime_ns >= since and (
            entry.is_symlink() or entry.is_file()
        ):
            yield folder + entry.name


def _content(file: Path) -> str:
    return digest(os.readlink(file) if file.is_symlink() else file.read_bytes())


def _copy(paths: Iterable[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        disk.remove(target / path)
        shutil.copy2(source / path, target / path, follow_symlinks=False)
