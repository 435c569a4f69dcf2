"""Writing a commit's files, and a repository to go with them, without touching the user's."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from git_tbase.core.errors import MeasureError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git.command import attempt, fields, git
from git_tbase.git.repository import Repository

# The part of the user's config that decides what a checkout holds, and how to get what the clone lacks.
_CONVERSION = ("core.attributesfile", "core.autocrlf", "core.eol", "core.symlinks", "filter.")
_ACCESS = (
    *("core.askpass", "core.sshcommand", "credential.", "http.", "lfs."),
    *("protocol.", "remote.", "safe.", "ssh.", "url."),
)
# Filters such as git-crypt keep their keys in the user's repository, and scripts in the worktree.
_AT_HOME = 'unset GIT_DIR GIT_WORK_TREE GIT_OBJECT_DIRECTORY; cd "$TBASE_WORKTREE" && '
# What a suite's own git commands need from the config. Remotes are left out: their URLs can hold tokens.
_FOR_TESTS = ("core.autocrlf", "core.eol", "core.excludesfile", "core.symlinks", "user.email", "user.name")


def conversions(repo: Repository) -> str:
    """What, beside a commit's own attributes, makes the same blob a different file."""
    attributes = repo.common_dir / "info/attributes"
    settings = [item for item in repo.config.items() if item[0].startswith(_CONVERSION)]
    return repr([settings, attributes.is_file() and attributes.read_bytes()])


class Checkout:
    """A new repository at `folder`, detached at `commit`, that borrows the objects of `repo`.

    `keep` lasts from one checkout to the next. It holds the index, so that git need not read unchanged
    files again, and whatever had to be downloaded.
    """

    def __init__(self, repo: Repository, commit: str, folder: Path, keep: Path) -> None:
        self._repo = repo
        self._commit = commit
        self._folder = folder
        self._git_dir = folder / ".git"
        self._keep = keep

    def write(self, blobs: dict[str, str], excluded: Collection[str]) -> None:
        """Makes the repository and, of the commit's files, only these (path -> blob id)."""
        self._create(excluded)
        index, kept = self._git_dir / "index", self._keep / "index"
        try:
            shutil.copy2(kept, index)
            self._git("read-tree", "--reset", self._commit)
        except (FileNotFoundError, MeasureError):  # The first use, or a copy that a kill cut short.
            index.unlink(missing_ok=True)
            self._git("read-tree", "--reset", self._commit)
        if blobs:
            self._fetch_missing(blobs.values())
            paths = b"".join(to_bytes(path) + b"\0" for path in blobs)
            self._git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=paths)
        shutil.copy2(index, kept)

    def _create(self, excluded: Collection[str]) -> None:
        common = self._repo.common_dir
        refs = ("refs/heads", "refs/remotes", "refs/tags")
        files = {
            "HEAD": to_bytes(f"{self._commit}\n"),
            "config": to_bytes(self._config()),
            "packed-refs": git(self._repo.root, "for-each-ref", "--format=%(objectname) %(refname)", *refs),
            "objects/info/alternates": to_bytes(f"{common}/objects\n{self._keep}/objects\n"),
        }
        for name in ("shallow", "info/attributes", "info/exclude"):
            if (common / name).is_file():
                files[name] = (common / name).read_bytes()
        files["info/exclude"] = files.get("info/exclude", b"") + to_bytes(
            "".join(f"\n/{p}" for p in excluded)
        )
        for folder in (self._git_dir / "refs", self._keep / "objects/info", self._keep / "lfs"):
            folder.mkdir(parents=True, exist_ok=True)
        (self._keep / "objects/info/alternates").write_bytes(to_bytes(f"{common}/objects\n"))
        # git-lfs finds the user's files through the alternates, and puts what it downloads here.
        (self._git_dir / "lfs").symlink_to(self._keep / "lfs")
        for name, content in files.items():
            (self._git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self._git_dir / name).write_bytes(content)

    def _config(self) -> str:
        # The files are moved into place after git has noted their times.
        settings = {"core.repositoryformatversion": "0", "core.trustctime": "false", "gc.auto": "0"}
        if len(self._commit) == 64:
            settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": "sha256"}
        settings |= {key: self._repo.config[key][-1] for key in _FOR_TESTS if key in self._repo.config}
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        return "".join(
            '[{}]\n\t{} = "{}"\n'.format(*key.split("."), value.translate(escapes))
            for key, value in settings.items()
        )

    def _fetch_missing(self, blobs: Collection[str]) -> None:
        """Downloads what a partial clone lacks, at once and into `keep`."""
        promisors = [
            key[7:-9] for key in self._repo.config if key.startswith("remote.") and key.endswith(".promisor")
        ]
        remote = self._repo.setting("extensions.partialclone") or next(iter(promisors), None)
        if remote is None:
            return
        answers = attempt(self._folder, "cat-file", "--batch-check", stdin=to_bytes("\n".join(blobs) + "\n"))
        missing = [line.split()[0] for line in answers.stdout.splitlines() if line.endswith(b" missing")]
        if missing:
            self._git(
                *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--no-write-fetch-head"),
                *("--no-auto-gc", "--recurse-submodules=no", "--filter=blob:none", "--stdin", "--", remote),
                stdin=b"\n".join(missing) + b"\n",
                env={"GIT_OBJECT_DIRECTORY": str(self._keep / "objects")},
            )

    def _git(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        done = attempt(
            # From the user's worktree, which is what a remote's relative path starts from.
            self._repo.root if "fetch" in args else self._folder,
            *(f"--git-dir={self._git_dir}", f"--work-tree={self._folder}"),
            *("-c", f"core.hooksPath={os.devnull}"),
            *args,
            stdin=stdin,
            env=self._environment() | (env or {}),
        )
        if done.returncode:
            cause = " ".join(to_text(done.stderr).split())[:500]
            raise MeasureError(
                "checkout",
                f"cannot make a scratch checkout of {self._commit[:7]}: {cause}",
                "see that the disk has room, and fetch what the commit needs (git fetch, git lfs fetch)",
            )
        return done.stdout

    def _environment(self) -> dict[str, str]:
        """The user's settings as the user's repository sees them, conditional includes and all."""
        settings = [
            (key, _AT_HOME + value if value and _is_custom_filter(key) else value)
            for key, values in self._repo.config.items()
            if key.startswith(_CONVERSION + _ACCESS)
            for value in values
        ]
        env = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_PARAMETERS": "",
            "GIT_CONFIG_COUNT": str(len(settings)),
            "TBASE_WORKTREE": str(self._repo.root),
        }
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env


def _is_custom_filter(key: str) -> bool:
    runs = key.startswith("filter.") and key.endswith((".clean", ".process", ".smudge"))
    return runs and not key.startswith("filter.lfs.")


def only_ignored(folder: Path, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the checkout at `folder` ignores."""
    request = b"".join(to_bytes(f"./{path}\0") for path in paths)
    answer = attempt(folder, "check-ignore", "--no-index", "-z", "--stdin", stdin=request)
    return {path.removeprefix("./") for path in fields(answer.stdout)}
