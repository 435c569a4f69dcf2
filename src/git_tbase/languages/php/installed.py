"""`ComposerPackages`: what Composer has installed, and which of it a traced run has used."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from posixpath import join, normpath
from typing import Any

from git_tbase.core.model import digest
from git_tbase.core.paths import upwards_from
from git_tbase.languages.php.manifests import MANIFESTS
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.installed import Package, PackageFinder, links_out_of
from git_tbase.runners.language import Requirement
from git_tbase.system import disk


def vendor_of(project: Path) -> str:
    """Return the folder, from `project`, in which Composer installs its packages."""
    return str(table(read_json(project / "composer.json"), "config").get("vendor-dir", "vendor"))


def keys_of(used: Iterable[str], root: str, vendor: str) -> set[str]:
    """Return the keys of the packages that hold the `used` files. All these paths are real and absolute."""
    if not vendor.startswith(f"{root}/"):
        return {MANIFESTS.all_packages}
    folder = os.path.relpath(vendor, root)
    inside = (path.removeprefix(f"{vendor}/") for path in used if path.startswith(f"{vendor}/"))
    names = {"/".join(path.split("/")[:2]) for path in inside}
    every = [f"{folder}/{name}" for name in _names_in(vendor)]
    return {f"{folder}/", *links_out_of(Path(root), every)} | {f"{folder}/{name}" for name in names} & {
        *every
    }


def _names_in(vendor: str | Path) -> Iterator[str]:
    """Yield the packages in `vendor`, and whatever else is there but Composer's autoloader and launchers."""
    for owner in disk.entries(vendor):
        if owner.is_dir() and owner.name != "bin":
            own = (each for each in disk.entries(owner.path) if owner.name != "composer" or each.is_dir())
            yield from (f"{owner.name}/{each.name}" for each in own if not each.name.startswith("."))
        elif owner.name not in ("bin", "autoload.php") and not owner.name.startswith("."):
            yield owner.name


class ComposerPackages(PackageFinder):
    """A key is a package's folder. With a slash, the vendor folder's stands for what the autoloader finds."""

    def find(self, key: str) -> Package:
        if key == MANIFESTS.all_packages:
            return self._everything()
        if key.endswith("/"):
            loading = [[name, each.get("autoload"), each.get("extra")] for name, each in self._listed.items()]
            return Package(facts=[*map(json.dumps, loading), *_names_in(self.root / key)])
        return self._package(key)

    def versions(self, name: str, folder: str, every_copy: bool) -> set[str]:
        listed = self._listed if folder == self.suite.root else listed_in(self.root / folder)
        if name in listed:
            return {str(listed[name].get("version", ""))}
        stand_ins = (table(each, key) for each in listed.values() for key in ("replace", "provide"))
        is_unlisted = (self.root / folder / vendor_of(self.root / folder) / name).exists()
        return {""} if is_unlisted or any(name in names for names in stand_ins) else set()

    def is_left_over(self, name: str, declared: Collection[Requirement]) -> bool:
        names = {
            name,
            *(one for key in ("replace", "provide") for one in table(self._listed.get(name, {}), key)),
        }
        asked = {one for each in self._listed.values() for one in table(each, "require")}
        return name in self._listed and names.isdisjoint(asked.union(each.name for each in declared))

    def _package(self, key: str) -> Package:
        path, name = self.root / key, "/".join(key.split("/")[-2:])
        listed = self._listed.get(name, {})
        # A link into the repository leads to the project's own code.
        if not path.exists() or (path.is_symlink() and not links_out_of(self.root, [key])):
            return Package()
        is_generated = not listed or table(listed, "dist").get("type") == "path"
        # Pest keeps the results of its last run in its own folder.
        skipped = {".git", f"{path}/.temp"} if name.startswith("pestphp/") else {".git"}
        return Package(
            f"{name}=={listed.get('version', '')}" if listed else "",
            [str(path)],
            skipped={*skipped, f"{path}/vendor"} if path.is_symlink() else skipped,
            generated=[str(path)] if is_generated and not path.is_symlink() else [],
        )

    def _everything(self) -> Package:
        vendors = [normpath(join(one, vendor_of(self.root / one))) for one in upwards_from(self.suite.root)]
        keys = [f"{vendor}/{name}" for vendor in vendors for name in _names_in(self.root / vendor)]
        lists = (self.root / vendor / "composer/installed.json" for vendor in vendors)
        content = b"".join(path.read_bytes() for path in lists if path.is_file())
        return Package.joined(f"vendor=={digest(content)[:12]}" if content else "", keys, self._package)

    @cached_property
    def _listed(self) -> dict[str, dict[str, Any]]:
        return listed_in(self.root / self.suite.root)


def listed_in(project: Path) -> dict[str, dict[str, Any]]:
    """Return what Composer has installed for a project, by name."""
    listed = read_json(project / vendor_of(project) / "composer/installed.json").get("packages")
    if not isinstance(listed, list):
        return {}
    return {str(package.get("name")): package for package in listed if isinstance(package, dict)}
