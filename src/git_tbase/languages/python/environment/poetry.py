"""Where Poetry keeps a project's environment. Asking it takes a second, and an editor's PATH may lack it."""

import base64
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs
import tomli


def poetry_environments(project: Path, env: Mapping[str, str]) -> list[Path]:
    """The one that `poetry env use` chose comes first, then the newest."""
    if not (project / "pyproject.toml").is_file():
        return []
    home = _home(project, env)
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project.resolve())).digest()).decode()[:8]
    chosen = {f"{name}-py{entry.get('minor')}" for name, entry in _table(home / "envs.toml").items()}
    found = filter(Path.is_dir, home.glob(f"*-{key}-py*"))
    return sorted(found, key=lambda prefix: (prefix.name not in chosen, -prefix.stat().st_mtime))


def _home(project: Path, env: Mapping[str, str]) -> Path:
    folder = env.get("POETRY_CONFIG_DIR") or platformdirs.user_config_dir("pypoetry")
    configs = [_table(project / "poetry.toml"), _table(Path(folder, "config.toml"))]
    caches = [env.get("POETRY_CACHE_DIR"), *(config.get("cache-dir") for config in configs)]
    homes = [env.get("POETRY_VIRTUALENVS_PATH"), *(c.get("virtualenvs", {}).get("path") for c in configs)]
    cache = next(filter(None, caches), platformdirs.user_cache_dir("pypoetry"))
    home = next(filter(None, homes), "{cache-dir}/virtualenvs")
    return project / os.path.expanduser(home.replace("{cache-dir}", cache))


def _table(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
