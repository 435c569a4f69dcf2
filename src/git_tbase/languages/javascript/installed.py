"""`NodePackages`: what npm, pnpm, Yarn or Bun has installed in node_modules.

A key is a package's folder, from the top of the repository. With a slash, a node_modules folder's stands for
the names in it, since an import that found nothing may now find one of those.
"""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from posixpath import dirname, join

from git_tbase.core.model import digest
from git_tbase.core.paths import upwards_from
from git_tbase.languages.javascript.environment import TOOL_CACHES
from git_tbase.languages.javascript.manifests import MANIFESTS
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.installed import Package, PackageFinder, links_out_of
from git_tbase.runners.language import Requirement
from git_tbase.system import disk

MODULES = "node_modules"
_LISTS = (".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml")
# pnpm, Bun and Yarn can keep each release in a folder of a store, with links to its dependencies beside it.
STORES = (".pnpm", ".bun", ".store")
_IN_STORE = re.compile(rf"(.*{MODULES}/\.\w+)/([^/]+)(/{MODULES}/.+)")


def key_of(path: str) -> str:
    """Return the key of the package at `path`. A store's folder may be named after a URL with a token."""
    stored = _IN_STORE.fullmatch(path)
    return f"{stored[1]}/{digest(stored[2])[:12]}{stored[3]}" if stored else path


def name_of(path: str) -> str:
    """Return the name under which the package at `path` is imported."""
    return path.rpartition(f"{MODULES}/")[2]


def names_in(modules: str | Path) -> Iterator[str]:
    """Yield the names of the packages in a node_modules folder."""
    for entry in disk.entries(modules):
        if entry.name.startswith("@"):
            yield from (f"{entry.name}/{name}" for name in names_in(entry.path))
        elif not entry.name.startswith(".") or (entry.is_dir() and is_package(entry.name)):
            yield entry.name


def is_package(name: str) -> bool:
    """Return whether a folder of this name in node_modules holds code, installed or generated."""
    return name not in (".bin", *STORES, *TOOL_CACHES)


class NodePackages(PackageFinder):
    """Finds packages by their keys, and by their names."""

    def find(self, key: str) -> Package:
        if key == MANIFESTS.all_packages:
            return self._everything()
        if key.endswith("/"):
            facts = [*names_in(self.root / key), *self._plug_and_play(dirname(key[:-1]))]
            return Package(facts=facts, is_built=True)
        stored = _IN_STORE.fullmatch(key)
        path = f"{stored[1]}/{self._in_store(stored[1]).get(stored[2])}{stored[3]}" if stored else key
        return self._package(path)

    def versions(self, name: str, folder: str, every_copy: bool) -> set[str]:
        above = upwards_from(folder)
        if any(map(self._plug_and_play, above)):
            return {""}
        if every_copy:
            paths = [path for path in self._all_paths if name_of(path) == name]
        else:
            paths = [path for one in above if (self.root / (path := join(one, MODULES, name))).exists()][:1]
        return {
            "" if self._is_own(path) else str(read_json(self.root / path / "package.json").get("version", ""))
            for path in paths
        }

    def is_left_over(self, name: str, declared: Collection[Requirement]) -> bool:
        if not any(name_of(path) == name and not self._is_own(path) for path in self._all_paths):
            return False
        manifests = (read_json(self.root / path / "package.json") for path in self._all_paths)
        groups = ("dependencies", "optionalDependencies", "peerDependencies")
        return not any(name in table(manifest, group) for manifest in manifests for group in groups)

    def installs(self, folder: str) -> bool:
        name = str(read_json(self.root / folder / "package.json").get("name"))
        links = (self.root / modules / name for modules in self.module_folders)
        return any(link.is_symlink() and link.resolve() == (self.root / folder).resolve() for link in links)

    @cached_property
    def module_folders(self) -> list[str]:
        """The node_modules of the suite's folder, of those above it, and of every package.json."""
        projects = {dirname(path) for path in self.files if path.endswith("package.json")}
        projects.update(upwards_from(self.suite.root))
        folders = (join(project, MODULES) for project in sorted(projects))
        return [folder for folder in folders if os.path.isdir(self.root / folder)]

    def _package(self, path: str) -> Package:
        top = f"{self.root}/{path}"
        if not os.path.exists(top) or self._is_own(path):
            return Package()
        manifest = read_json(Path(top, "package.json"))
        facts = list(names_in(f"{top}/{MODULES}")) if os.path.isdir(f"{top}/{MODULES}") else []
        if os.path.islink(top) and (target := _IN_STORE.fullmatch(os.path.realpath(top))):
            facts.append(target[2])
        if _IN_STORE.fullmatch(path):
            beside = top.removesuffix(name_of(path))
            links = (beside + name for name in names_in(beside))
            facts += [os.readlink(link) for link in links if os.path.islink(link)]
        is_for_a_platform = bool(manifest.get("os") or manifest.get("cpu"))
        is_released = "version" in manifest and "file+" not in path
        # What node-gyp compiles on the spot holds the paths of the machine.
        is_compiled_here = os.path.exists(f"{top}/build/config.gypi")
        return Package(
            f"{name_of(path)}=={manifest['version']}"
            if "version" in manifest and not is_for_a_platform
            else "",
            [top],
            skipped={MODULES, ".git", *([f"{top}/build"] if is_compiled_here else [])},
            facts=facts,
            # A package's optional dependencies are, as a rule, one for each platform.
            is_built=is_for_a_platform or is_compiled_here or bool(manifest.get("optionalDependencies")),
            generated=[] if is_released else [top],
        )

    def _everything(self) -> Package:
        above = upwards_from(self.suite.root)
        lists = (self.root / folder / MODULES / name for folder in above for name in _LISTS)
        content = b"".join(path.read_bytes() for path in lists if path.is_file())
        release = f"{MODULES}=={digest(content)[:12]}" if content else ""
        whole = Package.joined(release, self._all_paths, self._package)
        return whole._replace(
            facts=[*whole.facts, *(one for each in above for one in self._plug_and_play(each))]
        )

    @cached_property
    def _all_paths(self) -> list[str]:
        """The path of every package, at any depth. Of the links, only the project's own count."""
        found, queue = [], list(self.module_folders)
        while queue:
            modules = queue.pop()
            for store in (f"{modules}/{name}" for name in STORES if modules in self.module_folders):
                queue += [f"{store}/{name}/{MODULES}" for name in self._in_store(store).values()]
                # Yarn's layout.
                unnamed = (f"{store}/{name}/package" for name in self._in_store(store).values())
                found += [path for path in unnamed if os.path.isdir(f"{self.root}/{path}")]
            for path in (f"{modules}/{name}" for name in names_in(f"{self.root}/{modules}")):
                is_link = os.path.islink(f"{self.root}/{path}")
                if not is_link or modules in self.module_folders:
                    found.append(path)
                if not is_link and os.path.isdir(f"{self.root}/{path}/{MODULES}"):
                    queue.append(f"{path}/{MODULES}")
        return found

    def _in_store(self, store: str) -> dict[str, str]:
        """Return the names of a store's folders, by what stands for each in a key."""
        if store not in self._stores:
            self._stores[store] = {
                digest(each.name)[:12]: each.name for each in disk.entries(self.root / store)
            }
        return self._stores[store]

    @cached_property
    def _stores(self) -> dict[str, dict[str, str]]:
        return {}

    def _is_own(self, path: str) -> bool:
        """Return whether `path` is a link to one of the workspace's own packages."""
        top = f"{self.root}/{path}"
        is_source = os.path.islink(top) and f"/{MODULES}/" not in os.path.realpath(top)
        return is_source and not links_out_of(self.root, [path])

    def _plug_and_play(self, folder: str) -> list[str]:
        """Return a digest of Yarn's map of archives, if `folder` has one. It names each release and patch."""
        maps = (self.root / folder / name for name in (".pnp.cjs", ".pnp.data.json"))
        return [digest(path.read_bytes()) for path in maps if path.is_file()]
