"""Opening a project's run contexts in this process, to look at them without running a suite."""

import os
import subprocess
from contextlib import contextmanager
from functools import partial
from unittest import mock

from git_tbase.core.settings import Suite
from git_tbase.git import snapshots
from git_tbase.git.repository import discover
from git_tbase.languages.python.environment.search import PythonSearch
from git_tbase.runners.registry import open_environments
from git_tbase.scratch.loans import Loans
from git_tbase.scratch.prepare import Workspace
from git_tbase.system.folders import folders_for


@contextmanager
def as_user(project):
    """The repository and its folders, under the project's environment variables."""
    with mock.patch.dict(os.environ, project.env, clear=True):
        repo = discover(project.root)
        yield repo, folders_for(repo.common_dir)


def python_of(project, **settings):
    with as_user(project) as (repo, folders):
        return PythonSearch(repo, Suite(**settings), folders).find()


@contextmanager
def open_context(project, rev="HEAD", *, in_place=False, with_python=False, **settings):
    """A `rev` of None is the working tree."""
    with as_user(project) as (repo, folders):
        if rev:
            snapshot = snapshots.of_commit(repo, project.git("rev-parse", rev))
        else:
            snapshot = snapshots.of_worktree(repo, folders)
        suite = Suite(**settings)
        environments = open_environments(repo, suite, folders)
        if not with_python:
            environments["python"].python = None
        workspace = Workspace(
            repo, folders, suite, environments.values(), project.top / "log", mock.Mock(), "fg"
        )
        read = partial(snapshots.read, repo.root)
        with (
            workspace.in_place(snapshot)
            if in_place
            else workspace.scratch(snapshot, read, Loans()) as context
        ):
            yield context


def contents(root):
    """Path -> text, or "-> target" for a link, of everything but `.git`."""
    return {
        str(path.relative_to(root)): f"-> {os.readlink(path)}" if path.is_symlink() else path.read_text()
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or path.is_file())
    }


def checked_out(project, rev="HEAD", **settings):
    with open_context(project, rev, **settings) as context:
        return contents(context.root)


def shell(context, command):
    done = subprocess.run(
        command, shell=True, cwd=context.root, env=context.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
