"""The guards in tests/support that every other scenario relies on."""

import os

import pytest

from support import tools
from support.hooks import hook_up
from support.project import Project

# Python loads this at start-up. It makes tbase, and no other program, fail at an audit event.
FAULT = """
import sys

def fail(event, args):
    if {condition}:
        raise ZeroDivisionError

if any(word.endswith("/git-tbase") for word in sys.orig_argv[:3]):
    sys.addaudithook(fail)
"""
WHILE_RUNNING = 'event == "subprocess.Popen"'
WHILE_LOADING = 'event == "import" and args[0] == "git_tbase"'


def plant_fault(project, condition):
    (project.top / "witness/sitecustomize.py").write_text(FAULT.format(condition=condition))


def test_a_crash_of_a_command_fails_the_test(project):
    plant_fault(project, WHILE_RUNNING)

    run = project.delta(may_crash=True)

    assert (run.status, run.json["error"]["code"]) == (3, "internal")
    with pytest.raises(AssertionError, match="tbase crashed"):
        project.delta()
    with pytest.raises(AssertionError, match="tbase crashed"):
        project.tbase("delta", "-v")


@pytest.mark.parametrize(
    ("way", "condition"),
    [("native", WHILE_RUNNING), ("native", WHILE_LOADING), ("prek", WHILE_RUNNING)],
    ids=["native", "native, while loading", "prek"],
)
def test_a_crash_behind_a_hook_fails_the_test(project, way, condition):
    hook_up(project, way).commit({"news.md": "news"})
    plant_fault(project, condition)

    with pytest.raises(AssertionError, match=r"(?s)tbase crashed.*ZeroDivisionError"):
        project.push()


def test_a_project_inherits_no_virtual_environment(tmp_path, monkeypatch):
    other = tools.shared_venv()
    monkeypatch.setenv("VIRTUAL_ENV", str(other))
    monkeypatch.setenv("PATH", f"{other}/bin", prepend=os.pathsep)
    project = Project(tmp_path)

    project.activate(None)

    assert [name for name, value in project.env.items() if str(other) in value] == []
