"""Which submodules a push may point to."""

import contextlib
import os
from unittest import mock

import pytest

from git_tbase.hooks import pre_push
from git_tbase.hooks.stages import Update


def refusal(project):
    """Return the message with which a push of HEAD is refused before any test runs, if it is."""
    commit = project.git("rev-parse", "HEAD")
    update = Update("refs/heads/feature", commit, "refs/heads/feature", None)
    with (
        mock.patch.dict(os.environ, project.env, clear=True),
        mock.patch.object(pre_push, "delta", return_value=None),
        mock.patch.object(pre_push.push_command, "running", return_value=[]),
        contextlib.chdir(project.root),
    ):
        (error,) = pre_push.judge({commit: [update]}, "origin", 0, mock.Mock())
    return error and error.message


@pytest.fixture
def library(empty):
    library = empty.at(empty.top / "library")
    library.root.mkdir()
    library.init({"data.txt": "1"})
    empty.init({"code": ""}).switch("feature", new=True)
    return library


def test_a_submodules_commit_must_be_on_its_remote(empty, library):
    empty.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    empty.commit()
    assert refusal(empty) is None

    inner = empty.at(empty.root / "lib")
    inner.commit({"data.txt": "2"})
    empty.commit()
    assert "no remote of the submodule lib" in refusal(empty)

    inner.git("push", "-q", "origin", "HEAD:refs/tags/v2")
    assert refusal(empty) is None


def test_a_submodule_must_stay_listed(empty, library):
    empty.switch("main")
    empty.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    empty.commit()
    empty.switch("unlisted", new=True)
    empty.commit({".gitmodules": ""})

    assert ".gitmodules does not list" in refusal(empty)


def test_a_submodule_that_the_change_moves_must_be_checked_out(empty, library):
    empty.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    empty.commit()
    empty.git("submodule", "deinit", "-q", "-f", "lib")
    assert "which this clone lacks" in refusal(empty)

    empty.git("branch", "-f", "main")
    empty.commit({"code": "new"})
    assert refusal(empty) is None


def test_a_nested_repository_must_be_listed(empty, library):
    empty.git("clone", "-q", library.root, "lib")
    empty.commit()

    assert "lib is a repository that .gitmodules does not list" in refusal(empty)
