import pytest

from git_tbase.git.repository import discover
from git_tbase.hooks.push_command import PushCommand, infer, parse
from support.project import Project

COMMANDS = {
    "git push": PushCommand(),
    "/usr/bin/git -C push -c a=b --no-pager push -fu up a:b c": PushCommand("up", ["a:b", "c"]),
    "git-push -o skip -uoskip --push-option skip --repo up": PushCommand("up"),
    "git push --force-with-lease=a --recurse-submodules check up tag v1": PushCommand("up", ["refs/tags/v1"]),
    "git push --del up a": PushCommand("up", ["a"], deletes=True),
    "git push up -qd a": PushCommand("up", ["a"], deletes=True),
    "git push --dry-run --tags -- up": PushCommand("up", ["refs/tags/*"]),
    "git tbase hook pre-push": None,
    "sh push": None,
    "": None,
}
# The arguments of `git push` -> the remote refs that would move.
PUSHES = {
    "": ["refs/heads/topic"],
    "origin main": [],
    "origin +topic:main": ["refs/heads/main"],
    "origin HEAD~1:refs/heads/main": [],
    "origin :topic": [],
    "origin :": [],
    "--delete origin topic": [],
    "--all": ["refs/heads/topic"],
    "--tags": ["refs/tags/new"],
    "origin refs/heads/t*:refs/heads/my/t*": ["refs/heads/my/topic"],
    "elsewhere.git main": ["refs/heads/main"],
}


@pytest.mark.parametrize("line", COMMANDS)
def test_reading_a_command_line(line):
    assert parse(line.split()) == COMMANDS[line]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("push")).init()
    project.git("tag", "old")
    project.add_remote()
    project.switch("topic", new=True)
    project.commit()
    project.git("tag", "-a", "-m", "new", "new")
    return discover(project.root)


@pytest.mark.parametrize("arguments", PUSHES)
def test_what_a_command_would_move(repo, arguments):
    pushed = infer(repo, parse(["git", "push", *arguments.split()]))

    assert [update.remote_ref for update in pushed.updates] == PUSHES[arguments]


def test_with_no_command_the_checked_out_branch_is_taken(repo):
    pushed = infer(repo, None)

    assert (pushed.remote, [update.local_ref for update in pushed.updates]) == (
        "origin",
        ["refs/heads/topic"],
    )
