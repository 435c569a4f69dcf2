import pytest

from git_tbase.core.saves import PAUSE_SECONDS, REPEATS, SOURCE_REPEATS, Saves

FILES = {"code.py": "1", "data.json": "1", "known.py": "1"}


@pytest.fixture
def saves():
    return Saves(["known.py"], (".py",))


def run(saves, path, seconds=1.0, written=(), after="2"):
    """Whether a run in which `path` changes is dropped at once, and the saves that it ends with."""
    saves.begin_run(FILES)
    return saves.during_run([path], seconds), saves.end_run(FILES | {path: after}, written)


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("code.py", (True, ["code.py"])),
        ("new.py", (True, ["new.py"])),
        ("data.json", (False, ["data.json"])),
        ("new.log", (False, [])),
        ("known.py", (False, [])),
    ],
)
def test_a_change_during_a_run(saves, path, outcome):
    assert run(saves, path) == outcome


def test_what_the_runner_saw_written_is_the_suites(saves):
    assert run(saves, "code.py", written=["code.py"]) == (True, [])
    assert run(saves, "code.py") == (False, [])


def test_a_file_that_a_test_puts_back_is_no_save(saves):
    assert run(saves, "data.json", after="1") == (False, [])


def test_a_file_that_the_user_has_saved_drops_the_run(saves):
    saves.between_runs(["data.json"])

    assert run(saves, "data.json") == (True, ["data.json"])


@pytest.mark.parametrize(
    ("name", "repeats"), [("data.json", REPEATS), ("code.py", SOURCE_REPEATS), ("out/{}.py", SOURCE_REPEATS)]
)
def test_a_write_that_no_runner_reports_cannot_loop(saves, name, repeats):
    pauses = [saves.pause(run(saves, name.format(turn))[1]) for turn in range(repeats - 1)]

    assert pauses == [0] * (repeats - 2) + [PAUSE_SECONDS]
    assert run(saves, name.format("last")) == run(saves, name.format("later"), seconds=9) == (False, [])
    saves.between_runs([name.format("mine")])
    assert run(saves, name.format("mine"))[1] == [name.format("mine")]


def test_saves_at_other_moments_are_never_the_suites(saves):
    assert all(run(saves, "code.py", seconds)[0] for seconds in [1, 3, 2, 6] * 5)
