"""Builds that tests import, and deciding which of them a run needs."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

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


class Usage(NamedTuple):
    """What a suite's earlier runs showed of its builds."""

    used: Sequence[str] = ()
    """The builds whose outputs were read."""
    spared: Sequence[str] = ()
    """The declared ones whose outputs no test read."""
    known: Sequence[str] = ()
    """The tests that did not pass with those either."""


def chosen(builds: Sequence[Build], usage: Usage, added: Collection[str]) -> list[Build]:
    """Return the builds to make before a run, in order. `added` are those that `lacking` has asked for."""
    wanted = {*usage.used, *added}.union(
        one.name for one in builds if one.is_declared and one.name not in usage.spared
    )
    wanted.update(name for one in builds if one.name in wanted for name in one.needs)
    return [one for one in builds if one.name in wanted]


def lacking(
    unmade: Iterable[Build], usage: Usage, not_passed: Sequence[Result], has_crashed: bool
) -> set[str]:
    """Return the builds without which a run's results cannot be trusted."""
    is_surprise = has_crashed or not {result.id for result in not_passed} <= set(usage.known)
    texts = {f"{result.file} {result.failure.message}" for result in not_passed if result.failure}
    return {
        one.name
        for one in unmade
        if (one.is_declared and is_surprise)
        or (one.is_imported and has_crashed)
        or (one.sign and any(re.match(one.sign, text) for text in texts))
    }


def learned(
    usage: Usage, made: Sequence[Product], read: Collection[str], not_passed: Sequence[Result], is_whole: bool
) -> Usage:
    """Return `usage` after a run that lacked no build. `read` names those whose outputs it read."""
    if is_whole:
        # A build with no outputs works elsewhere, as on a database, so nothing shows whether it is needed.
        spared = {*usage.spared, *(one.build for one in made if one.outputs)}
        used, known = set(read), set[str]()
    else:
        spared, used, known = set(usage.spared), {*usage.used, *read}, set(usage.known)
    spared -= used
    known.update(result.id for result in not_passed)
    return Usage(sorted(used), sorted(spared), sorted(known) if spared else [])


class Products:
    """The builds that a checkout has, by their outputs."""

    def __init__(self, made: Sequence[Product] = ()) -> None:
        self.made = made
        self.by_output = {path: one for one in made for path in one.outputs}

    def at(self, path: str) -> list[Product]:
        """Return the builds that made the file `path`, or anything in the folder `path`."""
        return [self.by_output[path]] if path in self.by_output else self._by_folder.get(path, [])

    def behind(self, products: Iterable[Product]) -> list[Product]:
        """Return `products`, and the builds whose outputs went into them."""
        found = list(products)
        for one in found:
            found += {self.by_output[path] for path in one.borrowed if path in self.by_output}.difference(
                found
            )
        return found

    def inputs_of(self, builds: Collection[str]) -> frozenset[str]:
        """Return the tracked files that went into these builds, and into those with no outputs to follow."""
        products = (one for one in self.made if one.build in builds or one in self.unseen)
        return frozenset[str]().union(*(one.inputs for one in self.behind(products)))

    @cached_property
    def unseen(self) -> list[Product]:
        """The builds whose use no trace shows: they work outside the checkout, or in an installed package."""
        return [
            one
            for one in self.made
            if not one.outputs or any("node_modules/" in path for path in one.outputs)
        ]

    @cached_property
    def _by_folder(self) -> dict[str, list[Product]]:
        found: dict[str, list[Product]] = {}
        for one in self.made:
            for folder in folders_of(one.outputs):
                found.setdefault(folder, []).append(one)
        return found
