"""Reading other tools' TOML settings, whatever state they are in."""

from pathlib import Path
from typing import Any

import tomli

from git_tbase.core.debug import suppress_and_log


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file; a missing or broken one counts as empty."""
    with suppress_and_log(OSError, ValueError):
        return tomli.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    return {}


def setting(table: object, *keys: str) -> str:
    """Return the text under these nested keys, or "" if there is none."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, str) else ""
