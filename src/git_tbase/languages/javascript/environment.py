"""JavaScript's part in preparing a run: node_modules is copied into a scratch checkout."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.paths import upwards_from
from git_tbase.core.settings import Suite
from git_tbase.scratch.environment import Environment
from git_tbase.system import disk

if TYPE_CHECKING:
    from git_tbase.scratch.redirect import Redirect
    from git_tbase.scratch.slots import Slot

# What tools cache inside node_modules is about the worktree's code, and changes at every run there.
TOOL_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".vitest-cache", ".tmp")


class NodeEnvironment(Environment):
    """The packages that npm, pnpm or Yarn installed."""

    needed_files = (r"\.pnp\.(cjs|loader\.mjs|data\.json)",)
    caches = (r"\.eslintcache",)
    files_with_paths = (r"(.*/)?node_modules/\.bin/[^/]+",)  # pnpm's launchers
    import_path_variables = ("NODE_PATH",)

    def __init__(self, worktree: Path) -> None:
        self._worktree = worktree

    def activate(
        self, suite: Suite, slot: "Slot", redirect: "Redirect", env: dict[str, str]
    ) -> Mapping[str, Path]:
        from git_tbase.languages.javascript.plug_and_play import MAPS, relocated

        folders = () if redirect.root == self._worktree else upwards_from(suite.root)
        for path in (Path(folder, name) for folder in folders for name in MAPS):
            if (copy := redirect.root / path).is_file():
                text = copy.read_text("utf-8")
                if (moved := relocated(text, self._worktree / path.parent, copy.parent)) != text:
                    copy.write_text(moved, "utf-8")
        return {}

    def is_package_folder(self, folder: Path) -> bool:
        return folder.name == "node_modules" and os.path.isdir(folder)

    def build_command(self, folder: Path) -> str | None:
        from git_tbase.runners.common.manifests import read_json, table

        return "npm run build" if "build" in table(read_json(folder / "package.json"), "scripts") else None

    def packages_in(self, folder: str) -> Iterator[str]:
        for entry in disk.entries(folder):
            holds_packages = entry.name.startswith(("@", ".pnpm")) and entry.is_dir(follow_symlinks=False)
            if holds_packages:
                yield from (f"{entry.name}/{package}" for package in self.packages_in(entry.path))
            elif entry.name not in TOOL_CACHES:
                yield entry.name
