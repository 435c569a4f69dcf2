"""A listed folder depends on git's files through the change, and on ignored files through their names."""

from support import in_process

TESTS = """
import os

def test_lists(): assert len(os.listdir("pages")) < 9
def test_old(): os.listdir("pages") and 1 / 0
def test_other(): pass
"""


def start(project):
    project.init({"test_it.py": TESTS, "pages/one.html": "", ".gitignore": "*.tmp"})
    project.start_feature({})


def test_a_new_file_in_a_listed_folder_does_not_have_an_old_failure_confirmed_again(empty):
    start(empty)
    empty.commit({"pages/sub/two.html": ""})

    run = empty.delta()

    assert sorted(run.executed) == ["test_lists", "test_old"]
    assert run.verdicts == {"unchanged": ["test_old"]}


def test_an_ignored_file_beside_a_new_one_still_counts(empty):
    start(empty)
    empty.commit({"pages/two.html": ""})
    empty.delta()
    empty.write({"pages/draft.tmp": ""})

    assert "test_it.py::test_lists" in in_process.selection(empty).tests
