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
    """This repository's scratch checkouts and logs."""
    common_cache: Path
    """What all repositories share."""


def folders_for(common_dir: Path) -> Folders:
    """Name the folders of the repository with this common git directory. All its worktrees share them."""
    if home := os.environ.get("TBASE_HOME"):
        top = Path(home).expanduser().resolve()
        state, cache = top / "state", top / "cache"
    else:
        import platformdirs

        state = platformdirs.user_state_path("git-tbase").resolve()
        cache = platformdirs.user_cache_path("git-tbase").resolve()
    key = digest(str(common_dir))[:16]
    return Folders(state / key, cache / key, cache)


def private(folder: Path) -> Path:
    """Create `folder` and its missing parents, readable by their owner alone, and return it."""
    if not folder.is_dir():
        private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
