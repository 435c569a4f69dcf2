import pytest

FAR = """
    import time, calc, pytest
    @pytest.mark.parametrize("n", range(4))
    def test_far(n):
        time.sleep(0.05)
        assert calc.mul(n, 1) == n
"""


@pytest.fixture
def project(project):
    project.commit({"tests/test_away.py": FAR, ".tbase.toml": "retries = 1"})
    return project


def test_the_likeliest_test_runs_first_and_nothing_false_is_stored(project):
    project.baseline()
    project.edit("calc.py", "a * b", "a + b")

    fast, plain = project.delta("--fail-fast"), project.delta()

    assert (fast.status, fast.verdicts, set(fast.executed)) == (1, {"new": ["test_mul"]}, {"test_mul"})
    assert (fast.json["stopped_early"], fast.json["ok"], fast.json["write"]) == (True, True, "results-only")
    assert (len(plain.json["new_failures"]), plain.json["stopped_early"]) == (5, False)


def test_old_and_flaky_failures_do_not_stop_it(project, luck):
    tests = f"{luck.source}def test_old(): assert 0\ndef test_flake(): assert not unlucky()"
    project.commit({"tests/test_also.py": tests})
    project.edit("calc.py", "a * b", "a * b + (a == 1)")
    luck.draw("F")

    run = project.delta("--fail-fast")

    assert run.status == 1
    assert run.verdicts == {"new": ["test_far[1]"], "unchanged": ["test_old"], "flaky": ["test_flake"]}
    assert "test_far[2]" not in run.executed


def test_a_break_that_needs_the_usual_order_is_found(project):
    state = "SEEN = []\ndef first(): return 1\ndef second(): return len(SEEN)\n"
    tests = """
        import state, time
        def test_a(): time.sleep(0.1); assert state.first()
        def test_b(): assert state.second() == 0
    """
    project.commit({"state.py": state, "tests/test_state.py": tests})
    project.baseline()
    project.edit("state.py", "return 1", "SEEN.append(1); return 1")
    project.edit("state.py", "(SEEN)", "(SEEN) + 0")

    run = project.delta("--fail-fast")

    assert (run.status, run.verdicts, run.executed[:3]) == (
        1,
        {"new": ["test_b"]},
        ["test_b", "test_a", "test_b"],
    )
