import subprocess
import sys

from git_tbase.system.locks import hold, is_held

HOLDER = """
import pathlib, sys
from git_tbase.system.locks import hold
with hold(pathlib.Path(sys.argv[1]), wait=True):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_lock_is_held_until_its_holder_is_killed(tmp_path):
    path = tmp_path / "new/lock"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], **pipes) as holder:
        holder.stdout.readline()
        with hold(path, wait=False) as taken:
            assert not taken
        assert is_held(path)
        holder.kill()

    assert not is_held(path)
    with hold(path, wait=False) as taken:
        assert taken


def test_asking_creates_nothing(tmp_path):
    assert not is_held(tmp_path / "new/lock")
    assert list(tmp_path.iterdir()) == []
