"""The command and the environment that start unittest, or Django's runner, with the probe in it."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from git_tbase.core.model import Tier
from git_tbase.core.settings import Suite
from git_tbase.languages.python.runs.framework import Framework, Launch
from git_tbase.languages.python.runs.plan import PROBE, keeping_importable, write_plan
from git_tbase.languages.python.unittest.command import OPTIONS, command_of
from git_tbase.runners.project_folder import ProjectFolder
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext

BOOT = PROBE / "tbase_probe/unittest/boot"
"""Holds the `sitecustomize` module that starts the probe."""


def framework(runner: str, title: str, no_tests_cure: str) -> Framework:
    """Describe the runner of this name."""
    return Framework(
        title=title,
        launch=partial(_launch, runner),
        chooses_tests=lambda args: any(
            one.tier is Tier.RESULTS_ONLY for one in OPTIONS[runner].classify(args)
        ),
        usage_error=r"^\S.*(?:unittest|discover|test|\.py): error: (.+)",
        stopping_flags="--failfast",
        no_tests_cure=no_tests_cure,
        no_probe_cure=(
            f"`command` must run {title}, without Python's -E, -I or -S, and may add to PYTHONPATH but not "
            'replace it; if it cannot, set runner = "junit"'
        ),
        no_workers_cure="unittest has no workers for `jobs`",
    )


def _launch(runner: str, suite: Suite, request: Request, context: RunContext, folder: Path) -> Launch:
    project = ProjectFolder(context.root, suite.root, context.files)
    asked = _in_checkout(request.args, context)
    command = command_of(runner, suite, project, shlex.quote(str(context.programs["python"])), asked).text()
    env = write_plan(suite, request, context, folder, {"asked": asked})
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BOOT), env.get("PYTHONPATH")]))
    # With `exec`, the status is Python's own also when a signal ends it.
    return Launch(keeping_importable(command, BOOT, folder) if suite.command else f"exec {command}", env)


def _in_checkout(args: Sequence[str], context: RunContext) -> list[str]:
    """Point the absolute paths in `args` at the checkout under test."""
    return [
        str(context.root / Path(word).relative_to(context.worktree))
        if Path(word).is_relative_to(context.worktree)
        else word
        for word in args
    ]
