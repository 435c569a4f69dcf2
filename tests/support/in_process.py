"""Asking tbase in this process, which saves starting an interpreter for each question."""

import contextlib
import gc
import io
import os
import signal
from typing import NamedTuple
from unittest import mock

from git_tbase.cli import main
from git_tbase.engine.comparison import Comparison
from support.crashes import assert_no_crash


class Selection(NamedTuple):
    tests: set
    """The ids of the recorded tests that would run."""
    collected: set
    """The files that would be searched for new tests."""
    whole_suite: bool


def selection(project):
    """What `delta` would run for the project's working tree, if it took any load to be worth its time."""
    plan = Comparison.plan
    with (
        mock.patch.object(Comparison, "plan", lambda sides, suite, may_load: plan(sides, suite)),
        mock.patch("git_tbase.core.plan._SECONDS_OF_A_START", -1),
    ):
        causes = _report(project, "why")["causes"]
    return Selection(
        tests={id for cause in causes for id in cause["tests"]},
        collected={file for cause in causes for file in cause["collect"]},
        whole_suite=any(cause["whole_suite"] for cause in causes),
    )


def is_recording(project):
    """Cheap enough to poll: the real command would take the processor from the recorder."""
    return _report(project, "status")["recording"]


def tbase(project, command, *args):
    """Runs a command with `--json`, like `Project.tbase`. What it prints on stderr is not kept."""
    from support.project import Run

    stdout, start = io.StringIO(), len(project.witnessed())
    with (
        _process_settings_restored(),
        mock.patch.dict(os.environ, project.env, clear=True),
        contextlib.chdir(project.root),
        contextlib.redirect_stdout(stdout),
    ):
        status = main([command, "--json", *args])
    assert_no_crash(stdout.getvalue())
    return Run(status, stdout.getvalue(), "", project.witnessed()[start:], project.root)


def _report(project, command):
    run = tbase(project, command)
    assert run.status == 0, run.stdout
    return run.json


@contextlib.contextmanager
def _process_settings_restored():
    """`main` expects the process to be its own."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    threshold = gc.get_threshold()
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
        for number, handler in handlers.items():
            signal.signal(number, handler)
