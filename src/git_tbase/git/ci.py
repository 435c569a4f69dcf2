"""What a CI system says about the build, from its variables."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from git_tbase.core.debug import log

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Ci:
    """What is being built: a push, a pull request or a tag."""

    default_branch: str | None = None
    default_branch_source: str | None = None
    """The variable that named it."""
    branch: str | None = None
    """The branch being built. None for a tag, and for a pull request from a branch named like its target."""
    pull_request: bool = False
    target: str | None = None
    """The branch that a pull request would be merged into."""
    before: str | None = None
    """The commit that a push replaced."""
    last_built: str | None = None
    """The commit of this branch's previous build. After a restart, that is the head or a later commit."""
    target_commit: str | None = None
    """A commit of `target` whose merge-base with the head is the base."""
    may_be_fork: bool = False
    """The clone may be of a fork, whose copy of `target` says nothing about the real one."""


def detect(env: Variables) -> Ci | None:
    """Describe the CI build that these variables belong to. Return None outside CI."""
    env = {name: value for name, value in env.items() if value}
    ci = next((read(env) for marker, read in _SYSTEMS if marker in env), None)
    if default := _default_branch(env):
        name, variable = default
        ci = replace(ci or Ci(), default_branch=name, default_branch_source=variable)
    return ci


def is_unattended(env: Variables) -> bool:
    """Whether this is a build of any CI system, also of one that `detect` does not know."""
    return env.get("CI", "").lower() not in ("", "0", "false") or "TEAMCITY_VERSION" in env


def _default_branch(env: Variables) -> tuple[str, str] | None:
    """The default branch's name, and the variable that gave it."""
    if name := _text_at(_github_event(env), "repository", "default_branch"):
        return name, "GITHUB_EVENT_PATH"
    variables = (
        "CI_DEFAULT_BRANCH",
        "BUILDKITE_PIPELINE_DEFAULT_BRANCH",
        "CI_REPO_DEFAULT_BRANCH",
        "DRONE_REPO_BRANCH",
    )
    return next(((env[variable], variable) for variable in variables if variable in env), None)


def _github(env: Variables) -> Ci:
    event = _github_event(env)
    if target := env.get("GITHUB_BASE_REF"):
        commit = _text_at(event, "pull_request", "base", "sha")
        return _pull_request(env.get("GITHUB_HEAD_REF"), target, commit)
    if target := _branch_of(_text_at(event, "merge_group", "base_ref")):
        return _pull_request(None, target, _text_at(event, "merge_group", "base_sha"))
    return _push(_branch_of(env.get("GITHUB_REF")), _text_at(event, "before"))


def _gitlab(env: Variables) -> Ci:
    for kind in ("CI_MERGE_REQUEST", "CI_EXTERNAL_PULL_REQUEST"):
        if target := env.get(f"{kind}_TARGET_BRANCH_NAME"):
            # A merged result holds the target's tip; a plain merge request pipeline only the fork point.
            commit = env.get(f"{kind}_TARGET_BRANCH_SHA") or env.get(f"{kind}_DIFF_BASE_SHA")
            request = _pull_request(env.get(f"{kind}_SOURCE_BRANCH_NAME"), target, commit)
            return replace(request, may_be_fork=True)
    return _push(env.get("CI_COMMIT_BRANCH"), env.get("CI_COMMIT_BEFORE_SHA"))


def _woodpecker(env: Variables) -> Ci:
    if env.get("CI_PIPELINE_EVENT", "").startswith("pull_request") or "CI_COMMIT_PULL_REQUEST" in env:
        target = env.get("CI_COMMIT_TARGET_BRANCH") or env.get("CI_COMMIT_BRANCH")
        return _pull_request(env.get("CI_COMMIT_SOURCE_BRANCH"), target)
    branch = None if "CI_COMMIT_TAG" in env else env.get("CI_COMMIT_BRANCH")
    # It knows only the pipeline before this one, which may be another branch's or a pull request's.
    follows = env.get("CI_PREV_PIPELINE_EVENT") == "push" and env.get("CI_PREV_COMMIT_BRANCH") == branch
    return Ci(
        branch=branch, last_built=_commit(env.get("CI_PREV_COMMIT_SHA")) if branch and follows else None
    )


def _drone(env: Variables) -> Ci:
    # The source and target variables are set for a push too.
    branch = env.get("DRONE_TARGET_BRANCH") or env.get("DRONE_BRANCH")
    if env.get("DRONE_BUILD_EVENT") == "pull_request" or "DRONE_PULL_REQUEST" in env:
        return _pull_request(env.get("DRONE_SOURCE_BRANCH"), branch)
    return _push(None if "DRONE_TAG" in env else branch, env.get("DRONE_COMMIT_BEFORE"))


def _azure(env: Variables) -> Ci:
    # Azure Repos gives whole refs here, GitHub plain names.
    source = env.get("SYSTEM_PULLREQUEST_SOURCEBRANCH", "").removeprefix("refs/heads/")
    target = env.get("SYSTEM_PULLREQUEST_TARGETBRANCH", "").removeprefix("refs/heads/")
    if target:
        return _pull_request(source or None, target)
    return _push(_branch_of(env.get("BUILD_SOURCEBRANCH")))


def _plain(branch: str, target: str, source: str = "", tag: str = "") -> Callable[[Variables], Ci]:
    """Return the reader for a system that has one variable for each of these. A tag's "branch" is the tag."""

    def read(env: Variables) -> Ci:
        if target in env:
            return _pull_request(env.get(source or branch), env[target])
        return _push(None if tag in env else env.get(branch))

    return read


_buildkite = _plain("BUILDKITE_BRANCH", "BUILDKITE_PULL_REQUEST_BASE_BRANCH", tag="BUILDKITE_TAG")
_bitbucket = _plain("BITBUCKET_BRANCH", "BITBUCKET_PR_DESTINATION_BRANCH")
_jenkins = _plain("BRANCH_NAME", "CHANGE_TARGET", "CHANGE_BRANCH", "TAG_NAME")

# A variable that shows the system, and the function that reads its build. The first match counts.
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


def _pull_request(source: str | None, target: str | None, commit: str | None = None) -> Ci:
    # A fork's own `main` is not ours.
    branch = None if source == target else source
    return Ci(branch=branch, pull_request=True, target=target, target_commit=_commit(commit))


def _push(branch: str | None, before: str | None = None) -> Ci:
    return Ci(branch=branch, before=_commit(before) if branch else None)


def _commit(text: str | None) -> str | None:
    """`text` if it is a commit id. All zeros means "none", as in the first push of a branch."""
    return text if text and re.fullmatch("[0-9a-f]{40,64}", text) and text.strip("0") else None


def _branch_of(ref: str | None) -> str | None:
    return ref.removeprefix("refs/heads/") if ref and ref.startswith("refs/heads/") else None


def _github_event(env: Variables) -> Any:
    """Read GitHub's event file, if there is one. A job in a container may have only the variable."""
    if "GITHUB_EVENT_PATH" not in env:
        return None
    try:
        return json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        log.debug("cannot read GitHub's event: %r", error)
        return None


def _text_at(data: Any, *keys: str) -> str | None:
    """The non-empty string under these nested keys, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) and data else None
