"""Reading a hook's arguments, input and environment variables. Nothing here has side effects."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from git_tbase.core.errors import SetupError

GATE = "pre-push"
AHEAD = "post-commit"
COMMIT_GATE = "pre-commit"
"""For teams that ask for it. `install` does not add it."""
STAGES = (GATE, "post-checkout", "post-merge", "post-rewrite", AHEAD)
HEADS = "refs/heads/"
# The local side is as the user typed it, so it may hold spaces: "HEAD@{1 hour ago}".
PUSH_LINE = re.compile(r"(.+) ([0-9a-f]{40,64}) ([^ ]+) ([0-9a-f]{40,64})")


class Update(NamedTuple):
    """One ref that a push creates or moves."""

    local_ref: str
    rev: str
    """What is pushed: an object's id, or a name if git's input did not reach the hook."""
    remote_ref: str
    remote_tip: str | None

    @property
    def to_branch(self) -> bool:
        return self.remote_ref.startswith(HEADS)


class Pushed(NamedTuple):
    """What one `git push` sends, and where to."""

    remote: str | None
    """A name or a URL."""
    updates: list[Update]
    by_framework: bool
    """pre-commit or prek runs the hook: it shows only the first ref, and may hold a stash."""


def read_push(args: Sequence[str], stdin: str, env: Mapping[str, str]) -> Pushed:
    """Parse a push from git's input or pre-commit's variables. Deletions and notes are left out."""
    by_framework = bool(env.get("PRE_COMMIT")) and not stdin
    if not by_framework:
        remote = args[0] if args else None
        updates = [_read_line(line) for line in stdin.split("\n") if line]
    else:
        remote = env.get("PRE_COMMIT_REMOTE_NAME")
        # A push that includes the root commit has no TO_REF, and `pre-commit run` has nothing at all.
        local_ref = env.get("PRE_COMMIT_LOCAL_BRANCH") or env.get("PRE_COMMIT_TO_REF") or "HEAD"
        rev = env.get("PRE_COMMIT_TO_REF") or local_ref
        remote_ref = env.get("PRE_COMMIT_REMOTE_BRANCH", "")
        updates = [Update(local_ref, rev, remote_ref, _unless_zeros(env.get("PRE_COMMIT_FROM_REF", "")))]
    return Pushed(remote, bringing_code(updates), by_framework)


def bringing_code(updates: Iterable[Update]) -> list[Update]:
    """Leave out deletions and notes."""
    return [
        update
        for update in updates
        if _unless_zeros(update.rev) and not update.remote_ref.startswith("refs/notes/")
    ]


def surely_stashed(env: Mapping[str, str]) -> bool:
    """Whether pre-commit has certainly stashed the unstaged changes.

    Without a range of commits it may run on all files, and then it stashes nothing.
    """
    return "PRE_COMMIT_FROM_REF" in env


def only_files_checked_out(stage: str, args: Sequence[str], env: Mapping[str, str]) -> bool:
    """Whether this is `git checkout -- FILE`, which does not move HEAD."""
    flag = args[2] if len(args) > 2 else env.get("PRE_COMMIT_CHECKOUT_TYPE")
    return stage == "post-checkout" and flag == "0"


def ends_a_rebase(stage: str, args: Sequence[str], env: Mapping[str, str]) -> bool:
    command = args[0] if args else env.get("PRE_COMMIT_REWRITE_COMMAND")
    return stage == "post-rewrite" and command == "rebase"


def strictest(updates: Sequence[Update], shared_branches: Sequence[str]) -> Update:
    """Choose which ref to judge a commit for, when it is pushed to several.

    A branch that others build on comes first, since there the base is the remote tip that is replaced.
    """

    def rank(update: Update) -> tuple[bool, bool]:
        name = update.remote_ref.removeprefix(HEADS)
        is_shared = any(name == shared or fnmatchcase(name, shared) for shared in shared_branches)
        return is_shared, update.to_branch

    return max(updates, key=rank)


def worst(statuses: Collection[int]) -> int:
    """The exit status for several commits. A blocking verdict outranks an error, as it does among suites."""
    return 1 if 1 in statuses else max(statuses, default=0)


def _read_line(line: str) -> Update:
    match = PUSH_LINE.fullmatch(line)
    if not match:
        raise SetupError(
            "bad-hook-input",
            f"the pre-push hook got a line that is not from git: {line[:200]}",
            "pass git's own input on to: git tbase hook pre-push",
        )
    return Update(match[1], match[2], match[3], _unless_zeros(match[4]))


def _unless_zeros(rev: str) -> str | None:
    """`rev`, or None if it is the zeros that git writes for an object that does not exist."""
    return rev if rev.strip("0") else None
