import pytest

from git_tbase.core.errors import SetupError
from git_tbase.git.repository import discover
from git_tbase.hooks.push_command import arguments_in, infer, may_send_several, sends_submodules, sent_by
from support.project import Project

COMMANDS = {
    "git push": [],
    "/usr/bin/git -C push -c a=b --no-pager push -fu up a:b": ["-fu", "up", "a:b"],
    "git-push up": ["up"],
    "git tbase hook pre-push": None,
    "sh push": None,
    "": None,
}
# The arguments of `git push`, or a setting and then those -> the remote refs that would move.
PUSHES = {
    "-q -u origin topic": ["heads/topic"],
    "origin main": [],
    "origin +topic:main": ["heads/main"],
    "origin :gone main topic": ["heads/topic"],
    "origin topic main:refs/heads/ahead": ["heads/topic"],
    "--delete origin gone": [],
    "origin :": ["heads/second"],
    "--all origin": ["heads/second", "heads/topic"],
    "--tags origin": ["tags/new"],
    "--follow-tags -- origin topic": ["heads/topic", "tags/new"],
    "origin refs/heads/t*:refs/heads/my/t*": ["heads/my/topic"],
    "push.default=matching origin": ["heads/second"],
    "push.followTags=true origin topic": ["heads/topic", "tags/new"],
    "remote.origin.push=refs/heads/* origin": ["heads/second", "heads/topic"],
}
SINGLE = ["-q -u origin topic", "origin main", "origin +topic:main"]


def test_whether_git_sends_the_submodules_too(empty):
    empty.init({"a": ""})
    lines = (
        "origin",
        "--recurse-submodules=check",
        "--recurse-submodules on-demand",
        "--no-recurse-submodules",
    )

    def answers():
        return [sends_submodules(discover(empty.root), line.split()) for line in lines]

    assert answers() == [False, False, True, False]
    empty.git("config", "submodule.recurse", "true")
    assert answers() == [True, False, True, False]


@pytest.mark.parametrize("line", COMMANDS)
def test_reading_a_command_line(line):
    assert arguments_in(line.split()) == COMMANDS[line]


@pytest.fixture(scope="module")
def pusher(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("push")).init()
    project.git("tag", "old")
    project.add_remote()
    project.switch("topic", new=True)
    project.commit()
    project.git("push", "origin", "old", "main:gone", "main:second", "topic:ahead")
    project.commit()
    project.git("branch", "second")
    project.git("tag", "-a", "-m", "new", "new")
    return project


@pytest.mark.parametrize("line", PUSHES)
def test_what_a_push_would_move(pusher, line, monkeypatch):
    arguments, before = line.split(), pusher.git("ls-remote", "origin")
    if "=" in arguments[0]:
        monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'{arguments.pop(0)}'")
    repo = discover(pusher.root)

    updates = sent_by(repo, arguments)

    assert sorted(update.remote_ref.removeprefix("refs/") for update in updates) == PUSHES[line]
    assert may_send_several(repo, "origin", arguments) == (line not in SINGLE)
    assert pusher.git("ls-remote", "origin") == before


def test_a_push_to_a_url_has_the_tip_that_it_replaces(pusher):
    [update] = sent_by(discover(pusher.root), [pusher.git("remote", "get-url", "origin"), "HEAD:main"])

    assert (update.rev, update.remote_tip) == ("HEAD", pusher.git("rev-parse", "main"))


def test_a_remote_that_cannot_be_asked_is_an_error(pusher):
    with pytest.raises(SetupError, match="a dry run of it failed"):
        sent_by(discover(pusher.root), ["--all", str(pusher.top / "missing.git")])


def test_with_no_command_the_checked_out_branch_is_taken(pusher):
    pushed = infer(discover(pusher.root), None, None)

    assert (pushed.remote, [update.local_ref for update in pushed.updates]) == (
        "origin",
        ["refs/heads/topic"],
    )
