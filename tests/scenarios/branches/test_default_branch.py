import json

import pytest

pytestmark = pytest.mark.runner("tiny")


def source(project, **options):
    status = project.tbase("status", "--json", **options).json
    return status["default_branch"], status["default_branch_source"]


def test_each_source_wins_over_those_below_it(empty):
    project = empty.init(branch="only")
    assert source(project) == ("only", "the only branch")

    for name in ("trunk", "stored", "configured", "remote"):
        project.git("branch", name)
    assert source(project) == ("trunk", "the only one of main, master, trunk")

    project.switch("stored")
    project.git("-c", "tbase.default-branch=stored", "tbase", "baseline")
    assert source(project) == ("stored", "the store's last recording")

    project.git("config", "init.defaultBranch", "configured")
    assert source(project) == ("configured", "init.defaultBranch")

    project.switch("remote")
    project.add_remote()
    assert source(project) == ("remote", "origin/HEAD")

    ci = {"CI_DEFAULT_BRANCH": "from-ci"}
    assert source(project, env=ci) == ("from-ci", "CI (CI_DEFAULT_BRANCH)")

    project.write({".tbase.toml": 'default-branch = "from-file"'})
    assert source(project, env=ci) == ("from-file", "the default-branch setting")

    project.git("config", "tbase.default-branch", "from-config")
    assert source(project, env=ci)[0] == "from-config"


def test_github_event_names_the_default_branch(project):
    event = project.top / "event.json"
    event.write_text(json.dumps({"repository": {"default_branch": "stable"}}))

    assert source(project, env={"GITHUB_EVENT_PATH": str(event), "CI_DEFAULT_BRANCH": "x"})[0] == "stable"


def test_names_of_missing_branches_are_passed_over(project):
    project.add_remote()
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/gone")
    project.git("config", "init.defaultBranch", "also-gone")

    assert source(project) == ("main", "the only one of main, master, trunk")


@pytest.mark.parametrize("command", ["delta", "baseline", "status"])
def test_nothing_names_the_default_branch(project, command):
    project.git("branch", "master")

    run = project.tbase(command)

    assert run.status == 2
    assert run.stderr == (
        "tbase: cannot tell which branch is the default (no origin/HEAD; main and master exist)\n"
        "       set it with: git config tbase.default-branch main\n"
    )
    assert project.stored() == []


def test_default_branch_that_does_not_exist(project):
    project.baseline()
    project.git("config", "tbase.default-branch", "nowhere")

    run = project.delta()

    assert (run.status, run.counts["ran"], run.json["base"]) == (0, 3, None)
    assert "there is no branch nowhere" in run.json["warnings"][0]
    assert list(project.status()["branches"]) == ["main"]


def test_without_a_base_every_failure_is_new(project):
    project.commit({"tests/test_old.py": "def test_old(): assert 0"})
    project.git("config", "tbase.default-branch", "nowhere")

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_old"]})


def test_renamed_default_branch_keeps_its_records(project):
    project.baseline()
    project.git("branch", "-m", "main", "trunk")
    project.switch("feature", new=True)

    run = project.delta()

    assert (run.executed, run.json["default_branch"]) == ([], "trunk")
