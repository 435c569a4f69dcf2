"""Writing a commit's files, and a repository to go with them, without touching the user's."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.core.errors import MeasureError
from git_tbase.core.model import to_bytes, to_text
from git_tbase.git.command import attempt, fields, git
from git_tbase.git.repository import Repository

# The config keys that decide how a blob becomes a file.
_CONVERSION = ("core.attributesfile", "core.autocrlf", "core.eol", "core.symlinks", "filter.")
# The config keys for downloading objects that the clone does not have.
_ACCESS = (
    "core.askpass",
    "core.sshcommand",
    "credential.",
    "http.",
    "lfs.",
    "protocol.",
    "remote.",
    "safe.",
    "ssh.",
    "url.",
)
# Filters such as git-crypt keep their keys in the user's repository, and scripts in the worktree.
_ENTER_USERS_WORKTREE = 'unset GIT_DIR GIT_WORK_TREE GIT_OBJECT_DIRECTORY; cd "$TBASE_WORKTREE" && '
# What a suite's own git commands need from the config. Remotes are left out: their URLs can hold tokens.
_FOR_TESTS = ("core.autocrlf", "core.eol", "core.excludesfile", "core.symlinks", "user.email", "user.name")


def conversions(repo: Repository) -> str:
    """Describe the settings, outside any commit, that change how blobs become files. Only for comparing."""
    attributes = repo.common_dir / "info/attributes"
    settings = [item for item in repo.config.items() if item[0].startswith(_CONVERSION)]
    return repr([settings, attributes.is_file() and attributes.read_bytes()])


class Checkout:
    """A new repository at `folder`, detached at `commit`, that reads the objects of `repo` as alternates.

    The folder `cache` lasts from one checkout to the next. It holds the index, so that git need not read
    unchanged files again, and the objects that had to be downloaded.
    """

    def __init__(self, repo: Repository, commit: str, folder: Path, cache: Path) -> None:
        self._repo = repo
        self._commit = commit
        self._folder = folder
        self._git_dir = folder / ".git"
        self._cache = cache

    def write(self, blobs: dict[str, str], excluded: Collection[str]) -> None:
        """Create the repository, and write only the files in `blobs` (path -> blob id).

        The new repository ignores the paths in `excluded`.
        """
        self._create(excluded)
        index = self._git_dir / "index"
        cached_index = self._cache / "index"
        try:
            shutil.copy2(cached_index, index)
            self._git("read-tree", "--reset", self._commit)
        except (FileNotFoundError, MeasureError) as error:
            # This is the first use, or a kill left half a copy.
            log.debug("starting from an empty index: %s", error)
            index.unlink(missing_ok=True)
            self._git("read-tree", "--reset", self._commit)
        if blobs:
            self._fetch_missing(blobs.values())
            paths = b"".join(to_bytes(path) + b"\0" for path in blobs)
            self._git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=paths)
        shutil.copy2(index, cached_index)

    def _create(self, excluded: Collection[str]) -> None:
        """Write the `.git` folder, with a copy of the user's branches and tags."""
        common = self._repo.common_dir
        refs = ("refs/heads", "refs/remotes", "refs/tags")
        files = {
            "HEAD": to_bytes(f"{self._commit}\n"),
            "config": to_bytes(self._config()),
            "packed-refs": git(self._repo.root, "for-each-ref", "--format=%(objectname) %(refname)", *refs),
            "objects/info/alternates": to_bytes(f"{common}/objects\n{self._cache}/objects\n"),
        }
        for name in ("shallow", "info/attributes", "info/exclude"):
            if (common / name).is_file():
                files[name] = (common / name).read_bytes()
        patterns = "".join(f"\n/{path}" for path in excluded)
        files["info/exclude"] = files.get("info/exclude", b"") + to_bytes(patterns)
        for folder in (self._git_dir / "refs", self._cache / "objects/info", self._cache / "lfs"):
            folder.mkdir(parents=True, exist_ok=True)
        (self._cache / "objects/info/alternates").write_bytes(to_bytes(f"{common}/objects\n"))
        # git-lfs finds the user's files through the alternates, and puts what it downloads here.
        (self._git_dir / "lfs").symlink_to(self._cache / "lfs")
        for name, content in files.items():
            (self._git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self._git_dir / name).write_bytes(content)

    def _config(self) -> str:
        """The text of the new repository's config file."""
        # ctime is not trusted, because the files are moved into place after git has noted their times.
        settings = {"core.repositoryformatversion": "0", "core.trustctime": "false", "gc.auto": "0"}
        if len(self._commit) == 64:
            settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": "sha256"}
        settings |= {key: self._repo.config[key][-1] for key in _FOR_TESTS if key in self._repo.config}
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        text = ""
        for key, value in settings.items():
            section, name = key.split(".")
            text += f'[{section}]\n\t{name} = "{value.translate(escapes)}"\n'
        return text

    def _fetch_missing(self, blobs: Collection[str]) -> None:
        """Download those of `blobs` that a partial clone does not have, in one fetch, into the cache."""
        promisors = [
            key.removeprefix("remote.").removesuffix(".promisor")
            for key in self._repo.config
            if key.startswith("remote.") and key.endswith(".promisor")
        ]
        remote = self._repo.setting("extensions.partialclone") or next(iter(promisors), None)
        if remote is None:
            return
        answers = attempt(self._folder, "cat-file", "--batch-check", stdin=to_bytes("\n".join(blobs) + "\n"))
        missing = [line.split()[0] for line in answers.stdout.splitlines() if line.endswith(b" missing")]
        if missing:
            self._git(
                "-c",
                "fetch.negotiationAlgorithm=noop",
                "fetch",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-auto-gc",
                "--recurse-submodules=no",
                "--filter=blob:none",
                "--stdin",
                "--",
                remote,
                stdin=b"\n".join(missing) + b"\n",
                env={"GIT_OBJECT_DIRECTORY": str(self._cache / "objects")},
            )

    def _git(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        """Run git on the new repository, with no hooks. Raise MeasureError if it fails."""
        done = attempt(
            # A remote's relative path starts from the user's worktree.
            self._repo.root if "fetch" in args else self._folder,
            f"--git-dir={self._git_dir}",
            f"--work-tree={self._folder}",
            "-c",
            f"core.hooksPath={os.devnull}",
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
        """Variables that give git the user's conversion and access settings, and no other config.

        The values are those that the user's repository sees, so conditional includes count.
        """
        settings = [
            (key, _ENTER_USERS_WORKTREE + value if value and _is_custom_filter(key) else value)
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
    """Whether this config key holds the command of a filter other than git-lfs."""
    is_command = key.startswith("filter.") and key.endswith((".clean", ".process", ".smudge"))
    return is_command and not key.startswith("filter.lfs.")


def only_ignored(folder: Path, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the checkout at `folder` ignores."""
    request = b"".join(to_bytes(f"./{path}\0") for path in paths)
    answer = attempt(folder, "check-ignore", "--no-index", "-z", "--stdin", stdin=request)
    return {path.removeprefix("./") for path in fields(answer.stdout)}
