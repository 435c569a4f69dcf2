import json

import pytest

from git_tbase.git.ci import detect

SHA = "a" * 40

# Variables -> branch, target, commit before the push.
BUILDS = {
    "GITHUB_ACTIONS=true GITHUB_REF=refs/heads/a/b GITHUB_BASE_REF=": ("a/b", None, None),
    "GITHUB_ACTIONS=true GITHUB_REF=refs/tags/v1": (None, None, None),
    "GITHUB_BASE_REF=main GITHUB_HEAD_REF=fix GITHUB_REF=refs/pull/1/merge": ("fix", "main", None),
    "GITHUB_BASE_REF=main GITHUB_HEAD_REF=main": (None, "main", None),
    f"GITLAB_CI=true CI_COMMIT_BRANCH=fix CI_COMMIT_BEFORE_SHA={SHA}": ("fix", None, SHA),
    f"GITLAB_CI=true CI_COMMIT_BRANCH=fix CI_COMMIT_BEFORE_SHA={'0' * 40}": ("fix", None, None),
    "GITLAB_CI=true CI_COMMIT_BRANCH=fix CI_COMMIT_BEFORE_SHA=--output=x": ("fix", None, None),
    f"GITLAB_CI=true CI_COMMIT_TAG=v1 CI_COMMIT_BEFORE_SHA={SHA}": (None, None, None),
    "GITLAB_CI=true CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME=main": (None, "main", None),
    "BUILDKITE=true BUILDKITE_BRANCH=fix BUILDKITE_PULL_REQUEST=false": ("fix", None, None),
    "BUILDKITE=true BUILDKITE_BRANCH=v1 BUILDKITE_TAG=v1": (None, None, None),
    f"DRONE=true DRONE_TARGET_BRANCH=main DRONE_COMMIT_BEFORE={SHA}": ("main", None, SHA),
    "DRONE=true DRONE_TARGET_BRANCH=main DRONE_TAG=v1": (None, None, None),
    "DRONE=true DRONE_BUILD_EVENT=pull_request DRONE_TARGET_BRANCH=main": (None, "main", None),
    "CI_PIPELINE_EVENT=tag CI_COMMIT_BRANCH=main CI_COMMIT_TAG=v1": (None, None, None),
    f"CI_PIPELINE_EVENT=push CI_COMMIT_BRANCH=a CI_PREV_COMMIT_BRANCH=b CI_PREV_COMMIT_SHA={SHA}": (
        "a",
        None,
        None,
    ),
    "BITBUCKET_BRANCH=fix BITBUCKET_PR_DESTINATION_BRANCH=main": ("fix", "main", None),
    "BITBUCKET_BUILD_NUMBER=1 BITBUCKET_BRANCH=fix": ("fix", None, None),
    "SYSTEM_PULLREQUEST_TARGETBRANCH=refs/heads/a/b SYSTEM_PULLREQUEST_SOURCEBRANCH=fix": (
        "fix",
        "a/b",
        None,
    ),
    "TF_BUILD=True BUILD_SOURCEBRANCH=refs/heads/fix": ("fix", None, None),
    "CHANGE_TARGET=main CHANGE_BRANCH=fix BRANCH_NAME=PR-1": ("fix", "main", None),
    "JENKINS_URL=x BRANCH_NAME=v1 TAG_NAME=v1": (None, None, None),
}


@pytest.mark.parametrize("variables", BUILDS)
def test_branch_target_and_commit_before(variables):
    build = detect(dict(pair.split("=", 1) for pair in variables.split()))

    assert (build.branch, build.target, build.before) == BUILDS[variables]
    assert build.pull_request == bool(build.target)


@pytest.mark.parametrize(
    "variable",
    ["CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH", "CI_REPO_DEFAULT_BRANCH", "DRONE_REPO_BRANCH"],
)
def test_a_default_branch_variable_counts_alone(variable):
    build = detect({variable: "trunk"})

    assert (build.default_branch, build.default_branch_source) == ("trunk", variable)


def test_a_merge_queue_is_a_request_to_its_base(tmp_path):
    (tmp_path / "event").write_text(
        json.dumps({"merge_group": {"base_ref": "refs/heads/main", "base_sha": SHA}})
    )

    build = detect({"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": str(tmp_path / "event")})

    assert (build.branch, build.target, build.target_commit) == (None, "main", SHA)


@pytest.mark.parametrize("event", [None, b"\xff", b"[]", b'{"repository": {"default_branch": 1}}'])
def test_a_missing_or_odd_event_says_nothing(tmp_path, event):
    if event:
        (tmp_path / "event").write_bytes(event)

    assert detect({"GITHUB_EVENT_PATH": str(tmp_path / "event"), "CI": "true"}) is None
