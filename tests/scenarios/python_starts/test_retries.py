"""A run and its retries load the project once, and each retry starts as a new process would."""

import shutil
import sys

import pytest

from support import tools
from support.direct import Direct, failures, outcomes
from support.django_site import site
from support.processes import wait_until_gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks for retries")

NOTE_LOAD = "import os; print(os.getcwd(), file=open(os.environ['HOME'] + '/loads', 'a'), flush=True)"
LEAVES_STATE = f"""
    {NOTE_LOAD}
    import pathlib, random, tempfile, unittest

    MEDIA = pathlib.Path(tempfile.mkdtemp())
    (MEDIA / "seed").write_text("fresh")
    SOURCE, SEEN, DICE = open(__file__, "rb", buffering=0), [], random.Random()
    random.seed(7)

    class Case(unittest.TestCase):
        def test_it(self):
            state = [os.listdir(MEDIA), (MEDIA / "seed").read_text(), SOURCE.read(6), [*SEEN]]
            (MEDIA / "seed").write_text("used")
            (MEDIA / "upload").touch()
            SEEN.append(1)
            assert state == [["seed"], "fresh", b"import", []]
            assert random.random() == random.Random(7).random()
            print(DICE.random(), file=open(os.environ["HOME"] + "/throws", "a"), flush=True)
            self.fail("the state was fresh")
"""


def loads(project):
    """Where the project was loaded since the last call."""
    file = project.top / "home/loads"
    places = ["worktree" if line == str(project.root) else "scratch" for line in file.read_text().split()]
    file.unlink()
    return places


@pytest.mark.parametrize("runner", ["pytest", "unittest", "django"])
def test_a_retry_starts_from_the_state_before_any_test_ran(empty, runner):
    if runner == "django":
        empty.activate(tools.shared_venv_without_pytest("django"))
    alone = Direct(empty.init({"test_it.py": LEAVES_STATE} | site([])), runner=runner)
    tmpdir, only = empty.top / "tmpdir", None

    for _ in range(3):
        tmpdir.mkdir()
        report = alone.run(
            env={"TMPDIR": str(tmpdir)}, own=(tmpdir,), only=only, trace=not only, any_load=True
        )
        shutil.rmtree(tmpdir)
        only = frozenset(result.id for result in report.results)
        assert "the state was fresh" in failures(report)["test_it"].message

    assert loads(empty) == ["worktree"]
    assert len(set((empty.top / "home/throws").read_text().split())) == 3


def test_a_new_failure_loads_the_head_once_and_the_base_once(project):
    project.start_feature({"calc.py": f"{NOTE_LOAD}\n{(project.root / 'calc.py').read_text()}"})
    project.edit("calc.py", "a + b", "a - b")
    loads(project)

    run = project.delta()

    assert run.verdicts == {"new": ["test_add"]}
    assert run.executed == ["test_add"] * 4
    assert sorted(loads(project)) == ["scratch", "worktree"]


def retried(project, test, loading=""):
    """Runs a failing test and one retry, and returns the retry's report."""
    project.write({"test_it.py": f"{NOTE_LOAD}\nLOADER = os.getpid()\n{loading}\ndef test_it():\n    {test}"})
    pytest_alone = Direct(project)
    pytest_alone.run()
    return pytest_alone.run(only=frozenset({"test_it.py::test_it"}))


def test_a_plain_module_is_retried_by_a_fork(empty):
    report = retried(empty.init({}), "assert os.getpid() != LOADER")

    assert (outcomes(report), loads(empty)) == ({"test_it": "passed"}, ["worktree"])


@pytest.mark.parametrize(
    ("loading", "test"),
    [
        ("import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()", ""),
        ("import socket; PAIR = socket.socketpair()", ""),
        ("import sqlite3; DATABASE = sqlite3.connect('rows'); DATABASE.execute('VACUUM')", ""),
        ("import mmap; SHARED = mmap.mmap(-1, 8)", ""),
        ("import random; NUMBER = random.random()", ""),
        ("open('state', 'w').close()", ""),
        ("open('../count', 'a').write('x'); COUNT = len(open('../count').read())", ""),
        ("", "os.getpid() == LOADER or os.abort()"),
        ("", "os.getpid() == LOADER or os.kill(os.getppid(), 9) or __import__('time').sleep(99)"),
    ],
    ids=[
        "thread",
        "connection",
        "database",
        "memory",
        "chance",
        "file",
        "counter",
        "crashed fork",
        "killed spare",
    ],
)
def test_a_new_process_stands_in_for_a_fork(empty, loading, test):
    report = retried(empty.init({}), f"{test or 'pass'}; assert os.getpid() != LOADER", loading)

    assert (report.abort, outcomes(report)) == (None, {"test_it": "failed"})
    assert loads(empty) == ["worktree"] * 2


def test_a_fork_that_hangs_is_ended_with_its_spare(empty):
    test = """
        import os, time
        LOADER = os.getpid()

        def test_it():
            assert os.getpid() != LOADER, "loaded"
            print(os.getpid(), os.getppid(), file=open("pids", "w"), flush=True)
            time.sleep(99)
    """
    pytest_alone = Direct(empty.init({"test_it.py": test}))
    assert "loaded" in failures(pytest_alone.run())["test_it"].message
    pids = empty.root / "pids"

    def interrupt(*_):
        if pids.exists() and pids.read_text() and not pytest_alone.progress:
            pytest_alone.progress.append("interrupted")
            raise KeyboardInterrupt

    pytest_alone.progress.clear()
    pytest_alone.advance = interrupt
    report = pytest_alone.run(only=frozenset({"test_it.py::test_it"}))

    assert (report.abort.reason.name, report.results) == ("INTERRUPT", [])
    wait_until_gone([int(pid) for pid in pids.read_text().split()])


def test_failure_that_needs_another_files_import_is_not_cleared_without_it(project):
    project.start_feature(
        {
            "shelf.py": "BOOKS = []",
            "tests/test_a.py": "import shelf\ndef test_a(): assert shelf.BOOKS is not None",
            "tests/test_b.py": "import shelf\ndef test_b(): assert not shelf.BOOKS",
        }
    )
    project.edit("tests/test_a.py", "import shelf", "import shelf; shelf.BOOKS.append(1)")
    project.commit()

    runs = [project.delta("--rev", "HEAD") for _ in range(3)]

    assert [run.verdicts for run in runs] == [{"new": ["test_b"]}] * 3
