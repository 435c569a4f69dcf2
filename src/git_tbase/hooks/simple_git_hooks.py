"""Finding the settings of simple-git-hooks, in the order in which it looks for them."""

import json
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from git_tbase.git import hooks
from git_tbase.git.repository import Repository
from git_tbase.system import disk

if TYPE_CHECKING:
    from git_tbase.hooks.js_objects import JsObject

NAME = "simple-git-hooks"
MANIFEST = "package.json"
FILES = (
    *(f"{dot}{NAME}.{suffix}" for dot in (".", "") for suffix in ("cjs", "js", "mjs")),
    *(f"{dot}{NAME}.json" for dot in (".", "")),
)


class Settings(NamedTuple):
    """Where simple-git-hooks is set up."""

    file: Path
    command: str
    """What writes the hooks from that file, when run in the top folder."""


def entries(file: Path) -> "JsObject | None":
    """Return the object of hooks and commands in a settings file, or None if the file computes it."""
    from git_tbase.hooks.js_objects import JsObject

    whole = JsObject.exported(disk.text(file), is_json=file.suffix == ".json")
    return whole and whole.child(NAME) if file.name == MANIFEST else whole


def find(repo: Repository) -> Settings | None:
    """Return the settings in the top folder, or those of a package below it that installs the tool."""
    nested = (repo.root / path for path in hooks.tracked_files(repo, f"*/{MANIFEST}"))
    for manifest in (repo.root / MANIFEST, *nested):
        folder, text = manifest.parent, disk.text(manifest)
        # A script may name a file of any name as the tool's argument.
        arguments = re.findall(rf"{NAME} +([^\s\"&|;]+)", text)
        named = [name for name in arguments if (folder / name).is_file()][:1]
        is_used = folder == repo.root or re.search(rf'"{NAME}"\s*:\s*"', text)
        file = folder / named[0] if named else is_used and _file_in(folder)
        if file:
            enter = "" if folder == repo.root else f"cd {shlex.quote(str(folder.relative_to(repo.root)))} && "
            return Settings(file, enter + shlex.join(["npx", NAME, *named]))
    return None


def _file_in(folder: Path) -> Path | None:
    for name in FILES:
        if (folder / name).is_file():
            return folder / name
    try:
        entry = json.loads(disk.content(folder / MANIFEST))[NAME]
    except (ValueError, LookupError, TypeError):
        return None
    if not isinstance(entry, str):
        return folder / MANIFEST
    # A string leads to the settings elsewhere.
    places = (folder / entry, *(folder / entry / name for name in (*FILES, MANIFEST)))
    return next(filter(Path.is_file, places), None)
