"""When pygit2 gives way to the git command."""

import logging
import sys

import pygit2
import pytest

from git_tbase.git.branches import open_branches
from git_tbase.git.command import git
from git_tbase.git.repository import discover


@pytest.fixture
def repo(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "git_tbase")
    git(tmp_path, "init", "--initial-branch=trunk")
    return discover(tmp_path)


def test_git_answers_when_the_certificate_variables_break_pygit2s_import(repo, monkeypatch, caplog):
    for name in ("pygit2", "pygit2.settings"):
        monkeypatch.delitem(sys.modules, name)
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(variable, str(repo.root / "missing"))

    assert open_branches(repo).current == "trunk"
    if sys.platform == "linux":  # Only libgit2's OpenSSL backend reads these paths.
        assert "pygit2 does not load, so the git command is used: GitError(" in caplog.text


def test_git_answers_when_libgit2_cannot_open_the_repository(repo, caplog):
    git(repo.root, "config", "core.repositoryformatversion", "1")
    git(repo.root, "config", "extensions.noop-v1", "true")

    assert open_branches(repo).current == "trunk"
    assert "pygit2 cannot open the repository" in caplog.text


def test_a_wrong_call_of_pygit2_is_not_hidden(repo, monkeypatch):
    monkeypatch.setattr(pygit2, "Repository", lambda: None)

    with pytest.raises(TypeError):
        open_branches(repo)
