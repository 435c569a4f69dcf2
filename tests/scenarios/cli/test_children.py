"""However tbase ends, no process of the suite outlives it."""

import signal
import subprocess

import pytest

from support.processes import wait_for_pids, wait_until_gone

pytestmark = pytest.mark.runner("tiny")

# A test that hangs, with one child that ignores SIGINT and one in a session of its own.
HANGS = """
import os, subprocess, time

def test_hangs():
    deaf = subprocess.Popen(["sh", "-c", "trap '' INT TERM; sleep 500"])
    apart = subprocess.Popen(["sleep", "500"], start_new_session=True)
    with open(os.environ["PIDS"], "w") as file:
        print(os.getpid(), deaf.pid, apart.pid, file=file)
    time.sleep(500)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_no_child_survives_a_signal_to_tbase(project, number):
    project.write({"tests/test_hangs.py": HANGS})
    env = project.env | {"PIDS": str(project.top / "pids")}

    with subprocess.Popen(["git-tbase", "delta"], cwd=project.root, env=env) as tbase:
        pids = wait_for_pids(project.top / "pids")
        tbase.send_signal(number)

    wait_until_gone(pids)
    assert tbase.returncode == (-number if number == signal.SIGKILL else 130)


def test_no_child_survives_a_timeout(project):
    project.write({"tests/test_hangs.py": HANGS})

    run = project.delta("--timeout", "4", env={"PIDS": str(project.top / "pids")})

    assert run.status == 3
    wait_until_gone(wait_for_pids(project.top / "pids"))
