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
    import os, random, tempfile
    import helpers, pytest

    with open("../loads", "a") as loads:
        loads.write(".")
    rng = random.Random(1)

    @pytest.fixture(params=[os.getpid()])
    def pid(): pass

    @pytest.mark.parametrize("a", [random.random(), 7])
    def test_direct(a): pass

    @pytest.mark.parametrize("a", random.sample("xy", 2))
    def test_shuffled(a): pass

    @pytest.mark.parametrize("token", [helpers.token()])
    def test_helper(token): pass

    @pytest.mark.parametrize(
        "a", [rng.randrange(100), pytest.param(random.random(), id="named"), tempfile.gettempdir() + "/a"]
    )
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
    ("broken", "mended"), [("def test_it(): assert False", "def test_it(): pass"), ("import missing", "")]
)
def test_a_reproduce_line_passes_once_the_test_is_mended(plugged, broken, mended):
    old = "\ndef test_old(): assert False"
    settings = "[pytest]\naddopts = --cov=calc --cov-fail-under=100"
    plugged.write({"tests/test_calc.py": broken + old, "pytest.ini": settings})
    direct = Direct(plugged)
    line = direct.runner.reproduce(direct.run().results[0])
    assert plugged.run("sh", "-c", line).status != 0

    plugged.write({"tests/test_calc.py": mended + old})

    assert plugged.run("sh", "-c", line).status == 0


def test_cases_whose_ids_differ_between_collections_are_numbered(either):
    either.write(
        {"tests/test_calc.py": DRAWN, "helpers.py": "import secrets\ndef token(): return secrets.token_hex()"}
    )
    direct = Direct(either)
    (either.top / "tmp").mkdir()

    first, again = (direct.run(env={"TMPDIR": str(either.top / "tmp")}) for _ in range(2))

    assert outcomes(first) == outcomes(again)
    assert set(outcomes(first)) == {
        *("test_direct[<random>]", "test_direct[<random>]<2>", "test_helper[<random>]"),
        *("test_shuffled[x]", "test_shuffled[y]", "test_fixture[<random>]"),
        *("test_stable[17]", "test_stable[named]", "test_stable[<tmp>/a]"),
    }
    # Twice for the first run, and once when the answer is known.
    assert (either.top / "loads").read_text() == "..."


@pytest.mark.parametrize("command", [None, "A=1 pytest -q"])
def test_a_reproduce_line_needs_no_active_environment(project, command):
    project.write({"my api/test_api.py": "def test_api(): assert False"})
    direct = Direct(project, root="my api", command=command)
    [result] = direct.run().results
    project.activate(None)

    assert project.run("sh", "-c", direct.runner.reproduce(result)).executed == ["test_api"]
