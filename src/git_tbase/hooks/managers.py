"""Hook managers that own the hooks folder, and so drop a hook that `install` puts there: lefthook and husky.

Their configs are searched as text: a YAML parser would be a dependency for this alone.
"""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.model import to_text
from git_tbase.git.repository import Repository
from git_tbase.hooks.shim_files import content
from git_tbase.hooks.stages import GATE, STAGES

LEFTHOOK_CONFIGS = [
    f"{start}lefthook{local}.{suffix}"
    for start in ("", ".", ".config/")
    for local in ("", "-local")
    for suffix in ("yml", "yaml", "toml", "json", "jsonc")
]
LEFTHOOK_SCRIPTS = (".lefthook", ".lefthook-local", ".config/lefthook", ".config/lefthook-local")
# lefthook skips a pre-push command, but not a script, when it sees no changed file on the current branch.
LEFTHOOK_RECIPE = f"""\
put this line in the executable script .lefthook/{GATE}/tbase:
git tbase hook {GATE} "$@"
and this in lefthook's config, then run: lefthook install
{GATE}:
  scripts:
    tbase:
      runner: sh
      use_stdin: true"""


class Manager(NamedTuple):
    """A hook manager that this repository uses."""

    name: str
    install_command: str
    scripts: dict[str, str]
    """For each stage, the text of what it is configured to run."""
    installed: list[str]
    """The stages at which git starts it."""
    recipe: str
    """How to have it run the gate."""


def find(repo: Repository, hooks_folder: Path) -> Manager | None:
    """The manager that has the hooks folder, or that will take it once it is installed."""
    found = [manager for manager in (_lefthook(repo, hooks_folder), _husky(repo, hooks_folder)) if manager]
    return max(found, key=lambda manager: bool(manager.installed), default=None)


def is_generated_by_husky(folder: Path) -> bool:
    """Whether this is husky's `_`, whose hooks run the scripts in the folder above."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "husky.sh").exists())


def lines_to_add(folder: Path) -> str:
    """How to call tbase from the user's own scripts in `folder`."""
    lines = (
        f"add this line to the executable script {shlex.quote(str(folder / GATE))}, "
        "ahead of any that reads stdin:",
        f'git tbase hook {GATE} "$@" || exit',
        f"and, to run tests ahead of time, this one to each of {', '.join(STAGES[1:])}:",
        'git tbase hook "$(basename "$0")" "$@" || true',
    )
    return "\n".join(lines)


def lefthook_config(repo: Repository) -> str:
    return "\n".join(_text(repo.root / name) for name in LEFTHOOK_CONFIGS)


def _lefthook(repo: Repository, hooks_folder: Path) -> Manager | None:
    config = lefthook_config(repo)
    if not config.strip():
        return None
    scripts = {}
    for stage in STAGES:
        files = (file for folder in LEFTHOOK_SCRIPTS for file in (repo.root / folder / stage).glob("*"))
        listed = [_text(file) for file in files if stage in config and file.name in config]
        scripts[stage] = "\n".join([config, *listed])
    installed = [stage for stage in STAGES if "call_lefthook" in _text(hooks_folder / stage)]
    return Manager("lefthook", "lefthook install", scripts, installed, LEFTHOOK_RECIPE)


def _husky(repo: Repository, hooks_folder: Path) -> Manager | None:
    if is_generated_by_husky(hooks_folder):
        folder = hooks_folder.parent
    else:
        folder = repo.root / ".husky"
        set_up_by_npm = re.search(
            r'"(prepare|postinstall)"\s*:\s*"[^"]*\bhusky', _text(repo.root / "package.json")
        )
        if not (folder.is_dir() or set_up_by_npm):
            return None
    scripts = {stage: _text(folder / stage) for stage in STAGES}
    # Before version 9, husky has git run the scripts themselves.
    has_hooks_path = folder in (hooks_folder, hooks_folder.parent)
    installed = [stage for stage in STAGES if has_hooks_path and (hooks_folder / stage).exists()]
    return Manager("husky", "npx husky", scripts, installed, lines_to_add(folder))


def _text(path: Path) -> str:
    return to_text(content(path))
