"""Working out what a push sends when the hook's input is empty.

Git gives the hook no input when it has nothing to send. But input is also empty after a hook manager has
dropped it, or an earlier command has read it. So the `git push` command that started the hook is compared
with the remote's branches as last fetched. The remote itself is not asked.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from git_tbase.core.debug import log
from git_tbase.git import hooks
from git_tbase.git.repository import Repository
from git_tbase.hooks.stages import HEADS, Pushed, Update

TAGS = "refs/tags/"
# The options whose value may be the next word: git's own, and those of `git push`.
GIT_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
PUSH_OPTIONS = ("--repo", "--push-option", "--receive-pack", "--exec", "--recurse-submodules")
REFSPEC_OF_FLAG = {
    "--all": f"{HEADS}*",
    "--branches": f"{HEADS}*",
    "--mirror": "refs/*",
    "--tags": f"{TAGS}*",
}


@dataclass
class PushCommand:
    """What the arguments of `git push` say."""

    remote: str | None = None
    refspecs: list[str] = field(default_factory=list)
    deletes: bool = False


def parse(argv: Sequence[str]) -> PushCommand | None:
    """Read a process's command line. Returns None unless it is a `git push`."""
    words = iter(argv)
    program = os.path.basename(next(words, ""))
    if program == "git":
        for word in words:
            if word in GIT_OPTIONS:
                next(words, None)
            elif not word.startswith("-"):
                program = f"git-{word}"
                break
    return _parse_arguments(words) if program == "git-push" else None


def _parse_arguments(words: Iterator[str]) -> PushCommand:
    command, operands = PushCommand(), []
    for word in words:
        if word == "--":
            operands += list(words)
        elif word.startswith("--"):
            name, has_value, value = word.partition("=")
            # Git takes any unambiguous start of an option's name.
            known = (*PUSH_OPTIONS, *REFSPEC_OF_FLAG, "--delete")
            option = next((option for option in known if option.startswith(name)), name)
            if option in PUSH_OPTIONS and not has_value:
                value = next(words, "")
            if option == "--repo":
                command.remote = value
            elif option == "--delete":
                command.deletes = True
            elif option in REFSPEC_OF_FLAG:
                command.refspecs.append(REFSPEC_OF_FLAG[option])
        elif word.startswith("-"):
            flags, has_option, value = word.partition("o")
            command.deletes |= "d" in flags
            if has_option and not value:
                next(words, None)
        else:
            operands.append(word)
    rest = iter(operands)
    command.remote = next(rest, command.remote)
    command.refspecs += [TAGS + next(rest, "") if word == "tag" else word for word in rest]
    return command


def running() -> PushCommand | None:
    """The `git push` among this process's ancestors, if there is one."""
    import psutil

    try:
        for process in psutil.Process().parents():
            if command := parse(process.cmdline()):
                return command
    except psutil.Error as error:
        log.debug("cannot read the command lines of the ancestors: %r", error)
    return None


def infer(repo: Repository, command: PushCommand | None) -> Pushed:
    """The refs that `command` would move. With no command, that is the checked-out branch."""
    refs, branch = hooks.ref_commits(repo), hooks.current_branch(repo)
    command = command or PushCommand(refspecs=["HEAD"])
    remote = command.remote or push_remote(repo, branch)
    if command.deletes:
        return Pushed(remote, [], by_framework=False)
    updates = []
    for refspec in command.refspecs or _configured_refspecs(repo, remote, branch):
        for source, destination in _expand(repo, refspec.removeprefix("+"), remote, refs):
            rev = refs.get(source) or hooks.object_named(repo, source) or source
            tip = refs.get(tracking_ref(remote, destination))
            if rev != tip:
                updates.append(Update(source, rev, destination, tip))
    return Pushed(remote, updates, by_framework=False)


def push_remote(repo: Repository, branch: str | None) -> str:
    """The remote that a plain `git push` on `branch` goes to."""
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    return next(filter(None, map(repo.setting, keys)), "origin")


def tracking_ref(remote: str, remote_ref: str) -> str:
    """The ref in which this clone keeps the last known tip of a remote's branch."""
    return f"refs/remotes/{remote}/{remote_ref.removeprefix(HEADS)}"


def _configured_refspecs(repo: Repository, remote: str, branch: str | None) -> list[str]:
    """What git pushes when the command names no ref."""
    if repo.setting(f"remote.{remote}.mirror") == "true":
        return [REFSPEC_OF_FLAG["--mirror"]]
    if refspecs := repo.config.get(f"remote.{remote}.push"):
        return refspecs
    mode = repo.setting("push.default")
    if mode == "matching":
        return [":"]
    upstream = repo.setting(f"branch.{branch}.merge")
    return [f"HEAD:{upstream}" if upstream and mode in ("upstream", "tracking") else "HEAD"]


def _expand(repo: Repository, refspec: str, remote: str, refs: dict[str, str]) -> list[tuple[str, str]]:
    """The local ref or revision, and the remote ref, of each update that a refspec asks for."""
    if refspec == ":":
        return [(ref, ref) for ref in refs if ref.startswith(HEADS) and tracking_ref(remote, ref) in refs]
    source, _, destination = refspec.rpartition(":") if ":" in refspec else (refspec, "", "")
    if not source or source.startswith("^"):  # A deletion, or an exclusion.
        return []
    if "*" in source:
        start, _, end = source.partition("*")
        # Nothing records which tags a remote has, so only those on work that it lacks are taken for new.
        unpushed = hooks.unpushed_commits(repo, remote)
        return [
            (ref, (destination or source).replace("*", ref.removeprefix(start).removesuffix(end)))
            for ref, commit in refs.items()
            if ref.startswith(start) and ref.endswith(end) and (ref.startswith(HEADS) or commit in unpushed)
        ]
    source = hooks.full_name(repo, source) or source
    if source.startswith("refs/notes/"):
        return []
    destination = destination or source
    if not destination.startswith("refs/"):
        destination = (TAGS if source.startswith(TAGS) else HEADS) + destination
    return [(source, destination)]
