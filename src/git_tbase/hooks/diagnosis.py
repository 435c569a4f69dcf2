"""Checking that a clone's hooks will run, for `doctor`. A framework is pre-commit or prek."""

import os
import re
import shlex
import shutil
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.git import hooks
from git_tbase.git.repository import Repository
from git_tbase.hooks import managers, shim_files
from git_tbase.hooks.installation import active_shim
from git_tbase.hooks.stages import AHEAD, GATE, STAGES
from git_tbase.system import disk
from git_tbase.system.questions import answer

FRAMEWORK_CONFIGS = (".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml")
FRAMEWORK_IDS = {
    "pre-push": "tbase-delta",
    "post-checkout": "tbase-baseline",
    "post-merge": "tbase-baseline-merge",
    "post-rewrite": "tbase-baseline-rewrite",
    "post-commit": "tbase-ahead",
}
# The first to call its stages by git's names.
OLDEST_PRE_COMMIT = (3, 2)


def problems(repo: Repository) -> list[SetupError]:
    """Each reason why a hook of tbase would not run in this clone, with its cure."""
    folder = hooks.hooks_folder(repo)
    manager = managers.find(repo, folder)
    shims = {stage: active_shim(repo, folder, stage) for stage in STAGES}
    commands = {stage: _commands(repo, folder, stage, manager) for stage in STAGES}
    running = [stage for stage in STAGES if shims[stage] or managers.calls(commands[stage], stage)]
    # Working ahead is optional, so the lack of its hook is no problem.
    needed = [stage for stage in STAGES if stage != AHEAD]
    in_framework = [stage for stage in framework_stages(repo) if stage in needed]
    in_manager = [stage for stage in needed if manager and manager.calls_tbase(stage)]

    found = []
    if in_framework and (version := _outdated_pre_commit(folder)):
        message = f"pre-commit {version} is too old: tbase's hooks need pre-commit 3.2 or later"
        found.append(SetupError("old-pre-commit", message, "upgrade pre-commit, or run: git tbase install"))
    missing = [stage for stage in in_framework if stage not in running and "hook-impl" not in commands[stage]]
    if missing:
        types = " ".join(f"--hook-type {stage}" for stage in missing)
        cure = f"pre-commit install --allow-missing-config {types}"
        if repo.setting("core.hookspath"):
            cure = "git tbase install"
        found.append(_not_installed("pre-commit", missing, cure))
    missing = [stage for stage in in_manager if stage not in running]
    if manager and missing:
        found.append(_not_installed(manager.name, missing, manager.install_command))
    if GATE not in (*running, *in_framework, *in_manager):
        message = "no pre-push hook runs tbase, so no push is checked"
        if manager:
            message += f"; {manager.name} manages the hooks here"
        found.append(SetupError("no-gate", message, "git tbase install"))
    for shim_folder in {shim.parent for shim in shims.values() if shim}:
        program = shim_files.installed_program(shim_folder)
        if program is None or not os.access(program, os.X_OK):
            message = f"the hooks in {shim_folder} cannot find {program or shim_files.LIBRARY}"
            found.append(SetupError("tbase-not-found", message, "git tbase install"))
    return found


def warnings(repo: Repository) -> list[str]:
    """What makes a gate that runs now unreliable, each in one line with its cure."""
    folder = hooks.hooks_folder(repo)
    manager = managers.find(repo, folder)
    if manager is None:
        return []
    if gate := active_shim(repo, folder, GATE):
        if gate.parent == folder:
            return [f"{manager.name} may drop tbase's hooks in {folder}; to move them: git tbase install"]
    elif manager.name == "lefthook" and managers.calls(managers.lefthook_config(repo), GATE):
        return [
            f"lefthook skips a {GATE} command when a push only deletes files, or is of another branch; "
            f"call tbase from a script in .lefthook/{GATE}/, with use_stdin: true"
        ]
    return []


def is_hooked(repo: Repository, stage: str) -> bool:
    """Whether git starts tbase at this stage, in any way."""
    folder = hooks.hooks_folder(repo)
    if active_shim(repo, folder, stage):
        return True
    commands = _commands(repo, folder, stage, managers.find(repo, folder))
    return managers.calls(commands, stage) or ("hook-impl" in commands and stage in framework_stages(repo))


def _not_installed(tool: str, stages: list[str], cure: str) -> SetupError:
    message = f"{tool}'s config has tbase at {', '.join(stages)}, but {tool} is not installed there"
    return SetupError("stage-not-installed", message, cure)


def _commands(repo: Repository, folder: Path, stage: str, manager: managers.Manager | None) -> str:
    """The text of what git runs at this stage, apart from a shim."""
    hook = folder / stage
    texts = list(hooks.config_hooks(repo, stage).values())
    if os.access(hook, os.X_OK) and not shim_files.is_shim(hook):
        texts.append(disk.text(hook))
        if manager and stage in manager.installed:
            texts.append(manager.scripts[stage])
    return "\n".join(texts)


def framework_stages(repo: Repository) -> list[str]:
    """The stages at which the framework's config, in YAML or TOML, lists tbase."""
    text = "\n".join(disk.text(repo.root / name) for name in FRAMEWORK_CONFIGS)
    ids = re.findall(r"^[^#\n]*?\bid\W+(tbase-[\w-]+)", text, re.MULTILINE)
    return [stage for stage in STAGES if FRAMEWORK_IDS[stage] in ids or managers.calls(text, stage)]


def _outdated_pre_commit(folder: Path) -> str | None:
    """The version of the pre-commit that the hooks in `folder` start, if it is too old."""
    script = "\n".join(disk.text(folder / stage) for stage in (GATE, "pre-commit"))
    if "generated by prek" in script:
        return None
    # As in pre-commit's own hook: the interpreter that installed it, or else PATH.
    line = re.search(r"^INSTALL_PYTHON=(.*)$", script, re.MULTILINE)
    python = shutil.which("".join(shlex.split(line[1]))) if line else None
    command = [python, "-mpre_commit"] if python else ["pre-commit"]
    version = re.search(r"(\d+)\.(\d+)\S*", answer([*command, "--version"]) or "")
    return version[0] if version and (int(version[1]), int(version[2])) < OLDEST_PRE_COMMIT else None
