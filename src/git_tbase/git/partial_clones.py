"""Getting the trees and blobs that a partial clone lacks, without writing in the user's `.git`."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from git_tbase.core.errors import MeasureError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git import scratch_config
from git_tbase.git.command import ACCESS_KEYS, NO_DOWNLOAD, attempt, only_config
from git_tbase.git.repository import Repository
from git_tbase.system.folders import folders_for, private


def downloads_of(repo: Repository, commit: str) -> "Downloads | None":
    """Open the downloads of a partial clone that has `commit`. Return None for any other clone."""
    promisors = (
        key.removeprefix("remote.").removesuffix(".promisor")
        for key in repo.config
        if key.startswith("remote.") and key.endswith(".promisor")
    )
    remote = repo.setting("extensions.partialclone") or next(promisors, None)
    if remote is None:
        return None
    try:
        return Downloads(repo, remote, commit)
    except OSError as error:
        raise _failure(str(error)) from error


class Downloads:
    """A repository in tbase's cache that reads the clone's objects as alternates, and fetches the rest."""

    def __init__(self, repo: Repository, remote: str, commit: str) -> None:
        self._repo = repo
        self._remote = remote
        self._git_dir = private(folders_for(repo.common_dir).downloads)
        self.objects = self._git_dir / "objects"
        private(self._git_dir / "refs")
        private(self.objects / "info")
        self._write("HEAD", "ref: refs/heads/none\n")
        self._write("objects/info/alternates", f"{repo.common_dir}/objects\n")
        self._write("config", scratch_config.text_of(scratch_config.own_settings(commit)))
        if repo.shallow:
            shutil.copyfile(repo.common_dir / "shallow", self._git_dir / "shallow")

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a git command, which downloads what it misses. Raise MeasureError if it fails."""
        return self._git(args, stdin, {"GIT_NO_LAZY_FETCH": "0"})

    def fetch(self, blobs: Collection[str]) -> None:
        """Download those of `blobs` that are missing, in one fetch."""
        request = to_bytes("".join(f"{blob}\n" for blob in blobs))
        # Without the promisor setting, git says "missing" and neither downloads nor gives up.
        check = (f"--git-dir={self._git_dir}", "cat-file", "--batch-check")
        answers = attempt(self._repo.root, *check, stdin=request, env=NO_DOWNLOAD).stdout
        missing = [line.split()[0] for line in answers.splitlines() if line.endswith(b" missing")]
        if missing:
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
            fetch = (
                "-c",
                "fetch.negotiationAlgorithm=noop",
                "fetch",
                *options,
                "--stdin",
                "--",
                self._remote,
            )
            self._git(fetch, b"\n".join(missing) + b"\n", {})

    def _git(self, args: Collection[str], stdin: bytes, env: Mapping[str, str]) -> bytes:
        config = self._repo.config
        settings = [(key, value) for key in config if key.startswith(ACCESS_KEYS) for value in config[key]]
        settings += [(f"remote.{self._remote}.promisor", "true"), ("core.hooksPath", os.devnull)]
        # From the user's worktree, where a remote's relative path starts.
        done = attempt(
            self._repo.root,
            f"--git-dir={self._git_dir}",
            *args,
            stdin=stdin,
            env={**only_config(settings), **env},
        )
        if done.returncode:
            raise _failure(" ".join(to_text(done.stderr).split())[:500])
        return done.stdout

    def _write(self, name: str, text: str) -> None:
        """Replace a file in one step, since another run may be reading it."""
        draft = Path(f"{self._git_dir}/{name}.{os.getpid()}")
        draft.write_bytes(to_bytes(text))
        draft.replace(self._git_dir / name)


def _failure(cause: str) -> MeasureError:
    message = f"cannot download what this partial clone lacks: {cause}"
    return MeasureError("checkout", message, "see that `git fetch` works, and that the disk has room")
