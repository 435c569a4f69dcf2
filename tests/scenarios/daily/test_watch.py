import json
import queue
import signal
import subprocess
import threading

import psutil
import pytest

from support.processes import alive, wait_for_pids


class Watch:
    """A running `git tbase watch --json`."""

    def __init__(self, project, *args):
        self.process = subprocess.Popen(
            ["git-tbase", "watch", "--json", *args],
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: list(map(self.lines.put, self.process.stdout)))
        self.reader.start()

    def verdict(self):
        return json.loads(self.lines.get(timeout=120))

    def new_failures(self):
        return [item["id"].rpartition("::")[2] for item in self.verdict()["new_failures"]]

    def stop(self):
        """Press Ctrl-C. Return the exit status and the processes that are left."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(signal.SIGINT)
        status = self.process.wait(timeout=60)
        self.reader.join()
        return status, [child.pid for child in family if alive(child.pid)]


@pytest.fixture
def start(project):
    project.commit({".tbase.toml": "retries = 0"})
    started = []
    yield lambda *args: started.append(Watch(project, *args)) or started[-1]
    for watch in started:
        watch.process.kill()


def test_each_save_gets_one_verdict_and_the_suites_writes_none(project, start):
    writer = """
        import calc, os, pathlib
        def test_writes():
            for name in ("tracked.txt", f"{os.getpid()}.out"):
                pathlib.Path(name).write_text(str(os.getpid()))
            calc.mul(1, 1)
    """
    project.commit({"tests/test_writes.py": writer, "tracked.txt": ""})
    watch = start()
    assert watch.new_failures() == []

    project.write({".tbase.toml": "retries = "})
    assert watch.verdict()["error"]["code"] == "settings"
    project.write({".tbase.toml": "retries = 0"})
    assert watch.verdict()["ok"]
    project.write({"tests/new/deeper/test_new.py": "def test_new(): pass"})
    assert watch.verdict()["counts"]["total"] == 5
    project.write({"tests/new/deeper/test_new.py": "def test_new(): assert 0"})
    assert watch.new_failures() == ["test_new"]

    assert (watch.stop(), watch.lines.empty()) == ((130, []), True)


def test_a_newer_save_drops_the_run_and_ctrl_c_leaves_no_child(project, start):
    pids = project.top / "pids"
    hang = f"__import__('os').system('echo $$ $PPID > {pids}; exec sleep 600')"
    project.edit("calc.py", "a * b", hang)
    watch = start()
    dropped = wait_for_pids(pids)
    pids.unlink()

    project.edit("calc.py", hang, "a + b")

    assert (watch.new_failures(), any(map(alive, dropped))) == (["test_mul"], False)
    project.edit("calc.py", "a - b", hang)
    wait_for_pids(pids)
    assert (watch.stop(), watch.lines.empty()) == ((130, []), True)


def test_a_mistake_in_the_command_ends_it(project):
    run = project.tbase("watch", "--json", "--against", "nothing")

    assert (run.status, run.json["error"]["code"]) == (2, "no-baseline")
