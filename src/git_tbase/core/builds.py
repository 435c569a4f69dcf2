"""Builds that tests import, and deciding which of them a run needs."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from git_tbase.core.graphs import closure
from git_tbase.core.model import Result
from git_tbase.core.paths import folders_of


class Build(NamedTuple):
    """A command that makes ignored files, which a scratch checkout lacks."""

    name: str
    folder: str
    command: str
    needs: tuple[str, ...] = ()
    """The names of all the builds that come first."""
    is_declared: bool = False
    """The project's own command runs it before the suite."""
    is_imported: bool = False
    """The suite's package depends on the one that it builds."""
    sign: str | None = None
    """A regular expression for the file and message of a failure for want of it."""
    programs: tuple[str, ...] = ()
    """Folders of the checkout to put on PATH."""
    variables: Mapping[str, str] = {}
    inputs: tuple[str, ...] = ()
    """Files that it depends on without reading them."""
    is_spared: bool = False
    """No test has read its outputs, so old ones will do. If the run reads those, it is made after all."""


class Product(NamedTuple):
    """What one build made, and from what."""

    build: str
    outputs: frozenset[str]
    inputs: frozenset[str]
    """The tracked files that it read."""
    folders: frozenset[str]
    """The tracked folders in which a file that comes or goes could change it."""
    borrowed: frozenset[str]
    """The outputs of earlier builds that it read."""

    @property
    def is_unseen(self) -> bool:
        """Whether no trace shows its use: it works outside the checkout, or in an installed package."""
        return not self.outputs or any("node_modules/" in path for path in self.outputs)


class Usage(NamedTuple):
    """What a suite's earlier runs showed of its builds."""

    used: Sequence[str] = ()
    """The builds whose outputs were read."""
    spared: Sequence[str] = ()
    """The declared ones whose outputs no test read."""
    steps: Sequence[str] = ()
    """The shell commands with which a person makes the used ones."""


def chosen(builds: Sequence[Build], usage: Usage, added: Collection[str]) -> list[Build]:
    """Return the builds for a run, in order. `added` are those that an earlier try has lacked."""
    declared = {one.name for one in builds if one.is_declared}
    wanted = {*usage.used, *added, *declared.difference(usage.spared)}
    wanted.update(*(one.needs for one in builds if one.name in wanted))
    return [one._replace(is_spared=one.name not in wanted) for one in builds if one.name in wanted | declared]


def lacking(unmade: Iterable[Build], results: Iterable[Result], has_crashed: bool) -> set[str]:
    """Return the builds for want of which a run may have failed."""
    texts = {f"{result.file} {result.failure.message}" for result in results if result.failure}
    return {
        one.name
        for one in unmade
        if (one.is_imported and has_crashed) or (one.sign and any(re.match(one.sign, text) for text in texts))
    }


def learned(usage: Usage, made: Sequence[Product], read: Collection[str], is_whole: bool) -> Usage:
    """Return `usage` after a run that lacked no build. `read` names those whose outputs it read."""
    used, spared = set(read), set(usage.spared)
    if is_whole:
        spared.update(one.build for one in made if not one.is_unseen)
    else:
        used.update(usage.used)
    return Usage(sorted(used), sorted(spared - used))


class Products:
    """The builds that a checkout has, by their outputs."""

    def __init__(self, made: Sequence[Product] = (), outdated: Sequence[Product] = ()) -> None:
        """`outdated` are old versions of the builds that are spared."""
        self.made, self.outdated = made, outdated
        self.by_output = {path: one for one in made for path in one.outputs}
        self.unseen = [one for one in made if one.is_unseen]
        self.outputs = self.by_output.keys() | {path for one in outdated for path in one.outputs}

    def at(self, path: str) -> list[Product]:
        """Return the builds that made the file `path`, or anything in the folder `path`."""
        return [self.by_output[path]] if path in self.by_output else self._by_folder.get(path, [])

    def behind(self, products: Iterable[Product]) -> list[Product]:
        """Return `products`, and the builds whose outputs went into them."""
        return closure(products, lambda one: filter(None, map(self.by_output.get, one.borrowed)))

    def inputs_of(self, builds: Collection[str]) -> frozenset[str]:
        """Return the tracked files that went into these builds, and into those with no outputs to follow."""
        products = (one for one in self.made if one.build in builds or one in self.unseen)
        return frozenset[str]().union(*(one.inputs for one in self.behind(products)))

    @cached_property
    def _by_folder(self) -> dict[str, list[Product]]:
        found: dict[str, list[Product]] = {}
        for one in self.made:
            for folder in folders_of(one.outputs):
                found.setdefault(folder, []).append(one)
        return found
