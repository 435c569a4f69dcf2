"""`Workspace`: the packages of a project, with their manifests and their dependencies on each other."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename, dirname, join, normpath
from typing import Any

from git_tbase.core.graphs import after_dependencies
from git_tbase.core.paths import is_under, upwards_from
from git_tbase.languages.javascript.workspace import managers
from git_tbase.languages.javascript.workspace.managers import MANAGERS, PNPM_FILE
from git_tbase.runners.common.manifests import decode, parse_json, table
from git_tbase.runners.project_folder import Content

MANIFEST = "package.json"
LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
}
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
# A string, which stays, or what JSON with comments has beyond JSON.
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*[\s\S]*?\*/')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])')


class Workspace:
    """The workspace that holds a folder. A project without one has no `members`."""

    def __init__(self, content: Content, folder: str) -> None:
        self.content = content
        self._settings: dict[str, dict[str, Any]] = {}
        self._by_name: dict[str, str] = {}
        declared = next(filter(self._declares_packages, upwards_from(folder)), None)
        self.exists = declared is not None
        self.top = folder if declared is None else declared

    def settings(self, folder: str, *names: str) -> dict[str, Any]:
        """Return the first of these JSON files that the folder has. It may hold comments."""
        paths = (normpath(join(folder, name)) for name in names)
        path = next((path for path in paths if path in self.content.files), "")
        if path not in self._settings:
            self._load([path])
        return self._settings[path]

    def manifest(self, folder: str) -> dict[str, Any]:
        return self.settings(folder, MANIFEST)

    def scripts(self, folder: str) -> dict[str, Any]:
        return table(self.manifest(folder), "scripts")

    def name(self, folder: str) -> str:
        """Return the name of the package in `folder`, or else the folder."""
        return str(
            self.manifest(folder).get("name") or self.settings(folder, "project.json").get("name") or folder
        )

    def has(self, name: str) -> bool:
        """Return whether the top folder has this file."""
        return join(self.top, name) in self.content.files

    @cached_property
    def manager(self) -> str:
        """The package manager's program."""
        named = str(self.manifest(self.top).get("packageManager")).partition("@")[0]
        files = {PNPM_FILE: "pnpm", **LOCK_FILES}
        return named if named in MANAGERS else next((files[name] for name in files if self.has(name)), "npm")

    @cached_property
    def members(self) -> list[str]:
        """The folders of the packages, each after those that it depends on."""
        folders = self.folders_with(MANIFEST) if self.exists else []
        if not folders:
            return []
        self._load([join(folder, MANIFEST) for folder in folders])
        inside = [folder.removeprefix(join(self.top, "")) for folder in folders]
        programs = self.content.worktree / self.top / "node_modules/.bin"
        manager = "pnpm" if self.has(PNPM_FILE) else self.manager.replace("pnpm", "npm")
        found = managers.members(manager, self._top_files(), inside, programs, self.content.cache)
        listed = [join(self.top, folder) for folder in found]
        self._by_name = {self.name(folder): folder for folder in listed}
        return after_dependencies(listed, self._declared)

    def folders_with(self, name: str) -> list[str]:
        """Return the folders below the top that have a file of this name."""
        paths = (
            path for path in self.content.files if path.endswith(f"/{name}") and is_under(path, self.top)
        )
        folders = {dirname(path) for path in paths if "node_modules" not in path.split("/")}
        return sorted(folder for folder in folders - {self.top} if not {"..", "."} & set(folder.split("/")))

    def dependencies(self, folder: str) -> list[str]:
        """Return the packages that the one in `folder` depends on directly."""
        return list(self._declared(folder)) if self.members else []

    def with_dependencies(self, folders: Iterable[str]) -> list[str]:
        """Return `folders` and all that they depend on, however indirectly, each after its dependencies."""
        return after_dependencies(folders, self._declared) if self.members else list(folders)

    def matching(self, filters: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Return those of `folders` that the filters of a `FanOut` choose."""
        wanted = [self._chosen_by(one, folders) for one in filters if not one.startswith("!")]
        unwanted = set[str]().union(*(self._chosen_by(one[1:], folders) for one in filters if one[:1] == "!"))
        chosen = set[str]().union(*wanted) if wanted else set(folders)
        return [folder for folder in folders if folder in chosen - unwanted]

    def _chosen_by(self, selector: str, folders: Sequence[str]) -> set[str]:
        """Apply one selector. A revision, as in `...[main]`, chooses all: tbase sees what has changed."""
        glob = re.sub(r"^\.\.\.\^?|\^?\.\.\.$|\.{0,3}\[.*\]|^\{([^,]*)\}", r"\1", selector)
        braces = re.fullmatch(r"(.*)\{(.*)\}(.*)", glob)
        globs = [f"{braces[1]}{one}{braces[3]}" for one in braces[2].split(",")] if braces else [glob or "*"]

        def is_named(folder: str, glob: str) -> bool:
            names = (self.name(folder), basename(self.name(folder)))
            place = normpath(join(self.top, glob))
            is_there = fnmatchcase(folder, place) or is_under(folder, place)
            return is_there or any(fnmatchcase(name, glob) for name in names)

        named = {folder for folder in folders if any(is_named(folder, glob) for glob in globs)}
        chosen = set(self.with_dependencies(named)) if selector.endswith("...") else set(named)
        if selector.startswith("..."):
            chosen.update(
                folder for folder in folders if named.intersection(self.with_dependencies([folder]))
            )
        return chosen

    def _declared(self, folder: str) -> Iterator[str]:
        for section in _SECTIONS:
            for name, wanted in table(self.manifest(folder), section).items():
                alias = re.fullmatch(r"workspace:(@?[^@]+)@.*", str(wanted))
                if (found := self._by_name.get(alias[1] if alias else name)) not in (None, folder):
                    yield str(found)

    def _declares_packages(self, folder: str) -> bool:
        files = (join(folder, name) for name in (PNPM_FILE, "lerna.json"))
        return bool(self.manifest(folder).get("workspaces")) or any(
            path in self.content.files for path in files
        )

    def _top_files(self) -> dict[str, str]:
        """Return the least that declares the same workspace to its manager."""
        own, lerna = self.manifest(self.top), self.settings(self.top, "lerna.json")
        manifest = {"name": "top", "private": True}
        if self.manager != "npm" and "packageManager" in own:
            manifest["packageManager"] = own["packageManager"]  # Corepack starts no other version.
        if not self.has(PNPM_FILE):
            manifest["workspaces"] = own.get("workspaces") or lerna.get("packages") or ["packages/*"]
            return {MANIFEST: json.dumps(manifest)}
        path = join(self.top, PNPM_FILE)
        text = decode(self.content.read([path]).get(path, b""))
        # Its other keys name patches, plugins and versions, which are not there.
        packages = re.search(r"""(?m)^["']?packages["']? *:.*(?:\n(?![\w"']).*)*""", text)
        return {MANIFEST: json.dumps(manifest), PNPM_FILE: packages[0] if packages else "packages: ['.']"}

    def _load(self, paths: Sequence[str]) -> None:
        found = self.content.read([path for path in paths if path in self.content.files])
        for path in paths:
            text = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", decode(found.get(path, b""))))
            self._settings[path] = parse_json(text.encode(errors="replace") or b"{}")
