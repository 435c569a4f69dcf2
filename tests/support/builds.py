"""Clones and variables shaped as each CI system makes them."""

import itertools
import json

_numbers = itertools.count()


def clone(project, *options):
    """A clone of the remote at a new path, so with a store of its own."""
    path = project.top / f"clone-{next(_numbers)}"
    project.git("clone", "-q", *options, (project.top / "origin.git").as_uri(), path)
    return project.at(path)


def fetched(project, *refspecs, head="master", depth=None):
    """What CI systems make instead of a clone: no origin/HEAD, and only the refs asked for."""
    build = project.at(project.top / f"build-{next(_numbers)}")
    project.git("init", "-q", "-b", head, build.root)
    build.git("remote", "add", "origin", (project.top / "origin.git").as_uri())
    build.git("fetch", "-q", "--no-tags", *([f"--depth={depth}"] if depth else []), "origin", *refspecs)
    return build


def detached(project, *refspecs, depth=None):
    build = fetched(project, *refspecs, depth=depth)
    build.git("checkout", "-q", "--detach", "FETCH_HEAD")
    return build


def _github(build, variables, event):
    path = build.root.with_suffix(".json")
    path.write_text(json.dumps({"repository": {"default_branch": "trunk"}, **event}))
    build.env |= {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": str(path), **variables}
    return build


def _with(build, **variables):
    build.env |= variables
    return build


ALL_BRANCHES = "+refs/heads/*:refs/remotes/origin/*"


def github_request(project, target, depth=None):
    build = detached(project, "refs/pull/1/merge", *([] if depth else [ALL_BRANCHES]), depth=depth)
    event = {"pull_request": {"base": {"sha": project.git("rev-parse", target)}}}
    variables = {"GITHUB_REF": "refs/pull/1/merge", "GITHUB_BASE_REF": target, "GITHUB_HEAD_REF": "feature"}
    return _github(build, variables, event)


def gitlab_request(project, target, depth=None):
    return _with(
        detached(project, "refs/pull/1/head", depth=depth),
        GITLAB_CI="true",
        CI_DEFAULT_BRANCH="trunk",
        CI_COMMIT_BEFORE_SHA="0" * 40,
        CI_MERGE_REQUEST_SOURCE_BRANCH_NAME="feature",
        CI_MERGE_REQUEST_TARGET_BRANCH_NAME=target,
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA="",
        CI_MERGE_REQUEST_DIFF_BASE_SHA=project.git("merge-base", target, "feature"),
    )


def _buildkite(project, ref, depth, **variables):
    build = clone(project, *([f"--depth={depth}"] if depth else []))
    build.git("fetch", "-q", *([f"--depth={depth}"] if depth else []), "origin", ref)
    build.git("checkout", "-q", "--detach", "FETCH_HEAD")
    return _with(
        build, BUILDKITE="true", BUILDKITE_PIPELINE_DEFAULT_BRANCH="trunk", BUILDKITE_TAG="", **variables
    )


def buildkite_request(project, target, depth=None):
    variables = {"BUILDKITE_BRANCH": "feature", "BUILDKITE_PULL_REQUEST_BASE_BRANCH": target}
    return _buildkite(project, "refs/pull/1/head", depth, BUILDKITE_PULL_REQUEST="1", **variables)


def _drone(build, event, source, target, **variables):
    variables |= {"DRONE_SOURCE_BRANCH": source, "DRONE_TARGET_BRANCH": target, "DRONE_BRANCH": target}
    return _with(build, DRONE="true", DRONE_REPO_BRANCH="trunk", DRONE_BUILD_EVENT=event, **variables)


def drone_request(project, target, depth=None):
    build = fetched(project, f"+refs/heads/{target}:", depth=depth)
    build.git("checkout", "-q", target)
    build.git("fetch", "-q", "origin", "refs/pull/1/head")
    build.git("merge", "-q", "--no-edit", "FETCH_HEAD")
    return _drone(build, "pull_request", "feature", target, DRONE_PULL_REQUEST="1")


def _woodpecker(project, ref, branch, depth, **variables):
    build = fetched(project, ref, head=branch, depth=depth)
    build.git("reset", "-q", "--hard", "FETCH_HEAD")
    return _with(build, CI="woodpecker", CI_REPO_DEFAULT_BRANCH="trunk", CI_COMMIT_BRANCH=branch, **variables)


def woodpecker_request(project, target, depth=None):
    variables = {"CI_COMMIT_SOURCE_BRANCH": "feature", "CI_COMMIT_TARGET_BRANCH": target}
    build = _woodpecker(
        project, "refs/pull/1/head", target, depth, CI_PIPELINE_EVENT="pull_request", **variables
    )
    if not depth:  # The step that docs/ci.md asks for.
        build.git("fetch", "-q", "origin", f"+refs/heads/{target}:refs/remotes/origin/{target}")
    return build


def github_push(project, before, depth=None):
    build = fetched(project, "+refs/heads/trunk:refs/remotes/origin/trunk", depth=depth)
    build.git("checkout", "-q", "-B", "trunk", "origin/trunk")
    return _github(build, {"GITHUB_REF": "refs/heads/trunk", "GITHUB_BASE_REF": ""}, {"before": before})


def gitlab_push(project, before, depth=None):
    build = detached(project, "+refs/heads/trunk:refs/remotes/origin/trunk", depth=depth)
    variables = {"CI_COMMIT_BRANCH": "trunk", "CI_COMMIT_BEFORE_SHA": before}
    return _with(build, GITLAB_CI="true", CI_DEFAULT_BRANCH="trunk", **variables)


def buildkite_push(project):
    variables = {"BUILDKITE_BRANCH": "trunk", "BUILDKITE_PULL_REQUEST_BASE_BRANCH": ""}
    return _buildkite(project, "trunk", None, BUILDKITE_PULL_REQUEST="false", **variables)


def drone_push(project, before, depth=None):
    build = fetched(project, "+refs/heads/trunk:", depth=depth)
    build.git("checkout", "-q", "-b", "trunk", "FETCH_HEAD")
    return _drone(build, "push", "trunk", "trunk", DRONE_COMMIT_BEFORE=before)


def woodpecker_push(project, before, depth=None):
    previous = {
        "CI_PREV_PIPELINE_EVENT": "push",
        "CI_PREV_COMMIT_BRANCH": "trunk",
        "CI_PREV_COMMIT_SHA": before,
    }
    return _woodpecker(
        project, project.git("rev-parse", "trunk"), "trunk", depth, CI_PIPELINE_EVENT="push", **previous
    )
