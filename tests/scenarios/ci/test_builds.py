"""The branch and the base in clones shaped as each CI system makes them."""

import pytest

from support import builds

pytestmark = pytest.mark.runner("tiny")

REQUESTS = ["github", "gitlab", "buildkite", "drone", "woodpecker"]
PUSHES = ["github", "gitlab", "drone", "woodpecker"]


@pytest.fixture
def upstream(empty):
    """On `release`, which is not the default, test_sub fails. Its pull request breaks test_add."""
    project = empty.init(branch="trunk")
    project.add_remote()
    project.switch("release", new=True)
    project.edit("calc.py", "a - b", "0")
    project.commit()
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "0")
    project.commit()
    project.git("switch", "--detach", "release")
    project.git("merge", "--no-ff", "--no-edit", "feature")
    project.git("push", "origin", "release", "feature:refs/pull/1/head", "HEAD:refs/pull/1/merge")
    return project


@pytest.mark.parametrize("system", REQUESTS)
def test_a_pull_request_is_judged_against_its_target_and_not_recorded_under_it(upstream, system):
    build = getattr(builds, f"{system}_request")(upstream, "release")

    run = build.delta()

    assert run.verdicts == {"new": ["test_add"], "unchanged": ["test_sub"]}
    assert (run.json["base"], run.json["default_branch"]) == (upstream.git("rev-parse", "release"), "trunk")
    assert set(build.status()["branches"]) <= {"feature"}


@pytest.mark.parametrize("system", ["github", "gitlab", "buildkite", "woodpecker"])
def test_a_shallow_pull_request_excuses_nothing_and_its_cure_works(upstream, system):
    build = getattr(builds, f"{system}_request")(upstream, "release", depth=1)

    run = build.delta()
    (cure,) = [line[line.index("git fetch") :] for line in run.json["warnings"] if "git fetch" in line]

    assert (run.json["base"], run.verdicts) == (None, {"new": ["test_add", "test_sub"]})
    assert build.run("sh", "-c", cure).status == 0
    assert build.delta().verdicts == {"new": ["test_add"], "unchanged": ["test_sub"]}


@pytest.mark.parametrize("system", ["github", "drone"])
def test_a_shallow_pull_request_that_holds_its_base_needs_no_fetch(upstream, system):
    build = getattr(builds, f"{system}_request")(upstream, "release", depth=2)

    assert build.delta().verdicts == {"new": ["test_add"], "unchanged": ["test_sub"]}


@pytest.mark.parametrize("system", ["gitlab", "woodpecker"])
def test_a_pull_request_is_not_recorded_under_its_target_even_if_asked(upstream, system):
    build = getattr(builds, f"{system}_request")(upstream, "release")

    build.delta("--branch", "release")
    build.baseline("HEAD", "--branch", "release")

    assert "release" not in build.status()["branches"]


@pytest.fixture
def pushed(upstream):
    """The commit that `trunk` was on before the pull request's commit was pushed to it."""
    upstream.git("branch", "-f", "trunk", "feature")
    upstream.git("push", "origin", "trunk")
    return upstream.git("rev-parse", "release")


@pytest.mark.parametrize("system", PUSHES)
def test_a_push_is_judged_against_the_commit_before_it(upstream, pushed, system):
    run = getattr(builds, f"{system}_push")(upstream, pushed, depth=2).delta()

    assert (run.json["base"], run.verdicts) == (pushed, {"new": ["test_add"], "unchanged": ["test_sub"]})


def test_a_shallow_push_without_the_commit_before_it_excuses_nothing(upstream, pushed):
    run = builds.github_push(upstream, pushed, depth=1).delta()

    assert (run.status, run.json["base"]) == (1, None)
    assert "git fetch" in run.stderr


def test_a_detached_push_is_recorded_only_when_told_its_branch(upstream, pushed):
    build = builds.buildkite_push(upstream)

    assert build.baseline().json["write"] == "read-only"
    build.baseline("--branch", "trunk")

    assert list(build.status()["branches"]) == ["trunk"]
