import pytest

pytestmark = pytest.mark.runner("tiny")


def test_base_without_a_remote_is_the_local_fork_point(project):
    fork = project.git("rev-parse", "HEAD")
    project.git("branch", "feature")
    project.commit({"README.md": "later"})
    project.switch("feature")

    assert project.delta().json["base"] == fork


def test_unpushed_commits_on_the_default_branch_are_part_of_the_change(project):
    pushed = project.git("rev-parse", "HEAD")
    project.add_remote("company")
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit()

    run = project.delta()

    assert (run.json["base"], run.verdicts) == (pushed, {"new": ["test_add"]})


def test_fork_with_a_stale_origin_uses_upstream(project):
    project.add_remote("origin")
    newer = project.commit({"tests/test_theirs.py": "def test_theirs(): assert 0"})
    project.add_remote("upstream")
    project.switch("feature", new=True)
    project.commit({"README.md": "mine"})

    run = project.delta()

    assert (run.status, run.json["base"], run.verdicts) == (0, newer, {"unchanged": ["test_theirs"]})


def test_what_the_default_branch_did_since_the_fork_does_not_show(project):
    project.commit({"tests/test_old.py": "def test_old(): assert 0"})
    project.baseline()
    project.switch("feature", new=True)
    project.commit({"README.md": "mine"})
    project.switch("main")
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit({"tests/test_old.py": "def test_old(): pass"})
    project.baseline()
    project.switch("feature")

    assert project.delta().verdicts == {"unchanged": ["test_old"]}
    project.git("rebase", "main")
    assert project.delta().verdicts == {"unchanged": ["test_add"]}


def test_branch_off_a_red_release_branch_is_not_blamed(project):
    project.commit({".tbase.toml": project.default_settings + 'base-branches = ["release/*"]'})
    project.switch("release/1.x", new=True)
    project.edit("calc.py", "a + b", "a + b + 1")
    release = project.commit()
    project.switch("fix", new=True)
    project.commit({"README.md": "mine"})

    run = project.delta()

    assert (run.status, run.json["base"], run.verdicts) == (0, release, {"unchanged": ["test_add"]})


def test_breaking_push_to_the_default_branch_is_new(project):
    project.add_remote()
    project.git("tbase", "install")
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit()

    run = project.push()

    assert run.status == 1
    assert "1 new failure\n    tests/test_calc.py::test_add" in run.output


def test_same_content_is_announced(project):
    project.commit({"tests/test_old.py": "def test_old(): assert 0"})

    run = project.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": ["test_old"]})
    assert "nothing was compared" in run.json["warnings"][0]


def test_base_and_rev_flags_choose_both_sides(project):
    first = project.git("rev-parse", "HEAD")
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit()
    project.edit("calc.py", "a - b", "a - b + 1")
    project.commit()

    run = project.delta("--base", "HEAD~2", "--rev", "HEAD~1")

    assert (run.json["base"], run.verdicts) == (first, {"new": ["test_add"]})
    assert project.status()["branches"] == {}


def test_baseline_on_a_branch_records_the_base(project):
    base = project.git("rev-parse", "HEAD")
    project.switch("feature", new=True)
    project.commit({"tests/test_more.py": "def test_more(): pass"})

    run = project.baseline()

    assert (run.json["commit"], run.counts["total"]) == (base, 3)
    assert project.status()["branches"] == {}
