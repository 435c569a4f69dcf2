"""Where tbase keeps things. Naming a folder does not create it."""

import os
from dataclasses import dataclass
from pathlib import Path

from git_tbase.core.model import digest


@dataclass(frozen=True)
class Folders:
    """The folders that tbase uses for one repository."""

    state: Path
    """This repository's database and whatever else must last."""
    cache: Path
    """This repository's logs, and whatever else can be made again."""
    common_cache: Path
    """What all repositories share."""
    home: Path | None = None
    """TBASE_HOME, if it is set."""

    @property
    def checkouts(self) -> Path:
        """The first choice for this repository's scratch checkouts. Under TBASE_HOME it avoids `cache`."""
        return self.home / "checkouts" / self.cache.name if self.home else self.cache

    @property
    def downloads(self) -> Path:
        """The objects that were fetched for a partial clone."""
        return self.cache / "downloads"

    @property
    def transports(self) -> Path:
        """The temporary repositories through which records are published and fetched."""
        return self.cache / "transports"

    @property
    def large_files(self) -> Path:
        """The blob ids of large uncommitted files."""
        return self.cache / "large-files"

    @property
    def lfs(self) -> Path:
        """Where git-lfs may put what it reads, which would otherwise go in `.git`."""
        return self.cache / "lfs"


def folders_for(common_dir: Path) -> Folders:
    """Name the folders of the repository with this common git directory. All its worktrees share them."""
    key = digest(str(common_dir))[:16]
    state, cache = _top_folders()
    return Folders(state / key, cache / key, cache, _home())


def common_cache() -> Path:
    """`Folders.common_cache`, for when no repository is known."""
    return _top_folders()[1]


def _home() -> Path | None:
    home = os.environ.get("TBASE_HOME")
    return Path(home).expanduser().resolve() if home else None


def _top_folders() -> tuple[Path, Path]:
    """The state folder and the cache folder that hold those of every repository."""
    if home := _home():
        return home / "state", home / "cache"
    import platformdirs

    state = platformdirs.user_state_path("git-tbase").resolve()
    return state, platformdirs.user_cache_path("git-tbase").resolve()


def private(folder: Path) -> Path:
    """Create `folder` and its missing parents, readable by their owner alone, and return it."""
    if not folder.is_dir():
        private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
