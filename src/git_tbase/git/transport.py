"""Exchanging refs with one of the user's remotes, through a temporary repository in tbase's cache."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from git_tbase.core.debug import log
from git_tbase.core.errors import SetupError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git import ci, scratch_config
from git_tbase.git.command import ACCESS_KEYS, environment, extra_config, fields, git
from git_tbase.git.repository import Repository, config_in
from git_tbase.system.folders import Folders, private
from git_tbase.system.watchdog import supervised

COMMAND_SECONDS = 300
"""How long `publish` and `fetch` may take for one exchange, unless a person is there to press Ctrl-C."""
MAX_LISTING = 16 * 2**20
"""The most bytes in the list of a commit's files."""
_ALIAS = "tbase-transport"
"""The remote's name in the temporary repository, where only its address and the way to it must count."""
_REMOTE_KEYS = ("url", "pushurl", "proxy", "proxyauthmethod", "uploadpack", "receivepack", "vcs")
_NO_DIALOGS = {
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_BLOBS_AT_ONCE = 1000
_BLOB = re.compile(rb"[0-7]{6} blob ([0-9a-f]+) +([0-9]+)\t.*", re.DOTALL)


class Blob(NamedTuple):
    """One file of a commit."""

    id: str
    size: int


@contextmanager
def open_transport(
    repo: Repository, folders: Folders, remote: str, head: str, *, push: bool, deadline: float | None = None
) -> Iterator["Transport"]:
    """Make the temporary repository for the block. `head` is any commit, and shows the kind of object ids.

    A `deadline` (of `time.monotonic`) is for an exchange that the user did not ask for. That never prompts.
    """
    with tempfile.TemporaryDirectory(dir=private(folders.transports)) as name:
        folder = Path(name)
        private(folder / "refs")
        private(folder / "objects")
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        own = [*scratch_config.own_settings(head), ("core.bare", "true"), ("core.hooksPath", os.devnull)]
        (folder / "config").write_text(scratch_config.text_of(own))
        yield Transport(repo, folder, remote, push, deadline)


class Transport:
    """A remote, and an empty repository that reaches it just as the user's own does."""

    def __init__(self, repo: Repository, folder: Path, remote: str, push: bool, deadline: float | None):
        self.remote = remote
        self.folder = folder
        self._root = repo.root
        self._git_dir = f"--git-dir={folder}"
        self._deadline = deadline
        self._at_terminal = deadline is None and sys.stdin is not None and sys.stdin.isatty()
        # In the environment, so that no credential reaches a file or a command line.
        self._env = extra_config([*self._missing_config(repo), *_alias_config(repo, remote, push)])
        if self._at_terminal:
            self._env["GIT_TERMINAL_PROMPT"] = os.environ.get("GIT_TERMINAL_PROMPT", "1")
        # In CI nobody sees a dialog, and an askpass program is how Jenkins hands over its credentials.
        if deadline is not None and not ci.is_unattended(os.environ):
            self._env |= _NO_DIALOGS

    def refs(self, prefix: str) -> dict[str, str]:
        """List the remote's refs under `prefix`, each with its object's id."""
        listing = self._exchange("reach", "ls-remote", "--refs", _ALIAS, f"{prefix}*")
        rows = (line.partition("\t") for line in listing.splitlines())
        return {ref: id for id, _, ref in rows if ref.startswith(prefix)}

    def fetch(self, refs: Collection[str]) -> set[str]:
        """Download `refs`, and return those that came. Another job may have deleted one meanwhile."""
        if not refs:
            return set()
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--keep")
        # Patterns, since a plain name that the remote lacks would fail them all.
        self._exchange("fetch from", "fetch", *options, _ALIAS, *(f"+{ref}*:{ref}*" for ref in refs))
        return set(refs).intersection(to_text(self._git("for-each-ref", "--format=%(refname)")).split())

    def push(self, refspecs: Iterable[str]) -> None:
        """Create or delete refs on the remote."""
        # Only from a shallow repository does git leave out what the remote has in unrelated commits.
        (self.folder / "shallow").touch()
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        self._exchange("push to", "push", *options, _ALIAS, *refspecs)

    def commit(self, files: Iterable[tuple[str, bytes]], message: str, date: int) -> str:
        """Make a commit with these files and no parent, and return its id. Equal input gives an equal id."""
        text = to_bytes(message)
        stream = [b"commit refs/draft\ncommitter git tbase <tbase@localhost> %d +0000\n" % date]
        stream.append(b"data %d\n%b\n" % (len(text), text))
        for path, content in files:
            stream += (b"M 100644 inline %b\ndata %d\n" % (to_bytes(path), len(content)), content)
        self._git("fast-import", "--quiet", "--force", "--depth=0", stdin=b"".join(stream))
        return to_text(self._git("rev-parse", "refs/draft")).strip()

    def blobs(self, ref: str) -> list[Blob] | None:
        """List a fetched commit's files, ordered by path. None if it holds other things, or far too many."""
        argv = ["git", self._git_dir, "ls-tree", "-r", "-l", "-z", "--full-tree", ref]
        with subprocess.Popen(
            argv, cwd=self._root, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            # A few trees that name each other many times make a list without end.
            listing = process.stdout.read(MAX_LISTING + 1)
        rows = [_BLOB.fullmatch(row) for row in listing.split(b"\0")[:-1]]
        if process.returncode or len(listing) > MAX_LISTING or not all(rows):
            return None
        return [Blob(row[1].decode(), int(row[2])) for row in rows if row]

    def joined(self, blobs: Sequence[Blob]) -> Path:
        """Write the content of `blobs`, one after the other, to a file that lasts until the next call."""
        path = self.folder / "joined"
        with path.open("wb") as file:
            for start in range(0, len(blobs), _BLOBS_AT_ONCE):
                ids = [blob.id for blob in blobs[start : start + _BLOBS_AT_ONCE]]
                argv = ["git", self._git_dir, "show", "--no-textconv", *ids, "--"]
                done = subprocess.run(
                    argv, cwd=self._root, env=environment(), stdout=file, stderr=subprocess.PIPE
                )
                if done.returncode:
                    raise self._failure("unpack what came from", to_text(done.stderr))
        return path

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        return git(self._root, self._git_dir, *args, stdin=stdin)

    def _missing_config(self, repo: Repository) -> Iterator[tuple[str, str]]:
        """Yield the settings for reaching remotes that git has in the user's repository, but not in this.

        They come from the clone's own config, from `includeIf` and from `git -c`. None may be given twice:
        servers refuse a second `Authorization` header.
        """
        here = config_in(fields(git(self._root, self._git_dir, "config", "-lz", env=extra_config([]))))
        for key, values in repo.config.items():
            if key.startswith(ACCESS_KEYS) and not key.startswith("remote."):
                pairs = zip(values, here.get(key, ()), strict=False)
                shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
                yield from ((key, value) for value in values[shared:])

    def _exchange(self, verb: str, *args: str) -> str:
        """Run a git command that talks to the remote, and return its output."""
        started = time.monotonic()
        # Files, since a helper that stays behind, such as ssh's master, would keep a pipe open.
        with (
            tempfile.TemporaryFile(dir=self.folder) as stdout,
            tempfile.TemporaryFile(dir=self.folder) as stderr,
        ):
            seconds = COMMAND_SECONDS if self._deadline is None else max(self._deadline - started, 0)
            try:
                status = self._run(["git", self._git_dir, *args], stdout, stderr, seconds)
            except subprocess.TimeoutExpired as error:
                raise self._failure(verb, f"no answer within {seconds:.0f} seconds") from error
            log.debug("git %s: status %d, %.3fs", list(args), status, time.monotonic() - started)
            output = stderr if status else stdout
            output.seek(0)
            text = to_text(output.read())
        if status:
            raise self._failure(verb, text)
        return text

    def _run(self, argv: list[str], stdout: IO[bytes], stderr: IO[bytes], seconds: float) -> int:
        # From the user's worktree, where a remote's relative path starts.
        cwd, env = self._root, environment(self._env)
        if self._at_terminal:
            return subprocess.run(argv, cwd=cwd, env=env, stdout=stdout, stderr=stderr).returncode
        # A session of its own has no terminal, so not even ssh can ask a question.
        with supervised(argv, cwd, env, stdout.fileno(), stderr.fileno()) as (process, _):
            assert isinstance(process, subprocess.Popen)
            return process.wait(seconds)

    def _failure(self, verb: str, said: str) -> SetupError:
        cause = " ".join(scratch_config.without_logins(said).replace(_ALIAS, self.remote).split())
        cure = "check the network, and that git has the credentials for that remote"
        if verb == "push to":
            cure += ", with the right to push to refs/tbase/*"
        return SetupError("remote", f"cannot {verb} {self.remote}: {cause[:400]}", cure)


def _alias_config(repo: Repository, remote: str, push: bool) -> list[tuple[str, str]]:
    """Return the settings that define `_ALIAS` as `remote`. For a push, it reads where it writes."""
    values: dict[str, Sequence[str]] = {
        key: repo.config.get(f"remote.{remote}.{key}", ()) for key in _REMOTE_KEYS
    }
    if push and values["pushurl"]:
        values["url"] = values["pushurl"]
    return [(f"remote.{_ALIAS}.{key}", value) for key in values for value in values[key]]
