"""Asking a package manager which folders are a workspace's packages, and remembering its answer.

It is asked in a temporary folder, with stand-ins for the manifests. So the answer is about the commit and
not the worktree, nothing is written there, and none of the project's plugins or hooks is loaded.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import digest, to_text
from git_tbase.system import disk

MANAGERS = ("npm", "pnpm", "yarn", "bun")
PNPM_FILE = "pnpm-workspace.yaml"
STAY_AS_INSTALLED = {
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "COREPACK_ENABLE_NETWORK": "0",
    "npm_config_update_notifier": "false",
    "npm_config_verify_deps_before_run": "false",
    "pnpm_config_verify_deps_before_run": "",  # pnpm 10 takes "false" for true, and writes in node_modules.
}
"""Variables that keep a manager from installing or downloading anything."""

_NPM = "npm pkg get name --workspaces"
# Tried in order. Yarn 1 has a command of its own, and npm reads the same `workspaces` as Yarn and bun.
_QUESTIONS = {
    "npm": (_NPM,),
    "pnpm": ("pnpm list --recursive --depth=-1 --json",),
    "yarn": ("yarn workspaces list --json", "yarn workspaces info", _NPM),
    "bun": ("bun run --filter=* name", _NPM),
}
_ANY_VERSION = {
    "COREPACK_ENABLE_STRICT": "0",
    "npm_config_manage_package_manager_versions": "false",
    "npm_config_package_manager_strict": "false",
    "pnpm_config_pm_on_fail": "ignore",
}
_STAND_IN = "tbase-package-"
_PATIENCE = 60


def members(
    manager: str, top_files: Mapping[str, str], folders: Sequence[str], programs: Path, cache: Path
) -> list[str]:
    """Return those of `folders` that are packages of the workspace, in the manager's order.

    `top_files` declare the workspace. `programs` is a folder in which to look for the manager, after PATH.
    """
    question = digest(repr([manager, top_files, folders]))
    file = cache / "workspaces" / question[:2]  # So there are never more than 256.
    known = disk.recall(file)
    if not known or known["question"] != question:
        known = {"question": question, "members": _ask(manager, top_files, folders, programs)}
        disk.remember(file, known)
    return list(known["members"])


def _ask(manager: str, top_files: Mapping[str, str], folders: Sequence[str], programs: Path) -> list[str]:
    stand_ins = {
        f"{folder}/package.json": json.dumps(
            {"name": f"{_STAND_IN}{number}", "version": "1.0.0", "scripts": {"name": "true"}}
        )
        for number, folder in enumerate(folders)
    }
    # A hook that a package manager started has that one's settings among its variables.
    env = {name: value for name, value in os.environ.items() if not name.lower().startswith("npm_")}
    env |= {**STAY_AS_INSTALLED, **_ANY_VERSION, "PATH": f"{env.get('PATH', os.defpath)}:{programs}"}
    said = "it is not on PATH"
    with tempfile.TemporaryDirectory(prefix="tbase-workspace-") as top:
        for path, text in {**top_files, **stand_ins}.items():
            Path(top, path).parent.mkdir(parents=True, exist_ok=True)
            Path(top, path).write_text(text, "utf-8")
        for question in _QUESTIONS[manager]:
            with suppress_and_log(OSError, subprocess.TimeoutExpired):
                done = subprocess.run(
                    question.split(), cwd=top, env=env, input=b"", capture_output=True, timeout=_PATIENCE
                )
                log.debug("%s: status %d", question, done.returncode)
                said = " ".join(to_text(done.stderr or done.stdout).split())[:200]
                if done.returncode == 0 or "No workspaces found" in said:
                    numbers = re.findall(rf"{_STAND_IN}(\d+)", to_text(done.stdout))
                    return [folders[int(number)] for number in dict.fromkeys(numbers)]
    raise SetupError(
        "no-manager",
        f"cannot ask {manager} for the workspace's packages: {said}",
        f"see that `{_QUESTIONS[manager][0]}` works in the workspace, or list the suites in .tbase.toml",
    )
