"""Finding out what a push sends when the hook is not told.

pre-commit and prek pass on only one ref, and a wrapper may drop git's input altogether. So the `git push`
that started the hook is repeated as a dry run, and git itself says which refs it would move.
"""

import os
from collections.abc import Sequence
from itertools import pairwise

from git_tbase.core.debug import log
from git_tbase.git import hooks, pushes
from git_tbase.git.repository import Repository
from git_tbase.hooks.stages import HEADS, Pushed, Update, bringing_code

# Git's own options whose value may be the next word.
GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
# Options of `git push` that add no ref. With any other, the remote is asked.
PLAIN_OPTIONS = (
    *("-f", "-n", "-q", "-u", "-v", "--atomic", "--dry-run", "--force", "--force-if-includes"),
    *("--force-with-lease", "--porcelain", "--progress", "--quiet", "--recurse-submodules=check"),
    *("--set-upstream", "--verbose"),
)


def arguments_in(argv: Sequence[str]) -> list[str] | None:
    """Return the arguments of `git push` in a process's command line, or None for any other command."""
    words = iter(argv)
    program = os.path.basename(next(words, ""))
    if program == "git":
        for word in words:
            if word in GIT_OPTIONS:
                next(words, None)
            elif not word.startswith("-"):
                program = f"git-{word}"
                break
    return list(words) if program == "git-push" else None


def running() -> list[str] | None:
    """Return the arguments of the `git push` among this process's ancestors, if there is one.

    Git runs an alias as a child process, so the arguments are the expanded ones.
    """
    import psutil

    try:
        for process in psutil.Process().parents():
            if (arguments := arguments_in(process.cmdline())) is not None:
                return arguments
    except psutil.Error as error:
        log.debug("cannot read the command lines of the ancestors: %r", error)
    return None


def may_send_several(repo: Repository, remote: str, arguments: Sequence[str]) -> bool:
    """Return whether a push may move more than one ref. If not, a second connection is spared."""
    operands = [word for word in arguments if word not in PLAIN_OPTIONS]
    if len(operands) > 2 or any(word[:1] == "-" or word[-1:] == ":" or "*" in word for word in operands):
        return True
    keys = ["push.followtags", f"remote.{remote}.mirror", f"remote.{remote}.push"]
    matches = len(operands) < 2 and repo.setting("push.default") == "matching"
    return matches or any(repo.setting(key) not in (None, "false") for key in keys)


def sends_submodules(repo: Repository, arguments: Sequence[str]) -> bool:
    """Return whether the push also sends the submodules' commits. Git does that after the hook."""
    recurses = (repo.setting("submodule.recurse") or "").lower() in ("true", "yes", "on", "1")
    mode = repo.setting("push.recursesubmodules") or ("on-demand" if recurses else "no")
    for word, following in pairwise([*arguments, ""]):
        option, _, value = word.partition("=")
        if option.startswith(("--recu", "--no-recu")):  # Git takes any unique start of an option.
            mode = "no" if option.startswith("--no-") else value or following
    return mode in ("on-demand", "only")


def sent_by(repo: Repository, arguments: Sequence[str]) -> list[Update]:
    """Ask git and the remote which refs `git push` moves, given these arguments."""
    moves = pushes.dry_run(repo, arguments)
    return bringing_code(Update(move.source, move.source, move.destination, move.old) for move in moves)


def infer(repo: Repository, remote: str | None, arguments: Sequence[str] | None) -> Pushed:
    """Describe a push of which the hook got no input. With no `git push`, take the checked-out branch."""
    branch = hooks.current_branch(repo)
    named = (word for word in arguments or () if f"remote.{word}.url" in repo.config)
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    remote = remote or next(named, None) or next(filter(None, map(repo.setting, keys)), "origin")
    if arguments is not None:
        return Pushed(remote, sent_by(repo, arguments), by_framework=False)
    ref, head = HEADS + (branch or "HEAD"), hooks.object_named(repo, "HEAD")
    tip = hooks.object_named(repo, f"refs/remotes/{remote}/{branch}") if branch else None
    updates = [Update(ref if branch else "HEAD", head, ref, tip)] if head and head != tip else []
    return Pushed(remote, updates, by_framework=False)
