import pytest

from git_tbase.core.errors import SetupError
from git_tbase.git.command import require_version
from git_tbase.git.repository import discover


def test_an_old_git_is_refused_by_name(tmp_path, monkeypatch):
    git = tmp_path / "git"
    git.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    git.write_text("#!/bin/sh\necho 'git version 2.32.0 (Apple Git-132)'")
    require_version()
    git.write_text("#!/bin/sh\necho 'git version 2.9.5'")

    with pytest.raises(SetupError) as refused:
        require_version()

    assert refused.value.message == "git 2.9.5 is too old: tbase needs git 2.32 or later"


def test_a_repository_of_another_user_gets_gits_own_cure(project, monkeypatch):
    for name, value in (project.env | {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}).items():
        monkeypatch.setenv(name, value)

    with pytest.raises(SetupError) as refused:
        discover(project.root)

    assert (
        refused.value.cure
        == f"if you trust its owner, run: git config --global --add safe.directory {project.root}"
    )
