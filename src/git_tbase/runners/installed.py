"""`InstalledPackages`: what is installed now, behind the keys that a run reports in `Report.packages`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from git_tbase.core import packages
from git_tbase.core.model import Files, digest
from git_tbase.core.settings import Suite
from git_tbase.runners.language import Requirement
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment
from git_tbase.system.tree_digests import TreeDigests


class Package(NamedTuple):
    """What one key stands for. With no field set, nothing is installed."""

    release: str = ""
    """As "name==version"."""
    paths: Sequence[str] = ()
    """The files and folders whose content counts."""
    skipped: Collection[str] = ()
    """Names and paths in those that differ from one install to the next."""
    facts: Sequence[str] = ()
    """Whatever else decides how it behaves, such as which other packages it finds."""
    is_built: bool = False
    """It differs by platform, even if it holds no machine code."""
    is_unversioned: bool = False
    """Its files change with no new version, so their digest stands for one."""
    generated: Sequence[str] = ()
    """Those of `paths` that came from no registry, and so may be made from the project's files."""

    @classmethod
    def joined(cls, release: str, keys: Iterable[str], find: Callable[[str], Self]) -> Self:
        """Return several packages as one."""
        parts = {key: find(key) for key in keys}
        return cls(
            release,
            [path for part in parts.values() for path in part.paths],
            {name for part in parts.values() for name in part.skipped},
            [f"{key} {part.release} {sorted(part.facts)}" for key, part in parts.items()],
            any(part.is_built for part in parts.values()),
            generated=[path for part in parts.values() for path in part.generated],
        )


class PackageFinder(ABC):
    """Finds one language's installed packages, for the suite of the project at `root`."""

    def __init__(self, root: Path, suite: Suite, files: Files, environment: Environment | None) -> None:
        self.root, self.suite, self.files, self.environment = root, suite, files, environment

    @abstractmethod
    def find(self, key: str) -> Package:
        """Return what a key stands for. `Manifests.all_packages` is a key too."""

    @abstractmethod
    def versions(self, name: str, folder: str, every_copy: bool) -> set[str]:
        """Return the version of a package that a manifest in `folder` gets, or those of all its copies.

        The set is empty if it is not installed, and holds "" if its version is not known.
        """

    def is_edited(self, key: str) -> bool:
        """Return whether a package's files are known not to be those that its installer wrote."""
        return False

    def is_left_over(self, name: str, declared: Collection[Requirement]) -> bool:
        """Return whether this is a registry's package that none of the `declared` ones brings along."""
        return False

    def installs(self, folder: str) -> bool:
        """Return whether the project in `folder` is itself among the packages, as in a workspace."""
        return False

    def applies(self, condition: str) -> bool:
        """Return whether a `Requirement.condition` is known to hold here."""
        return not condition

    def places(self) -> list[Path]:
        """Return the paths that an installer may have written into the packages' files."""
        return [self.root]

    def in_checkout(self, context: RunContext) -> Self:
        """Return a finder for what a prepared scratch checkout has."""
        return type(self)(context.root, self.suite, self.files, self.environment)


class InstalledPackages:
    """Describes packages as they were when this command first looked at each."""

    def __init__(self, finders: dict[str, PackageFinder], cache_file: Path) -> None:
        """`finders` are by their `Manifests.all_packages`. Any other key is the first one's."""
        self.finders = finders
        self._digests = TreeDigests(cache_file)
        self._found: dict[str, Package] = {}
        self._described: dict[str, str] = {}

    def find(self, key: str) -> Package:
        if key not in self._found:
            self._found[key] = self.finder(key).find(key) if self.finders else Package()
        return self._found[key]

    def is_altered(self, key: str) -> bool:
        """Return whether a package is known to hold more than a registry's release."""
        return bool(self.find(key).generated) or (bool(self.finders) and self.finder(key).is_edited(key))

    def describe(self, keys: Collection[str]) -> dict[str, str]:
        """Return what `Header.packages` would hold for these keys."""
        for key in keys:
            if key not in self._described:
                self._described[key] = self._describe(key)
        self._digests.save()
        return {key: self._described[key] for key in keys}

    def finder(self, key: str) -> PackageFinder:
        return self.finders.get(key) or next(iter(self.finders.values()))

    def _describe(self, key: str) -> str:
        package = self.find(key)
        if not (package.paths or package.facts):
            return package.release
        places = self.finder(key).places()
        trees = [self._digests.of(path, package.skipped, places) for path in package.paths]
        content = digest(repr([sorted(tree for tree, _ in trees), sorted(package.facts)]))[:12]
        is_built = package.is_built or any(is_built for _, is_built in trees)
        source = f"{key}==source.{trees[0][0]}" if package.is_unversioned else ""
        return packages.describe(", ".join(filter(None, [package.release, source])), content, is_built)


def links_out_of(root: Path, paths: Iterable[str]) -> list[str]:
    """Return those `paths` under `root` that are links to another project, where no tracer looks."""
    links = (path for path in paths if os.path.islink(root / path))
    return [path for path in links if not (root / path).resolve().is_relative_to(root.resolve())]
