"""Hook managers that own the hooks folder, and so drop a hook that `install` puts there.

They are lefthook, husky and simple-git-hooks. Their settings come in many formats, and are searched as text.
"""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from git_tbase.git.repository import Repository
from git_tbase.hooks import simple_git_hooks
from git_tbase.hooks.stages import GATE, STAGES
from git_tbase.system import disk

CALL = f'git tbase hook {GATE} "$@"'
LEFTHOOK_CONFIGS = [
    f"{start}lefthook{local}.{suffix}"
    for local in ("", "-local")
    for start in ("", ".", ".config/")
    for suffix in ("yml", "yaml", "toml", "json", "jsonc")
]
LEFTHOOK_SCRIPTS = (".lefthook", ".lefthook-local", ".config/lefthook", ".config/lefthook-local")
# lefthook skips a pre-push command, but not a script, when it sees no changed file on the current branch.
LEFTHOOK_RECIPE = f"""\
put this line in the executable script .lefthook/{GATE}/tbase:
{CALL}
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
    """How to have it run the gate, for settings that tbase cannot edit."""
    settings: Path
    """The file in which the gate is called, or would be."""

    def calls_tbase(self, stage: str) -> bool:
        return calls(self.scripts[stage], stage)


def find(repo: Repository, hooks_folder: Path) -> Manager | None:
    """The manager that has the hooks folder, or that will take it once it is installed."""
    found = filter(None, (look(repo, hooks_folder) for look in (_lefthook, _husky, _simple_git_hooks)))
    return max(found, key=lambda manager: bool(manager.installed), default=None)


def calls(script: str, stage: str) -> bool:
    """Whether `script` has a line, not commented out, that runs `tbase hook` for this stage."""
    return bool(re.search(rf'^[^#\n]*tbase"? hook ({stage}|"?\$)', script, re.MULTILINE))


def is_generated_by_husky(folder: Path) -> bool:
    """Whether this is husky's `_`, whose hooks run the scripts in the folder above."""
    return folder.name == "_" and (folder.parent.name == ".husky" or (folder / "husky.sh").exists())


def lines_to_add(folder: Path) -> str:
    """How to call tbase from the user's own scripts in `folder`."""
    lines = (
        f"add this line to the executable script {shlex.quote(str(folder / GATE))}, "
        "ahead of any that reads stdin:",
        f"{CALL} || exit",
        f"and, to run tests ahead of time, this one to each of {', '.join(STAGES[1:])}:",
        'git tbase hook "$(basename "$0")" "$@" || true',
    )
    return "\n".join(lines)


def lefthook_config(repo: Repository) -> str:
    return "\n".join(disk.text(repo.root / name) for name in LEFTHOOK_CONFIGS)


def lefthook_folders(config: str) -> list[str]:
    """The folder of scripts that lefthook's config names, if it names one."""
    return re.findall(r"""^[^#\n]*\bsource_dir["']?\s*[:=]\s*["']?([^"'\s,]+)""", config, re.MULTILINE)


def _lefthook(repo: Repository, hooks_folder: Path) -> Manager | None:
    config = lefthook_config(repo)
    if not config.strip():
        return None
    scripts = {}
    for stage in STAGES:
        files = (
            file
            for folder in (*lefthook_folders(config), *LEFTHOOK_SCRIPTS)
            for file in (repo.root / folder / stage).glob("*")
        )
        listed = [disk.text(file) for file in files if stage in config and file.name in config]
        scripts[stage] = "\n".join([config, *listed])
    installed = [stage for stage in STAGES if "call_lefthook" in disk.text(hooks_folder / stage)]
    settings = next(repo.root / name for name in LEFTHOOK_CONFIGS if (repo.root / name).is_file())
    return Manager("lefthook", "lefthook install", scripts, installed, LEFTHOOK_RECIPE, settings)


def _husky(repo: Repository, hooks_folder: Path) -> Manager | None:
    if is_generated_by_husky(hooks_folder):
        folder = hooks_folder.parent
    else:
        folder = repo.root / ".husky"
        set_up_by_npm = re.search(
            r'"(prepare|postinstall)"\s*:\s*"[^"]*\bhusky', disk.text(repo.root / "package.json")
        )
        if not (folder.is_dir() or set_up_by_npm):
            return None
    scripts = {stage: disk.text(folder / stage) for stage in STAGES}
    # Before version 9, husky has git run the scripts themselves.
    has_hooks_path = folder in (hooks_folder, hooks_folder.parent)
    installed = [stage for stage in STAGES if has_hooks_path and (hooks_folder / stage).exists()]
    return Manager("husky", "npx husky", scripts, installed, lines_to_add(folder), folder / GATE)


def _simple_git_hooks(repo: Repository, hooks_folder: Path) -> Manager | None:
    settings = simple_git_hooks.find(repo)
    if settings is None:
        return None
    file, command = settings
    entries = simple_git_hooks.entries(file)
    if entries and entries.is_plain and not entries.has(GATE):
        preserved = entries.source("preserveUnused")
        if preserved == "true" or GATE in preserved:
            return None
    scripts = {stage: entries.source(stage) if entries else disk.text(file) for stage in STAGES}
    # It copies each command into the hook, so a new one counts only once it has run again.
    written = {stage: disk.text(hooks_folder / stage) for stage in STAGES}
    installed = [
        stage
        for stage, hook in written.items()
        if "SKIP_SIMPLE_GIT_HOOKS" in hook and calls(hook, stage) == calls(scripts[stage], stage)
    ]
    recipe = f"make this the start of the {GATE} command in {file}, then run: {command}\n{CALL} || exit"
    return Manager(simple_git_hooks.NAME, command, scripts, installed, recipe, file)
