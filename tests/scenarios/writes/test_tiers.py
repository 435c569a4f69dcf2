import pytest

from support import tools


@pytest.fixture
def recorded(request, project):
    """On a new branch off a recorded default branch with an old failure."""
    project.activate(tools.shared_venv("pytest-xdist"))
    many = "import pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_many(n): pass"
    project.commit(
        {
            ".tbase.toml": f"jobs = {getattr(request, 'param', 1)}",
            "tests/test_a_old.py": "def test_old(): assert 0",
            "tests/test_many.py": many,
        }
    )
    project.baseline()
    project.switch("feature", new=True)
    return project


def test_narrowed_runs_keep_the_baseline_in_reach(recorded):
    for args in (["-k", "add"], ["-m", "parametrize"], ["tests/test_calc.py"], ["-x"]):
        assert recorded.delta("--", *args).json["write"] == "results-only"
    assert "feature" not in recorded.status()["branches"]

    run = recorded.delta()

    assert (run.executed, run.counts["replayed"]) == ([], 44)


@pytest.mark.parametrize("recorded", [2], indirect=True, ids=["two-jobs"])
def test_deleted_and_renamed_tests_never_return(recorded):
    recorded.edit("tests/test_calc.py", "test_sub", "test_minus")
    recorded.write({"tests/test_many.py": None})

    first, second = recorded.delta(), recorded.delta()

    assert sorted(first.executed) == ["test_minus", "test_old"]
    assert (
        first.counts["total"]
        == second.counts["total"]
        == recorded.status()["branches"]["feature"]["tests"]
        == 4
    )


@pytest.mark.parametrize("recorded", [1, 2], indirect=True, ids=["one-process", "two-jobs"])
def test_a_dying_process_drops_nothing(recorded):
    recorded.delta()
    before = recorded.status()["branches"]
    recorded.edit("tests/test_many.py", "pass", "n == 20 and __import__('os')._exit(1)")

    run = recorded.delta()

    assert (run.status, run.json["write"], run.json["removed"]) == (3, "results-only", [])
    assert recorded.status()["branches"] == before


def test_replaying_everything_changes_no_result(recorded):
    recorded.delta()
    before = recorded.stored()

    assert recorded.delta().executed == []
    assert recorded.stored() == before


def test_undone_fix_fails_again(recorded):
    recorded.write({"tests/test_a_old.py": "def test_old(): assert 1"})
    assert recorded.delta().verdicts == {"resolved": ["test_old"]}
    recorded.git("restore", ".")

    assert recorded.delta().verdicts == {"unchanged": ["test_old"]}


def test_unknown_runner_arguments_store_nothing(project):
    run = project.delta("--", "--runxfail")

    assert (run.status, run.json["write"], project.stored()) == (0, "read-only", [])
