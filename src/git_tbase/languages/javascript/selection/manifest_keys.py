"""Which keys of a changed package.json count: those that a tool, Node or the test script uses."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from posixpath import join
from typing import Any

from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import as_text
from git_tbase.runners.common.manifests import parse_json, table
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.function_selector import Analysis

MANIFEST = "package.json"
OBSERVED = DependencyKind.PART.of("")
# Native code reads these, where no tracer sees it. So may it any key that names a module.
_NATIVE = ("name", "type", "main", "browser", "exports", "imports", "browserslist", "workspaces")
_NAMES_A_MODULE = re.compile(r'"[^" ]*(?:\.[cm]?[jt]sx?|\.vue|\.svelte|/index)"')


def used_key(path: str, analysis: Analysis, suite: Suite) -> str | None:
    """Return a changed key of the manifest at `path` that the run may use; `*` if there is no telling."""
    old, new = (parse_json(text or b"{}") for text in (analysis.change.old(path), analysis.sources.get(path)))
    if not (old and new and all(OBSERVED in members for members in analysis.record.shared.values())):
        return "*"
    for key in _differing(old, new):
        is_seen = DependencyKind.PART.of(path, key) in analysis.dependencies
        # A tool may have looked for a key that was not there.
        if is_seen or key in _NATIVE or (key in old) != (key in new):
            return key
        if any(_NAMES_A_MODULE.fullmatch(json.dumps(each[key])) for each in (old, new)):
            return key
    if scripts := _differing(table(old, "scripts"), table(new, "scripts")):
        above = {MANIFEST, join(suite.root, MANIFEST)} & analysis.change.files.keys()
        manifests = [old, new, *map(parse_json, analysis.change.new(above).values())]
        commands = ["test", as_text(suite.command), as_text(suite.setup), suite.task.command]
        if not _scripts_behind(commands, [table(each, "scripts") for each in manifests]).isdisjoint(scripts):
            return "scripts"
    return None


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    # As text, since the order within `exports` matters.
    return [key for key in {**old, **new} if json.dumps(old.get(key)) != json.dumps(new.get(key))]


def _scripts_behind(commands: Iterable[str], tables: Collection[Mapping[str, Any]]) -> set[str]:
    """Return the scripts that these commands may start, however indirectly."""
    found: set[str] = set()
    queue = list(commands)
    for command in queue:
        words = re.findall(r"[^\s'\"&|;]+", command.replace("npm:", ""))
        for name in {name for scripts in tables for name in scripts} - found:
            if any(fnmatchcase(name, hook + word) for word in words for hook in ("", "pre", "post")):
                found.add(name)
                queue += (str(scripts[name]) for scripts in tables if name in scripts)
    return found
