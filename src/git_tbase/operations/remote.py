"""Choosing the remote for `publish` and `fetch`."""

from git_tbase.core.errors import SetupError
from git_tbase.engine import resolve
from git_tbase.engine.session import Session
from git_tbase.git.scratch_config import without_logins


def choose_remote(session: Session, name: str | None) -> str:
    """Return the remote with this name. The default is that of `share`, else origin, else the only one."""
    known = resolve.remotes(session.repo)
    name = name or session.trust.share or (known[0] if len(known) == 1 else "origin")
    if name in known:
        return name
    cure = "add it with: git remote add NAME URL"
    if known:
        cure = f"use one of: {', '.join(known)}; or {cure}"
    raise SetupError("no-remote", f"there is no remote {without_logins(name)}", cure)
