import json
import queue
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from support.processes import alive, wait_for_pids, wait_until_gone
from support.project import wait_until


class Watch:
    """A running `git tbase watch --json`."""

    def __init__(self, project, *args, errors=None):
        self.process = subprocess.Popen(
            ["git-tbase", "watch", "--json", *args],
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
            stderr=errors,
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
    yield lambda *args, **named: started.append(Watch(project, *args, **named)) or started[-1]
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


# Each line of `loads` is the id of a process that imported the library.
LIBRARY = """
import os
print(os.getpid(), file=open(os.environ["HOME"] + "/loads", "a"), flush=True)
STEP = int(os.environ.get("STEP", 0))
"""


@pytest.fixture
def with_library(project):
    """Gives a function that saves an edit. It returns the new failures, and if the library was loaded."""
    (project.top / "witness/library.py").write_text(LIBRARY)
    (project.top / "witness/plugin.py").write_text("import library; library.STEP -= 1")
    project.edit(
        "calc.py",
        "def add(a, b):\n    return a + b",
        "import library\n\ndef add(a, b):\n    return a + b + library.STEP",
    )
    loads = project.top / "home/loads"

    def save(watch, file, old, new):
        # The process removes its folder once it has imported the libraries.
        wait_until(lambda: not list(project.home.glob("cache/*/places/*/cache/libraries-*")), 60)
        loads.write_text("")
        project.edit(file, old, new)
        return watch.new_failures(), bool(loads.read_text())

    return save


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps the libraries loaded")
@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_libraries_stay_loaded_while_the_project_loads_them_in_the_same_way(
    project, start, with_library, runner
):
    test = """
        import calc, unittest

        class T(unittest.TestCase):
            def test_add(self):
                assert calc.add(2, 3) == 5
    """
    project.write({"tests/test_calc.py": None, "test_calc.py": test})
    project.start_feature({".tbase.toml": f'retries = 0\nrunner = "{runner}"'})
    project.edit("calc.py", "a + b", "b + a")
    watch, loads = start(), project.top / "home/loads"
    loads.write_text("")
    assert watch.new_failures() == []
    wait_until(
        lambda: len(loads.read_text().split()) == 3, 60
    )  # The run, a trial, and the process that stays.
    kept = int(loads.read_text().split()[-1])

    assert with_library(watch, "calc.py", "b + a", "a + b + 0") == ([], False)
    assert with_library(watch, "calc.py", "+ 0", "+ 0 * 1") == ([], False)
    assert project.tbase("tests", "calc.py:add").stdout.split() == ["test_calc.py::T::test_add"]
    setting = "import os; os.environ['STEP'] = '1'; import library"
    assert with_library(watch, "calc.py", "import library", setting) == (["test_add"], True)

    assert watch.stop() == (130, [])
    wait_until_gone([kept])


def test_a_library_that_is_no_longer_imported_does_not_stay_loaded(project, start, with_library):
    project.edit("calc.py", "import library", "import library, plugin; library.STEP += 1")
    project.start_feature({})
    project.edit("calc.py", "a + b", "b + a")
    watch = start()
    assert watch.new_failures() == []

    assert with_library(watch, "calc.py", ", plugin", "")[0] == ["test_add"]
    assert watch.stop() == (130, [])


def test_a_failure_shows_before_it_is_confirmed(project, start):
    mark = str(project.top / "ran")
    waits = f"os.path.exists({mark!r}) and time.sleep(600); open({mark!r}, 'a'); assert 0, 'wrong'"
    project.start_feature({".tbase.toml": "retries = 1"})
    project.write({"tests/test_new.py": f"import os, time\ndef test_new():\n    {waits}"})
    with (project.top / "errors").open("w") as errors:
        watch = start(errors=errors)

    shown = (
        "tbase: tests/test_new.py::test_new fails; checking whether that is new\n  AssertionError: wrong\n"
    )
    wait_until(lambda: shown in (project.top / "errors").read_text())
    assert (watch.stop(), watch.lines.empty()) == ((130, []), True)


def test_a_mistake_in_the_command_ends_it(project):
    run = project.tbase("watch", "--json", "--against", "nothing")

    assert (run.status, run.json["error"]["code"]) == (2, "no-baseline")
