"""Installing and removing the native hooks, and checking that a clone's hooks will run.

A shim is the small shell script that git runs as a hook, and that starts tbase. A framework is pre-commit
or prek.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import to_text
from git_tbase.git import hooks
from git_tbase.git.repository import Repository
from git_tbase.hooks import shim_files
from git_tbase.hooks.background import control
from git_tbase.hooks.stages import GATE, STAGES
from git_tbase.system.folders import folders_for

PROGRAM = "git-tbase"
# Holds the shims that git's config points to.
CONFIG_FOLDER = "tbase-hooks"
FRAMEWORK_CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
FRAMEWORK_IDS = {
    "pre-push": "tbase-delta",
    "post-checkout": "tbase-baseline",
    "post-merge": "tbase-baseline-merge",
    "post-rewrite": "tbase-baseline-rewrite",
}


class Installed(NamedTuple):
    """The shims that were written, and whether git's config starts them rather than the hooks folder."""

    files: list[Path]
    in_config: bool


def install(repo: Repository, events: Events) -> Installed:
    """Write the shims to the hooks folder or, if it is not this clone's own, list them in git's config."""
    folder = hooks.hooks_folder(repo)
    in_config = not _is_private(repo, folder) and hooks.has_config_hooks(repo)
    if in_config:
        folder = repo.common_dir / CONFIG_FOLDER
    elif obstacle := _obstacle(repo, folder):
        raise _add_by_hand(folder, obstacle)

    with _explaining_write_errors():
        files = shim_files.put(folder, _program(), control.failure_note(folders_for(repo.common_dir)))
        _remove(repo, events, keep=folder)
    if in_config:
        for stage in STAGES:
            command = f'"$(git rev-parse --git-common-dir)/{CONFIG_FOLDER}/{stage}"'
            hooks.add_config_hook(repo, f"tbase-{stage}", stage, command)
    return Installed(files, in_config)


def uninstall(repo: Repository, events: Events) -> list[Path]:
    """Remove the shims, put back the hooks that they displaced, and return the removed files."""
    with _explaining_write_errors():
        return _remove(repo, events)


def native_gate(repo: Repository) -> Path | None:
    """The pre-push shim that git will run, if any."""
    return _active_shim(repo, hooks.hooks_folder(repo), GATE)


def problems(repo: Repository) -> list[SetupError]:
    """Each reason why a hook of tbase would not run in this clone, with its cure."""
    folder = hooks.hooks_folder(repo)
    active = {stage: _active_shim(repo, folder, stage) for stage in STAGES}
    by_hand = [stage for stage in STAGES if _calls(_commands(repo, folder, stage), stage)]
    configured = _framework_stages(repo)
    missing = [
        stage
        for stage in configured
        if not (active[stage] or stage in by_hand or "hook-impl" in _commands(repo, folder, stage))
    ]

    found = []
    if missing:
        types = " ".join(f"--hook-type {stage}" for stage in missing)
        cure = f"pre-commit install --allow-missing-config {types}"
        stages = ", ".join(missing)
        found.append(
            SetupError(
                "stage-not-installed",
                f"pre-commit's config has tbase at {stages}, but pre-commit is not installed there",
                "git tbase install" if repo.setting("core.hookspath") else cure,
            )
        )
    if not (active[GATE] or GATE in by_hand or GATE in configured):
        found.append(
            SetupError("no-gate", "no pre-push hook runs tbase, so no push is checked", "git tbase install")
        )
    for shim_folder in {shim.parent for shim in active.values() if shim}:
        program = shim_files.installed_program(shim_folder)
        if program is None or not os.access(program, os.X_OK):
            message = f"the hooks in {shim_folder} cannot find {program or shim_files.LIBRARY}"
            found.append(SetupError("tbase-not-found", message, "git tbase install"))
    return found


def _remove(repo: Repository, events: Events, keep: Path | None = None) -> list[Path]:
    """Remove the shims from every folder that `install` may have chosen, except `keep`.

    There are several, because `core.hooksPath` may have changed since.
    """
    in_config = repo.common_dir / CONFIG_FOLDER
    if keep != in_config:
        for stage in STAGES:
            if f"tbase-{stage}" in hooks.config_hooks(repo, stage):
                hooks.remove_config_hook(repo, f"tbase-{stage}")
    candidates = {hooks.hooks_folder(repo), (repo.common_dir / "hooks").resolve(), in_config} - {keep}
    ours = sorted(candidate for candidate in candidates if candidate and not _obstacle(repo, candidate))
    return [path for candidate in ours for path in shim_files.remove(candidate, events)]


def _is_private(repo: Repository, folder: Path) -> bool:
    """Whether `folder` is inside `.git`, and tbase may write there."""
    return repo.common_dir in folder.parents and not _obstacle(repo, folder)


def _obstacle(repo: Repository, folder: Path) -> str | None:
    """Why tbase must not write to `folder`, or None if it may."""
    if hooks.hooks_path_is_global(repo) and folder == hooks.hooks_folder(repo):
        return "is shared between repositories"
    if repo.common_dir in folder.parents:
        return None
    if repo.root not in (folder, *folder.parents):
        return "is outside this repository, and may be shared with others"
    if folder != _edited_by_hand(folder):
        return "is written anew by husky"
    return "is tracked" if folder == repo.root or hooks.holds_tracked_files(folder) else None


def _edited_by_hand(folder: Path) -> Path:
    """The folder of the user's own hooks. husky generates `.husky/_`, which runs those in `.husky`."""
    return folder.parent if folder.parts[-2:] == (".husky", "_") else folder


def _add_by_hand(folder: Path, obstacle: str) -> SetupError:
    """The error that tells the user which lines to add to their hooks."""
    script = shlex.quote(str(_edited_by_hand(folder) / GATE))
    lines = (
        f"add this line to the executable script {script}, ahead of any that reads stdin:",
        f'git tbase hook {GATE} "$@" || exit',
        f"and, to record baselines, this one to each of {', '.join(STAGES[1:])}:",
        'git tbase hook "$(basename "$0")" "$@" || true',
    )
    message = f"the hooks folder {folder} {obstacle}, and git before 2.54 has no other candidate for hooks"
    return SetupError("hooks-folder", message, "\n".join(lines))


def _active_shim(repo: Repository, folder: Path, stage: str) -> Path | None:
    """The shim that git will run at this stage, if any."""
    candidates = [folder]
    if f"tbase-{stage}" in hooks.config_hooks(repo, stage) and hooks.has_config_hooks(repo):
        candidates.append(repo.common_dir / CONFIG_FOLDER)
    for candidate in candidates:
        shim = shim_files.slot(candidate, stage)
        if shim_files.is_shim(shim) and os.access(shim, os.X_OK) and os.access(candidate / stage, os.X_OK):
            return shim
    return None


def _commands(repo: Repository, folder: Path, stage: str) -> str:
    """The text of whatever else git runs at this stage."""
    hook = folder / stage
    files = {hook, _edited_by_hand(folder) / stage} if os.access(hook, os.X_OK) else set()
    scripts = [to_text(shim_files.content(file)) for file in files if not shim_files.is_shim(file)]
    return "\n".join([*scripts, *hooks.config_hooks(repo, stage).values()])


def _calls(script: str, stage: str) -> bool:
    """Whether `script` has a line, not commented out, that runs `tbase hook` for this stage."""
    return bool(re.search(rf'^[^#\n]*tbase"? hook ({stage}|"?\$)', script, re.MULTILINE))


def _framework_stages(repo: Repository) -> list[str]:
    """The stages at which the framework's config lists tbase.

    The config is searched as text: a YAML parser would be a dependency for this alone.
    """
    text = "\n".join(to_text(shim_files.content(repo.root / name)) for name in FRAMEWORK_CONFIGS)
    ids = re.findall(r"^[^#\n]*?\bid\W+(tbase-[\w-]+)", text, re.MULTILINE)
    return [stage for stage in STAGES if FRAMEWORK_IDS[stage] in ids or _calls(text, stage)]


def _program() -> Path:
    """The path of git-tbase for the shims. Links are not resolved: one on PATH outlasts an upgrade."""
    started = Path(sys.argv[0])
    return started.absolute() if started.name == PROGRAM else Path(sys.executable).with_name(PROGRAM)


@contextmanager
def _explaining_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot change the hooks: {error.strerror}: {error.filename}"
        raise SetupError("hooks-not-writable", message, "make that folder writable, and try again") from error
