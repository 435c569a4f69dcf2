"""The environment variables that tests start with: the same from a shell and from a hook."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.settings import SEED
from git_tbase.git.command import REPOSITORY_VARIABLES

_DROPPED = REPOSITORY_VARIABLES | {
    # Set by git for a hook.
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
    "GIT_EXEC_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_SEQUENCE_EDITOR",
    # Set by the hook framework and by shells.
    "PRE_COMMIT",
    "_",
    "OLDPWD",
    "PWD",
    "SHLVL",
    # Bytecode goes to tbase's cache. With none there, each run would compile the standard library.
    "PYTHONDONTWRITEBYTECODE",
}
_DROPPED_PREFIXES = ("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "GITHEAD_", "PRE_COMMIT_", "PREK_HOOK_")
_KEPT = {"PRE_COMMIT_HOME"}
# What pre-commit and prek leave in the environments that they make for hooks.
_HOOK_MARKS = (".install_state_v1", ".install_state_v2", ".prek-hook.json")


def environment(os_environ: Mapping[str, str]) -> dict[str, str]:
    """Return `os_environ` without what git, a hook framework and tbase's own installation added to it."""
    env = {
        name: value
        for name, value in os_environ.items()
        if name in _KEPT or not (name in _DROPPED or name.startswith(_DROPPED_PREFIXES))
    }
    active = env.get("VIRTUAL_ENV")
    path = [
        entry
        for entry in dict.fromkeys(env.get("PATH", os.defpath).split(os.pathsep))
        if entry != os_environ.get("GIT_EXEC_PATH") and not _serves_a_tool(Path(entry).parent, active)
    ]
    env["PATH"] = os.pathsep.join(path)
    if active and _serves_a_tool(Path(active), active):
        # The hook framework overwrote the variable, but the user's environment is still on PATH.
        del env["VIRTUAL_ENV"]
        if venvs := venvs_on(env["PATH"]):
            env["VIRTUAL_ENV"] = str(venvs[0])
    env["PYTHONHASHSEED"] = env.get("PYTHONHASHSEED") or str(SEED)
    # pre-commit sets this, and whether the user had it too is lost.
    env["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    return env


def venvs_on(path: str) -> list[Path]:
    """Return the virtual environments whose programs are on `path`, a value of PATH."""
    prefixes = (Path(entry).parent for entry in path.split(os.pathsep) if os.path.isabs(entry))
    return [prefix for prefix in prefixes if is_venv(prefix)]


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def is_environment(folder: Path) -> bool:
    """Return whether `folder` is a virtual environment or one of conda's."""
    return is_venv(folder) or os.path.isdir(folder / "conda-meta")


def _serves_a_tool(prefix: Path, active: str | None) -> bool:
    """Return whether `prefix` is a hook's environment, or tbase's own and not the project's as well."""
    if not is_venv(prefix):
        return False
    if any(os.path.exists(prefix / mark) for mark in _HOOK_MARKS):
        return True
    shared_with_project = (active and Path(active) == prefix) or os.path.exists(prefix / "bin/pytest")
    return prefix.samefile(sys.prefix) and not shared_with_project
