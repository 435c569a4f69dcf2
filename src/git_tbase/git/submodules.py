"""Finding the submodules of a commit that this clone lacks, or that a fresh clone could not get."""

from collections.abc import Iterator
from pathlib import Path

from git_tbase.core.model import Snapshot, to_text
from git_tbase.git.command import ask, attempt, fields, git
from git_tbase.git.repository import Repository, discover
from git_tbase.git.snapshots import GITLINK, blob_id


def absent(snapshot: Snapshot) -> dict[str, str]:
    """Return the commit of each submodule whose files this clone lacks."""
    return {path: blob_id(entry) for path, entry in snapshot.files.items() if entry.startswith(GITLINK)}


def unlisted(repo: Repository, head: Snapshot) -> Iterator[str]:
    """Yield the submodules that no `.gitmodules` lists, as after `git add` of a nested repository."""
    for path in head.submodules:
        owner = max((one for one in head.submodules if path.startswith(f"{one}/")), key=len, default="")
        blob = f"--blob={head.submodules.get(owner, head.commit)}:.gitmodules"
        listing = attempt(repo.root / owner, "config", "-z", blob, "--get-regexp", r"^submodule\..*\.path$")
        listed = {item.partition("\n")[2].rstrip("/") for item in fields(listing.stdout)}
        if path.removeprefix(f"{owner}/") not in listed:
            yield path


def is_published(folder: Path, commit: str) -> bool:
    """Return whether a remote of the submodule has `commit`. It connects only if the clone cannot tell."""
    if not git(folder, "rev-list", "-1", commit, "--not", "--remotes"):
        return True
    inner = discover(folder)
    if inner.shallow and commit in (inner.common_dir / "shallow").read_text().split():
        return True  # It was fetched by its id.
    # The commit may be on a tag, or on a branch that this clone does not follow.
    remotes = (ask(folder, "remote") or "").split()
    listings = (to_text(attempt(folder, "ls-remote", "--", remote).stdout) for remote in remotes)
    tips = "".join(f"^{line.split()[0]}\n" for listing in listings for line in listing.splitlines())
    command = ("rev-list", "-1", "--ignore-missing", "--stdin", commit)
    return not git(folder, *command, stdin=tips.encode())
