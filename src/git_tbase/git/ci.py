"""What a CI system says about the build, from its variables."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Ci:
    system: str
    default_branch: str | None = None
    default_branch_source: str | None = None
    """The variable that named it."""
    branch: str | None = None
    """Whose work this is. None for a tag, and for a pull request from a branch named like its target."""
    pull_request: bool = False
    target: str | None = None
    """The branch that a pull request would be merged into."""
    before: str | None = None
    """The commit that a push replaced."""
    target_commit: str | None = None
    """A commit of `target` whose merge-base with the head is the base."""


def detect(env: Variables) -> Ci | None:
    env = {name: value for name, value in env.items() if value}
    ci = next((read(env) for marker, read in _SYSTEMS if marker in env), None)
    if default := _default_branch(env):
        ci = replace(ci or Ci("CI"), default_branch=default[0], default_branch_source=default[1])
    return ci


def _default_branch(env: Variables) -> tuple[str, str] | None:
    if name := _text(_event(env), "repository", "default_branch"):
        return name, "GITHUB_EVENT_PATH"
    variables = (
        "CI_DEFAULT_BRANCH",
        "BUILDKITE_PIPELINE_DEFAULT_BRANCH",
        "CI_REPO_DEFAULT_BRANCH",
        "DRONE_REPO_BRANCH",
    )
    return next(((env[variable], variable) for variable in variables if variable in env), None)


def _github(env: Variables) -> Ci:
    system, event = "GitHub Actions", _event(env)
    if target := env.get("GITHUB_BASE_REF"):
        commit = _text(event, "pull_request", "base", "sha")
        return _request(system, env.get("GITHUB_HEAD_REF"), target, commit)
    if target := _branch_of(_text(event, "merge_group", "base_ref")):
        return _request(system, None, target, _text(event, "merge_group", "base_sha"))
    return _push(system, _branch_of(env.get("GITHUB_REF")), _text(event, "before"))


def _gitlab(env: Variables) -> Ci:
    for kind in ("CI_MERGE_REQUEST", "CI_EXTERNAL_PULL_REQUEST"):
        if target := env.get(f"{kind}_TARGET_BRANCH_NAME"):
            # A merged result holds the target's tip; a plain merge request pipeline only the fork point.
            commit = env.get(f"{kind}_TARGET_BRANCH_SHA") or env.get(f"{kind}_DIFF_BASE_SHA")
            return _request("GitLab", env.get(f"{kind}_SOURCE_BRANCH_NAME"), target, commit)
    return _push("GitLab", env.get("CI_COMMIT_BRANCH"), env.get("CI_COMMIT_BEFORE_SHA"))


def _buildkite(env: Variables) -> Ci:
    branch = env.get("BUILDKITE_BRANCH")
    if target := env.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH"):
        return _request("Buildkite", branch, target)
    # In a tag's build the "branch" is the tag.
    return _push("Buildkite", None if "BUILDKITE_TAG" in env else branch)


def _woodpecker(env: Variables) -> Ci:
    if env.get("CI_PIPELINE_EVENT", "").startswith("pull_request") or "CI_COMMIT_PULL_REQUEST" in env:
        target = env.get("CI_COMMIT_TARGET_BRANCH") or env.get("CI_COMMIT_BRANCH")
        return _request("Woodpecker", env.get("CI_COMMIT_SOURCE_BRANCH"), target)
    branch = None if "CI_COMMIT_TAG" in env else env.get("CI_COMMIT_BRANCH")
    # It knows only the pipeline before this one, which may be another branch's or a pull request's.
    follows = env.get("CI_PREV_PIPELINE_EVENT") == "push" and env.get("CI_PREV_COMMIT_BRANCH") == branch
    return _push("Woodpecker", branch, env.get("CI_PREV_COMMIT_SHA") if follows else None)


def _drone(env: Variables) -> Ci:
    # The source and target variables are set for a push too.
    branch = env.get("DRONE_TARGET_BRANCH") or env.get("DRONE_BRANCH")
    if env.get("DRONE_BUILD_EVENT") == "pull_request" or "DRONE_PULL_REQUEST" in env:
        return _request("Drone", env.get("DRONE_SOURCE_BRANCH"), branch)
    return _push("Drone", None if "DRONE_TAG" in env else branch, env.get("DRONE_COMMIT_BEFORE"))


def _bitbucket(env: Variables) -> Ci:
    system, branch = "Bitbucket Pipelines", env.get("BITBUCKET_BRANCH")
    if target := env.get("BITBUCKET_PR_DESTINATION_BRANCH"):
        return _request(system, branch, target)
    return _push(system, branch)


def _azure(env: Variables) -> Ci:
    # Azure Repos gives whole refs here, GitHub plain names.
    source, target = (
        env.get(f"SYSTEM_PULLREQUEST_{side}BRANCH", "").removeprefix("refs/heads/")
        for side in ("SOURCE", "TARGET")
    )
    if target:
        return _request("Azure Pipelines", source or None, target)
    return _push("Azure Pipelines", _branch_of(env.get("BUILD_SOURCEBRANCH")))


def _jenkins(env: Variables) -> Ci:
    if target := env.get("CHANGE_TARGET"):
        return _request("Jenkins", env.get("CHANGE_BRANCH"), target)
    return _push("Jenkins", None if "TAG_NAME" in env else env.get("BRANCH_NAME"))


# Woodpecker comes before Drone, whose variables it also sets for the sake of plugins.
_SYSTEMS: tuple[tuple[str, Callable[[Variables], Ci]], ...] = (
    ("GITHUB_ACTIONS", _github),
    ("GITHUB_BASE_REF", _github),
    ("GITLAB_CI", _gitlab),
    ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", _gitlab),
    ("BUILDKITE", _buildkite),
    ("BUILDKITE_PULL_REQUEST_BASE_BRANCH", _buildkite),
    ("CI_PIPELINE_EVENT", _woodpecker),
    ("DRONE", _drone),
    ("DRONE_BUILD_EVENT", _drone),
    ("BITBUCKET_BUILD_NUMBER", _bitbucket),
    ("BITBUCKET_PR_DESTINATION_BRANCH", _bitbucket),
    ("TF_BUILD", _azure),
    ("SYSTEM_PULLREQUEST_TARGETBRANCH", _azure),
    ("JENKINS_URL", _jenkins),
    ("CHANGE_TARGET", _jenkins),
)


def _request(system: str, source: str | None, target: str | None, commit: str | None = None) -> Ci:
    # A fork's own `main` is not ours.
    branch = None if source == target else source
    return Ci(system, branch=branch, pull_request=True, target=target, target_commit=_commit(commit))


def _push(system: str, branch: str | None, before: str | None = None) -> Ci:
    return Ci(system, branch=branch, before=_commit(before) if branch else None)


def _commit(text: str | None) -> str | None:
    """All zeros stands for "none", as in the first push of a branch."""
    return text if text and re.fullmatch("[0-9a-f]{40,64}", text) and text.strip("0") else None


def _branch_of(ref: str | None) -> str | None:
    return ref.removeprefix("refs/heads/") if ref and ref.startswith("refs/heads/") else None


def _event(env: Variables) -> Any:
    """GitHub's event. A job in a container may have the variable without the file."""
    try:
        return json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    except (KeyError, OSError, ValueError, RecursionError):
        return None


def _text(data: Any, *keys: str) -> str | None:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) and data else None
