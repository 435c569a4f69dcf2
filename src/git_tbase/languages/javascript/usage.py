"""Telling which packages a project's tests may load, from the names in its files."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from posixpath import basename, dirname

from git_tbase.core.debug import suppress_and_log
from git_tbase.runners.common.manifests import decode, read_json, table
from git_tbase.runners.language import Code

NAME = r"(?:@[\w.-]+/)?\w[\w.-]*"
QUOTED_NAME = re.compile(rf"""["'`]({NAME})(?=["'`/?])""")
MAY_NAME_PACKAGES = re.compile(r"(?:\.(?:[cm]?[jt]sx?|vue|svelte|astro|mdx|s?css|jsonc?)|(?:^|/)\.\w+rc)$")
NOT_LOADED_BY_TESTS = re.compile(r"lint(?:rc|\.config|-staged)|prettier|package-lock|npm-shrinkwrap")
# Runners and compilers find their plugins under other names: "jsdom" means jest-environment-jsdom.
TOOL = re.compile(r"(?!.*lint).*\b(?:jest|vitest|vite|babel|swc)\b")
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def packages_in_use(code: Code) -> dict[str, str]:
    """Return name -> installed version, for each package that the code names and all that those need."""
    if (code.worktree / ".pnp.cjs").exists():
        return {}  # Yarn Plug'n'Play keeps its packages in archives.
    names = set(_names_in(code))
    projects = [code.worktree / dirname(path) for path in code.paths if basename(path) == "package.json"]
    installed = cache(_installed_in)
    queue = deque(
        project / "node_modules" / name
        for project in projects
        for name in sorted(installed(project))
        if name in names
        or TOOL.match(name)
        or (name.startswith("@types/") and "ts-jest" in installed(project))
    )
    versions: dict[str, str] = {}
    seen = set()
    while queue:
        link = queue.popleft()
        folder = Path(os.path.realpath(link))  # Under pnpm, its dependencies lie beside the real folder.
        manifest = {} if folder in seen else read_json(folder / "package.json")
        seen.add(folder)
        versions.setdefault(link.as_posix().rpartition("/node_modules/")[2], str(manifest.get("version", "")))
        for name in (
            name for key in DEPENDENCIES if key != "devDependencies" for name in table(manifest, key)
        ):
            names.add(name)
            nearest = next((above for above in (folder, *folder.parents) if name in installed(above)), None)
            if nearest:
                queue.append(nearest / "node_modules" / name)
    return dict.fromkeys(names | {"jest", "vitest"}, "") | versions


def _names_in(code: Code) -> Iterator[str]:
    """Yield every word in the project's code and settings that could be the name of a package."""
    paths = [
        path
        for path in code.paths
        if MAY_NAME_PACKAGES.search(path) and not NOT_LOADED_BY_TESTS.search(basename(path))
    ]
    for path, content in code.read([*paths, ".tbase.toml"]).items():
        if basename(path) == "package.json":
            yield from _names_in_manifest(decode(content))
        else:
            yield from re.findall(NAME if path == ".tbase.toml" else QUOTED_NAME, decode(content))


def _names_in_manifest(text: str) -> Iterator[str]:
    """Yield the words in the scripts that may be part of a test run, and in the test tools' settings."""
    with suppress_and_log(ValueError, AttributeError):
        manifest = json.loads(text)
        scripts = table(manifest, "scripts")
        steps = [step for name, step in scripts.items() if re.search("test|build", name)]
        yield from re.findall(NAME, json.dumps([steps, manifest.get("jest"), manifest.get("babel")]))


def _installed_in(folder: Path) -> set[str]:
    """Return the names of the packages in the node_modules of `folder`."""
    modules = folder / "node_modules"
    found = (*modules.glob("[!.@]*"), *modules.glob("@*/*"))
    return {path.relative_to(modules).as_posix() for path in found}
