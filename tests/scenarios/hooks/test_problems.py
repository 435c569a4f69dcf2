import re

import pytest

from git_tbase.git.repository import discover
from git_tbase.hooks.diagnosis import problems
from support.hooks import configure, install, script


@pytest.fixture
def found(project, monkeypatch):
    for name in ("HOME", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, project.env[name])
    return lambda: {problem.code: problem.cure for problem in problems(discover(project.root))}


def paste(project, cure):
    assert project.run("sh", "-c", cure).status == 0


def test_a_clone_with_no_gate(project, found):
    paste(project, found()["no-gate"])

    assert found() == {}


def test_a_stage_that_is_configured_but_not_installed(project, found, framework):
    configure(project, framework)
    install(project, framework, ["pre-push"])
    assert list(found()) == ["stage-not-installed"]

    paste(project, found()["stage-not-installed"])

    assert found() == {}


def test_hooks_that_cannot_find_tbase(project, found):
    install(project, "native")
    (project.top / "bin").rename(project.top / "moved")
    project.env["PATH"] += f":{project.top}/moved"

    paste(project, found()["tbase-not-found"])

    assert found() == {}


def test_a_gate_that_git_does_not_run(project, found):
    install(project, "native")
    (project.root / ".git/hooks/pre-push").chmod(0o644)

    paste(project, found()["no-gate"])

    assert found() == {}
    project.git("config", "core.hooksPath", "elsewhere")
    assert list(found()) == ["no-gate"]


def test_a_line_added_by_hand_is_a_gate(project, found):
    script(project.root / ".git/hooks/pre-push", '# git tbase hook pre-push "$@"')
    assert list(found()) == ["no-gate"]

    script(project.root / ".git/hooks/pre-push", 'git tbase hook pre-push "$@" || exit')
    assert found() == {}


@pytest.mark.parametrize(("version", "codes"), [("3.1.1", ["old-pre-commit"]), ("3.10.0", [])])
def test_a_pre_commit_that_is_too_old(project, found, version, codes):
    configure(project, "pre-commit")
    install(project, "pre-commit")
    python = script(project.top / "old/python", f"echo pre-commit {version}")
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text(re.sub(r"(?m)^INSTALL_PYTHON=.*", f"INSTALL_PYTHON={python}", hook.read_text()))

    assert list(found()) == codes
