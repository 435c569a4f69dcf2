"""Results belong to content, so every way of reaching the same content reuses them."""

import shutil

import pytest

from support import tools
from support.project import Project

OLD_FAILURE = {"tests/test_old.py": "def test_old(): assert 0"}


@pytest.mark.parametrize(("default", "jobs"), [("master", "1"), ("develop", "2")])
def test_new_branches_replay_the_baseline(empty, default, jobs):
    empty.activate(tools.shared_venv("pytest-xdist"))
    project = empty.init(branch=default)
    project.commit(OLD_FAILURE)
    assert project.baseline("--jobs", jobs).counts["ran"] == 4

    for branch, new in (("one", True), ("one", False), ("two", True), (default, False)):
        project.switch(branch, new)
        run = project.delta("--jobs", jobs)
        assert (run.status, run.executed, run.counts["replayed"]) == (0, [], 4)


def test_any_branch_name_gets_its_own_entry(project):
    names = ["a/b/c", "v1.2.x", "größe-枝", "12345", "x" * 200, "it's-$(true)", "bad-\udcff"]
    project.baseline()

    for name in names:
        project.switch(name, new=True)
        assert project.delta().json["branch"] == name

    assert set(project.status()["branches"]) == {"main", *names}


def test_linked_worktree_replays_the_main_worktrees_baseline(project):
    project.baseline()
    project.git("worktree", "add", "-q", "-b", "feature", project.top / "linked")

    run = project.at(project.top / "linked").delta()

    assert (run.executed, run.counts["replayed"]) == ([], 3)


def test_a_run_moves_only_its_own_branchs_entry(project):
    project.baseline()
    before = project.status()["branches"]["main"]
    project.switch("feature", new=True)
    commit = project.commit(OLD_FAILURE)

    project.delta()

    assert project.status()["branches"] == {
        "main": before,
        "feature": {"commit": commit, "tests": 4, "failures": 1},
    }


def test_rewritten_history_with_the_same_content_runs_nothing(project):
    project.commit(OLD_FAILURE)
    project.switch("feature", new=True)
    project.commit({"tests/test_a.py": "def test_a(): pass"})
    project.write({"tests/test_b.py": "def test_b(): pass"})
    project.delta()

    project.commit()
    assert project.delta().executed == []
    project.git("commit", "-q", "--amend", "-m", "reworded")
    assert project.delta().executed == []
    project.git("reset", "-q", "--soft", "main")
    project.commit(message="squashed")
    assert project.delta().executed == []


def test_without_a_baseline_branches_replay_each_others_runs(project):
    project.switch("first", new=True)
    project.commit({"tests/test_a.py": "def test_a(): pass"})
    project.delta()

    project.switch("stacked", new=True)
    project.commit({"tests/test_b.py": "def test_b(): pass"})
    assert project.delta().executed == ["test_b"]
    project.git("branch", "-m", "renamed")
    assert project.delta().executed == []
    project.git("switch", "-q", "-c", "second", "main")
    assert project.delta().executed == []


def test_subfolder_of_a_path_with_spaces_and_accents(tmp_path):
    project = Project(tmp_path, "mon dépôt 枝").init()
    project.baseline(cwd="tests")
    project.edit("calc.py", "a + b", "a + b + 1")

    run = project.delta(cwd="tests")

    assert [failure["id"] for failure in run.json["new_failures"]] == ["tests/test_calc.py::test_add"]


def test_git_processes_do_not_grow_with_the_suite_or_the_change(tmp_path):
    def git_processes(modules, tests):
        project = Project(tmp_path / str(modules))
        files = {f"m{n}.py": "def f(): return 1" for n in range(modules)}
        cases = "".join(f"def test_{n}(): assert __import__('m{n % modules}').f()\n" for n in range(tests))
        project.init({**files, "test_all.py": cases}).baseline()
        project.write(dict.fromkeys(files, "def f(): return 2"))
        calls, spy = project.top / "calls", project.top / "bin/git"
        spy.write_text(f'#!/bin/sh\necho >> "{calls}"\nexec "{shutil.which("git")}" "$@"\n')
        spy.chmod(0o755)
        assert project.run("git-tbase", "delta").status == 0
        return len(calls.read_text())

    assert git_processes(1, 10) == git_processes(100, 1000)
