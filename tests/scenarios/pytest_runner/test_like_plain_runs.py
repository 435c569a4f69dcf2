"""tbase's runs know what plain runs know, and say what they leave out."""

import pytest

from support import tools
from support.direct import Direct, outcomes

RARE = """
    import os
    from hypothesis import given, settings, strategies

    @settings(max_examples=int(os.environ.get("EXAMPLES", 1)), deadline=None)
    @given(strategies.integers(0, 99))
    def test_rare(number): assert number != 73

    @settings(derandomize=True, max_examples=1)
    @given(strategies.none())
    def test_derandomized(nothing): pass
"""
DRAWN = """
    import os, random, secrets, time, uuid
    import helpers, pytest
    from random import choice as pick

    MIXED = ["fixed", secrets.token_urlsafe()]
    SHUFFLED = ["x", "y"]
    random.shuffle(SHUFFLED)
    rng = random.Random(1)

    @pytest.fixture(params=[os.getpid()])
    def pid(): pass

    @pytest.mark.parametrize("a", [random.random(), pick("ab"), uuid.uuid4().hex[:8], time.monotonic(), 7])
    def test_direct(a): pass

    @pytest.mark.parametrize("a", MIXED)
    @pytest.mark.parametrize("b", SHUFFLED)
    def test_stacked(a, b): pass

    @pytest.mark.parametrize("name, token", [(name, helpers.token()) for name in ("p", "q")])
    def test_helper(name, token): pass

    @pytest.mark.parametrize("a", [rng.randrange(100), pytest.param(random.random(), id="named"), pick])
    def test_stable(a): pass

    def test_fixture(pid): pass
"""


def test_saved_examples_are_tried_in_any_checkout_and_left_as_they_are(project):
    project.activate(tools.shared_venv("pytest-randomly", "hypothesis"))
    project.write({"tests/test_calc.py": RARE})
    assert project.run("pytest", env={"EXAMPLES": "200"}).status == 1
    scratch = project.at(project.top / "scratch")
    scratch.write({"tests/test_calc.py": RARE})
    scratch.git("init", "-q")
    before = project.bytes_on_disk()
    direct = Direct(scratch, args=("-Werror", "-p", "no:randomly"))

    report = direct.run(worktree=project.root)

    assert outcomes(report) == {"test_rare": "failed", "test_derandomized": "passed"}
    assert project.bytes_on_disk() == before
    assert "seed" not in direct.runner.reproduce(report.results[0])


@pytest.mark.parametrize(
    ("option", "settings", "said"),
    [("--cov-fail-under=90", "", True), ("", "fail_under = 90", True), ("", "fail_under = 0", False)],
)
def test_a_coverage_threshold_that_is_not_checked_is_named(plugged, option, settings, said):
    plugged.write({".coveragerc": f"[report]\n{settings}"})
    direct = Direct(plugged, args=("--cov=calc", *option.split()))

    direct.run()

    warning = "tbase runs pytest without the coverage threshold; plain pytest still applies it"
    assert direct.warnings == ([warning] if said else [])


def test_cases_that_chance_chooses_are_known_by_their_position(either):
    either.write(
        {"tests/test_calc.py": DRAWN, "helpers.py": "import secrets\ndef token(): return secrets.token_hex()"}
    )

    assert set(outcomes(Direct(either).run())) == {
        *("test_direct[<random>]", "test_direct[<random>]<2>", "test_direct[<random>]<3>"),
        *("test_direct[<random>]<4>", "test_direct[7]"),
        *(f"test_stacked[{b}-{a}]" for a in ("fixed", "<random>") for b in "xy"),
        *("test_helper[p-<random>]", "test_helper[q-<random>]"),
        *("test_stable[17]", "test_stable[named]", "test_stable[choice]", "test_fixture[<random>]"),
    }


@pytest.mark.parametrize("command", [None, "A=1 pytest -q"])
def test_a_reproduce_line_needs_no_active_environment(project, command):
    project.write({"my api/test_api.py": "def test_api(): assert False"})
    direct = Direct(project, root="my api", command=command)
    [result] = direct.run().results
    project.activate(None)

    assert project.run("sh", "-c", direct.runner.reproduce(result)).executed == ["test_api"]
