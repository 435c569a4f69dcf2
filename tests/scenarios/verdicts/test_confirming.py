import socket

import pytest

from git_tbase.core.doubts import PASSES_TO_CLEAR


@pytest.fixture
def service(project):
    """Something outside the repository, up while this file exists. `test_service` needs it."""
    path = project.top / "service"
    path.touch()
    test = f"""
        import os, calc
        def test_service():
            if not os.path.exists({str(path)!r}):
                raise ConnectionError("refused")
            assert calc.sub(1, 1) == 0
    """
    project.commit({"tests/test_service.py": test})
    return path


def test_failing_once_is_flaky(project):
    mark = project.top / "failed-once"
    test = f"""
        import pathlib
        def test_once():
            mark = pathlib.Path({str(mark)!r})
            retried = mark.exists()
            mark.touch()
            assert retried
    """
    project.write({"tests/test_once.py": test})

    run = project.delta()

    assert (run.status, run.verdicts, run.counts["ran"]) == (0, {"flaky": ["test_once"]}, 4)


def test_test_that_needs_its_neighbour(project):
    tests = """
        import os, calc
        def test_a(): os.environ["READY"] = "1"
        def test_b(): assert "READY" in dict(os.environ) and calc.mul(2, 2) == 4
    """
    project.commit({"tests/test_pair.py": tests})
    project.baseline()

    project.edit("calc.py", "a * b", "b * a")
    harmless = project.delta()
    project.edit("calc.py", "b * a", "b * a + (a == b)")
    breaking = project.delta()

    assert (harmless.status, harmless.verdicts, harmless.counts["failed"]) == (0, {}, 0)
    assert (breaking.status, breaking.verdicts) == (1, {"new": ["test_b"]})


def test_outage_does_not_block_and_is_announced(project, service):
    project.baseline()
    service.unlink()
    project.edit("calc.py", "a - b", "-b + a")

    run, again = project.tbase("delta"), project.delta()

    assert run.status == 0
    assert run.stdout.splitlines()[0].endswith("something outside the repository changed")
    assert (again.executed, again.verdicts) == ([], {"unchanged": ["test_service"]})


def test_baseline_from_an_outage_excuses_nothing_afterwards(project):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        connect = f"socket.create_connection({server.getsockname()}).close()"
        test = f"import calc, socket\ndef test_service():\n    {connect}\n    assert calc.sub(1, 1) == 0"
        project.start_feature({"tests/test_service.py": test})
        server.listen(100)
        project.edit("calc.py", "a - b", "a - b + (a == b)")

        assert project.delta().verdicts == {"new": ["test_service"]}


def test_work_ahead_repeats_an_old_failure_whose_cause_no_trace_shows(project, service):
    service.unlink()
    project.add_remote()
    project.start_feature({})
    project.git("tbase", "install")
    project.git("config", "tbase.ahead", "true")
    service.touch()
    project.edit("calc.py", "a - b", "a - b + (a == b)")
    project.commit()
    project.wait_for_recorder()

    run = project.push()

    assert (run.status, "1 new failure\n    tests/test_service.py" in run.stdout) == (1, True)


def test_same_statement_failing_for_another_reason_is_confirmed(project):
    up = project.top / "up"
    test = f"""
        import os, calc
        def test_it(): assert [None, calc.sub(1, 1)][os.path.exists({str(up)!r})] == 0
    """
    project.commit({"tests/test_it.py": test})
    project.baseline()
    up.touch()
    project.edit("calc.py", "a - b", "a - b + (a == b)")

    assert project.delta().verdicts == {"new": ["test_it"]}


def test_blocked_failure_runs_again_on_the_same_content(project, service):
    project.edit("tests/test_service.py", "def test_service", "def test_renamed")
    service.unlink()
    assert project.delta().status == 1
    service.touch()

    run = project.delta()

    assert (run.status, run.executed) == (0, ["test_renamed"] * (1 + PASSES_TO_CLEAR))


def test_no_pass_on_either_side_cannot_be_measured(empty):
    project = empty.init({"test_a.py": "def test_a(): assert 0"})
    assert project.baseline().json["write"] == "complete"
    project.write({"README.md": "harmless"})

    run = project.delta()
    project.write({"test_b.py": "def test_b(): assert 0"})

    assert (run.status, run.json["error"]["code"]) == (3, "no-pass")
    assert project.delta().status == 1


def test_most_of_the_baseline_failing_on_both_sides_cannot_be_measured(project, service):
    project.edit(
        "tests/test_service.py",
        "def test_service()",
        "@pytest.mark.parametrize('n', range(9))\ndef test_service(n)",
    )
    project.edit("tests/test_service.py", "import os", "import os, pytest")
    project.commit()
    project.baseline()
    service.unlink()
    project.edit("calc.py", "a - b", "-b + a")

    first, second = project.delta(), project.delta()

    assert (first.status, first.json["error"]["code"], second.status) == (3, "outage", 3)
    assert "test_service" not in project.tbase("flaky").stdout


@pytest.mark.parametrize(
    ("target", "extra"), [("tests/moved/test_old.py", ""), ("tests/test_other.py", "\n# moved")]
)
def test_moved_file_keeps_its_old_failure(project, target, extra):
    tests = "import calc\ndef test_old(): assert 0\ndef test_fine(): pass"
    project.commit({"tests/test_old.py": tests})
    project.write({"tests/test_old.py": None, target: tests + extra})

    unrecorded = project.delta()
    project.baseline()

    assert unrecorded.verdicts == project.delta().verdicts == {"unchanged": ["test_old"]}


def test_failing_in_another_way_is_changed(project):
    project.edit("calc.py", "a * b", "a * b + 1")
    project.commit()
    project.baseline()
    project.edit("calc.py", "a * b + 1", "a * b / 0")

    run, again = project.tbase("delta"), project.delta()
    project.git("config", "tbase.fail-on", "new,changed")

    assert run.status == 0
    assert "ZeroDivisionError" in run.stdout and "on main: assert 7 == 6" in run.stdout
    assert (again.executed, again.verdicts) == ([], {"changed": ["test_mul"]})
    assert project.delta().status == 1


def test_thousands_of_failures_with_one_cause_are_sampled(project):
    tests = (
        "import calc, pytest\n@pytest.mark.parametrize('n', range(1000))\ndef test_many(n): calc.mul(n, n)"
    )
    project.commit({"tests/test_many.py": tests})
    project.edit("calc.py", "a * b", "a * b / 0")

    run = project.tbase("delta")

    assert run.status == 1
    assert "1,001 new failures" in run.stdout
    assert len(run.stdout.splitlines()) <= 24
    assert len(run.executed_in_scratch) == 5


def test_a_sample_never_excuses_the_rest_of_its_group(project):
    tests = (
        "import calc, pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_many(n): assert calc.ok(n)"
    )
    project.commit(
        {
            "tests/test_many.py": tests,
            "calc.py": (project.root / "calc.py").read_text() + "def ok(n): return n == 7",
        }
    )
    project.edit("calc.py", "n == 7", "False")

    assert project.delta().names("new_failures") == ["test_many[7]"]
