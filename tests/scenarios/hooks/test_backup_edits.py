import os
import re
import signal
import subprocess

import pytest

from support.crashes import assert_no_crash
from support.hooks import MANIFEST, Hold, alive, configure, hook_up, install
from support.project import wait_until

pytestmark = pytest.mark.runner("tiny")


@pytest.fixture
def push(project, framework):
    """A push in the middle of the suite, while the user saves a file in conflict with the stash."""
    hook_up(project, framework)
    hold = Hold(project)
    project.edit("calc.py", "a * b", "a * b  # before")
    pushing = subprocess.Popen(
        ["git", "push", "origin", "HEAD"],
        cwd=project.root,
        env=project.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    hold.pid = hold.reached()
    project.edit("calc.py", "a * b", "a * b  # meanwhile")
    yield pushing, hold
    if pushing.poll() is None:
        os.killpg(pushing.pid, signal.SIGKILL)


def recovers(project, output):
    assert_no_crash(output)
    assert "# meanwhile" not in (project.root / "calc.py").read_text()
    project.run("sh", "-c", re.search(r"get it back with: (.*)", output)[1])
    return "# meanwhile" in (project.root / "calc.py").read_text()


def test_an_edit_that_the_framework_discards_can_be_recovered(project, push):
    pushing, hold = push

    hold.release()

    assert recovers(project, pushing.communicate()[0])
    assert project.status()["warnings"] == []


def test_it_can_be_recovered_after_ctrl_c_too(project, push):
    pushing, hold = push
    wait_until(lambda: list(project.home.glob("state/*/notices/*")))

    os.killpg(pushing.pid, signal.SIGINT)
    pushing.communicate()
    wait_until(lambda: not alive(hold.pid))

    assert recovers(project, project.tbase("status").stderr)


def test_an_edit_saved_during_an_earlier_hook_is_kept_too(project, framework):
    gate = MANIFEST[0] | {"language": "system"}
    editor = gate | {"id": "editor", "entry": "sh -c 'echo \"# meanwhile\" >> calc.py'"}
    project.add_remote()
    configure(project, framework, {"repo": "local", "hooks": [editor, gate]})
    install(project, framework, ["pre-push"])
    project.edit("calc.py", "a * b", "a * b  # before")

    assert recovers(project, project.push().output)
