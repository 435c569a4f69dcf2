"""`jobs = "auto"`, and a long push. Most of the tests here only claim to be slow."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from git_tbase.system import cores
from support import php, tools
from support.django_site import SQLITE, site
from support.processes import wait_for_pids, wait_until_gone

pytestmark = pytest.mark.skipif(cores.available() < 2, reason="a run is split only on several cores")

CONFTEST = """
    import os, pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(item, call):
        report = (yield).get_result()
        if call.when == "call":
            report.duration = 10
            print(f"\\nRAN {os.getpid()} {item.name}", flush=True)
"""
WITH_QUICK_TESTS = CONFTEST.replace("= 10", '= 0 if "quick" in item.name else 10')
LIB = "STATE = []\n\ndef two():\n    return 2\n"


def start(project, a="pass", b="pass", top="", options=""):
    """Records two slow files, and changes what both of them run."""
    test = "import lib, os, pytest, time\n{}\ndef test_{}():\n    assert lib.two() == 2\n    {}\n"
    files = {"test_a.py": test.format("", "a", a), "test_b.py": test.format(top, "b", b), "lib.py": LIB}
    project.init(files | {"conftest.py": CONFTEST, "pytest.ini": f"[pytest]\naddopts = -s {options}"})
    project.as_a_new_user().start_feature({})
    change(project)


def change(project, to="return 0 + 2"):
    project.edit("lib.py", "return", f"{to}  #")


def processes(run):
    """The tests of each process, the first run's first."""
    found = {}
    for pid, name in re.findall(r"RAN (\d+) test_(\w+)", Path(run.json["log"]).read_text()):
        found[pid] = found.get(pid, "") + name
    return list(found.values())


def test_slow_files_get_a_process_each_unless_jobs_says_one(empty):
    start(empty, a="assert not os.listdir(os.environ['TMPDIR']); open(os.environ['TMPDIR'] + '/a', 'w')")

    run = empty.delta()
    assert (run.status, run.counts["passed"], sorted(processes(run))) == (0, 2, ["a", "b"])

    change(empty)
    assert processes(empty.delta("--jobs", "1")) == ["ab"]


def test_tests_that_write_a_file_of_the_worktree_are_split_in_a_checkout(empty):
    start(empty, a="open('queue', 'w').write('a')")
    empty.write({".git/info/exclude": "queue", "queue": "mine"})

    run = empty.delta()

    assert (run.status, run.json["warnings"], sorted(processes(run))) == (0, [], ["a", "b"])
    assert (empty.root / "queue").read_text() == "mine"


def test_a_test_that_leaves_something_runs_in_every_process(empty):
    leaver = "\n\ndef test_quick():\n    lib.STATE.append(lib.two() + lib.extra())\n"
    test = "import lib\n\ndef test_{}():\n    assert lib.two() == 2\n    {}"
    files = {
        "test_a.py": test.format("a", leaver),
        "test_b.py": test.format("b", "assert 3 not in lib.STATE"),
    }
    files |= {"lib.py": LIB + "\ndef extra():\n    return 0\n", "pytest.ini": "[pytest]\naddopts = -s"}
    empty.init(files | {"conftest.py": WITH_QUICK_TESTS}).as_a_new_user().start_feature({})
    empty.edit("lib.py", "return 2", "return 0 + 2")

    run = empty.delta()
    assert (run.status, run.counts["ran"], sorted(processes(run))) == (0, 3, ["aquick", "quickb"])

    empty.edit("lib.py", "return 0\n", "return 1\n")
    assert empty.delta().verdicts == {"new": ["test_b"]}


DJANGO_TEST = """
    import lib, os, time
    from django.contrib.contenttypes.models import ContentType
    from django.test import TransactionTestCase

    class Case(TransactionTestCase):
        def test_{0}(self):
            ContentType.objects.create(app_label="shop", model="cart")
            time.sleep(3.1)
            print(f"\\nRAN {{os.getpid()}} test_{0}", flush=True)
            assert ContentType.objects.filter(app_label="shop").count() + 1 == lib.two()
"""
PHP_TEST = """<?php
    require_once __DIR__ . '/../lib.php';
    class {0}Test extends PHPUnit\\Framework\\TestCase {{
        function testIt() {{
            usleep(3100000);
            fwrite(STDERR, "\\nRAN " . getmypid() . " test_{0}\\n");
            $this->assertSame(2, two());
        }}
    }}
"""


@pytest.mark.parametrize("runner", ["django", "phpunit"])
def test_other_runners_are_split_too(empty, runner):
    if runner == "django":
        empty.activate(tools.shared_venv_without_pytest("django"))
        database = SQLITE | {"TEST": {"NAME": "test.sqlite3"}}
        files = {f"test_{name}.py": DJANGO_TEST.format(name) for name in "ab"}
        files |= site(["django.contrib.contenttypes"], database=database) | {"lib.py": LIB}
    else:
        php.load_only(empty, "pcov")
        suites = '<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>'
        files = {f"tests/{name}Test.php": PHP_TEST.format(name) for name in "ab"}
        files |= {
            "phpunit.xml": f"<phpunit>{suites}</phpunit>",
            "lib.php": "<?php\nfunction two() {\nreturn 2;\n}",
        }
    empty.init(files).as_a_new_user().start_feature({})
    empty.edit("lib.py" if runner == "django" else "lib.php", "return 2", "return 1 + 1")

    run = empty.delta()

    assert (run.status, run.counts["passed"], run.json["warnings"]) == (0, 2, [])
    assert sorted(processes(run)) == ["a", "b"]


def test_the_projects_own_workers_are_not_replaced(empty):
    empty.activate(tools.shared_venv("pytest-xdist", "pytest-cov", "pytest-rerunfailures"))
    in_worker = "assert os.environ['PYTEST_XDIST_WORKER']"
    start(empty, a=in_worker, b=in_worker, options="-n 1")

    run = empty.delta()

    assert (run.status, run.counts["passed"], run.json["warnings"]) == (0, 2, [])


@pytest.mark.parametrize(
    ("needs_a", "said"),
    [
        ("assert lib.STATE", "test_b.py::test_b failed"),
        ("lib.STATE or pytest.skip()", "test_b.py::test_b was skipped"),
        ("lib.STATE or os._exit(7)", "pytest exited midway with status 7"),
    ],
    ids=["fails", "skips", "crashes"],
)
def test_a_suite_that_needs_its_order_is_remembered(empty, needs_a, said):
    start(empty, a="lib.STATE.append(1)", b=needs_a)

    first = empty.delta()
    change(empty)
    second = empty.delta()

    for run in (first, second):
        assert (run.status, run.verdicts, run.counts["passed"]) == (0, {}, 2)
        assert said in run.json["warnings"][0]
    assert processes(second) == ["ab"]
    assert empty.tbase("flaky", "--json").json["flaky"] == []


IMPATIENT = """
from git_tbase import cli
from git_tbase.engine import jobs
jobs.PATIENCE_SECONDS, jobs.PATIENCE_FACTOR = 10, 0
raise SystemExit(cli.main())
"""


def test_a_process_that_hangs_for_want_of_another_is_ended_and_the_run_made_in_one(empty):
    hang = f"[print(os.getpid(), file=open('{empty.top}/b', 'w'), flush=True), time.sleep(600)]"
    start(empty, a="lib.STATE.append(1)", b=f"lib.STATE or {hang}")

    argv = [sys.executable, "-c", IMPATIENT, "delta", "--json"]
    run = json.loads(subprocess.check_output(argv, cwd=empty.root, env=empty.env))

    assert (run["counts"]["passed"], run["new_failures"]) == (2, [])
    assert "timed out" in run["warnings"][0]
    if (empty.top / "b").exists():  # On a busy machine, the time may be up before it gets there.
        wait_until_gone(wait_for_pids(empty.top / "b"))


def test_a_file_that_loads_in_no_process_does_not_have_the_others_run_again(empty):
    start(empty, top="assert lib.STATE == []")
    empty.edit("lib.py", "STATE = []", "STATE = [1]")

    run = empty.delta()

    assert (run.verdicts, processes(run)) == ({"new": ["test_b.py"]}, ["a"])


def test_a_file_that_loads_only_after_another_is_run_in_its_order(empty):
    start(empty, top="import sys; assert 'test_a' in sys.modules")

    run = empty.delta()

    assert (run.status, run.counts["passed"], processes(run)[-1]) == (0, 2, "ab")
    assert "test_b.py failed" in run.json["warnings"][0]


def test_what_an_edited_test_leaves_reaches_every_process(empty):
    start(empty, a="assert not lib.STATE", b="assert not lib.STATE")
    empty.write({"test_0.py": "import lib\n\ndef test_0():\n    lib.STATE.append(1)\n"})

    run = empty.delta()

    assert run.verdicts == {"new": ["test_a", "test_b"]}
    assert sorted(processes(run)[:2]) == ["0a", "0b"]


def test_the_work_ahead_finds_what_only_the_suites_order_shows(empty):
    start(empty, a="lib.two()", b="assert len(lib.STATE) < 3")
    change(empty, "return STATE.append(1) or 2")
    empty.commit()
    assert sorted(processes(empty.delta("--rev", "HEAD"))) == ["a", "b"]

    empty.tbase("hook", "post-commit")
    empty.wait_for_recorder()

    assert [one["id"] for one in empty.status()["ahead"]["new_failures"]] == ["test_b.py::test_b"]
    assert empty.delta("--rev", "HEAD").verdicts == {"new": ["test_b"]}


def push_a_break(project):
    project.add_remote()
    project.git("config", "tbase.record", "off")
    change(project, "return 3")
    project.commit()
    project.tbase("install")
    return project.push("origin", "feature:other")


def test_a_long_push_ends_at_a_new_failure_and_confirms_it_only_once(empty):
    start(empty, top="@pytest.fixture(autouse=True)\ndef hang(): lib.two() == 2 or time.sleep(120)")

    push = push_a_break(empty)
    again = empty.delta("--rev", "HEAD", "--fail-fast")

    assert push.status == 1
    assert "test_a.py::test_a" in push.output
    assert "test_b" not in push.output
    assert "stopped at the first new failure" in push.output
    assert (again.verdicts, processes(again)) == ({"new": ["test_a"]}, ["a"])


def test_a_long_push_does_not_keep_the_likeliest_file_waiting(empty):
    slow = "import lib, time\n\ndef test_it():\n    lib.two() == 2 or time.sleep(120)\n"
    files = {f"test_{name}.py": slow for name in "ab"} | {"lib.py": LIB}
    files["test_z.py"] = "import lib\n\ndef test_quick_two():\n    assert lib.two() == 2\n"
    empty.init(files | {"conftest.py": WITH_QUICK_TESTS}).as_a_new_user().start_feature({})

    push = push_a_break(empty)

    assert (push.status, "test_z.py::test_quick_two" in push.output) == (1, True)
    assert ": 1 ran," in push.output


WAITS_FOR_THE_BASE = """
    import glob, lib, os, time

    def logged(word):
        return any(word in open(log).read() for log in glob.glob({logs!r}))

    def test_it():
        is_retry = lib.two() == 3 and logged("SAW 3")
        print("SAW", lib.two(), flush=True)
        end = time.time() + 60
        while is_retry and not logged("SAW 2"):
            if time.time() > end:
                return
            time.sleep(0.05)
        assert lib.two() == 2
"""


def test_the_base_runs_beside_the_retries(empty):
    test = WAITS_FOR_THE_BASE.format(logs=f"{empty.home}/cache/*/logs/*.log")
    empty.init({"test_it.py": test, "lib.py": LIB, "pytest.ini": "[pytest]\naddopts = -s"})
    empty.as_a_new_user().switch("feature", new=True)
    change(empty, "return 3")
    empty.commit()

    run = empty.delta("--rev", "HEAD")

    assert run.verdicts == {"new": ["test_it"]}
    assert sorted(re.findall(r"^\S* ?SAW (\d)", Path(run.json["log"]).read_text(), re.M)) == [
        "2",
        "3",
        "3",
        "3",
    ]


def test_ctrl_c_ends_every_process(empty):
    hang = "lib.STATE and [print(os.getpid(), file=open('{}', 'w'), flush=True), time.sleep(600)]"
    start(empty, a=hang.format(empty.top / "a"), b=hang.format(empty.top / "b"))
    change(empty, "return STATE.append(1) or 2")

    with subprocess.Popen(["git-tbase", "delta"], cwd=empty.root, env=empty.env) as tbase:
        try:
            pids = [*wait_for_pids(empty.top / "a"), *wait_for_pids(empty.top / "b")]
        finally:
            tbase.send_signal(signal.SIGINT)

    assert tbase.returncode == 130
    wait_until_gone(pids)
