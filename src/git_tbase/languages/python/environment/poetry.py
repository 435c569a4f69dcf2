"""Finding the environment that Poetry made for a project.

Poetry is asked, and its answer remembered, since asking takes a second. An editor's PATH may lack Poetry, so
the fallback works the path out as Poetry does today.
"""

import base64
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import platformdirs

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.core.model import digest, to_text
from git_tbase.languages.python.environment.toml import read_toml
from git_tbase.system import disk

_TIMEOUT = 30


def poetry_environments(project: Path, env: Mapping[str, str], cache: Path) -> Iterator[Path]:
    """Yield the environments that Poetry may use for `project`, likeliest first."""
    if not (project / "pyproject.toml").is_file():
        return
    home = _home(project, env)
    uses_poetry = (project / "poetry.lock").is_file() or b"poetry" in (
        project / "pyproject.toml"
    ).read_bytes()
    if uses_poetry and (answer := _ask_poetry(project, home, env, cache)):
        yield Path(answer)
    yield from _find_by_hash(project, home)


def _ask_poetry(project: Path, home: Path, env: Mapping[str, str], cache: Path) -> str:
    """Return what `poetry env info --path` prints, or "". Poetry is asked again when its files change."""
    cache_file = cache / digest(repr(["poetry with none active", project]))
    watched = (home, home / "envs.toml", project / "poetry.toml", project / "poetry.lock")
    stamps = [disk.stamp(path) for path in watched]
    match disk.recall(cache_file):
        case [known_stamps, str(answer)] if known_stamps == stamps:
            return answer
    poetry = shutil.which("poetry", path=env["PATH"])
    if poetry is None:
        return ""
    with suppress_and_log(OSError, subprocess.TimeoutExpired):
        # Poetry would answer with any environment that is active.
        env = {name: value for name, value in env.items() if name not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
        command = [poetry, "env", "info", "--path"]
        done = subprocess.run(command, cwd=project, env=env, input=b"", capture_output=True, timeout=_TIMEOUT)
        log.debug("poetry env info: status %d, %r, %r", done.returncode, done.stdout, done.stderr)
        answer = to_text(done.stdout).strip().rpartition("\n")[2] if done.returncode == 0 else ""
        disk.remember(cache_file, [stamps, answer])
        return answer
    return ""


def _find_by_hash(project: Path, home: Path) -> list[Path]:
    """Return the environments named after a hash of the project's path: the one in use, then the newest."""
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project.resolve())).digest()).decode()[:8]
    in_use = {f"{name}-py{entry.get('minor')}" for name, entry in read_toml(home / "envs.toml").items()}
    found = filter(Path.is_dir, home.glob(f"*-{key}-py*"))
    return sorted(found, key=lambda prefix: (prefix.name not in in_use, -prefix.stat().st_mtime))


def _home(project: Path, env: Mapping[str, str]) -> Path:
    """Return the folder in which Poetry keeps its environments, by its variables and settings."""
    folder = env.get("POETRY_CONFIG_DIR") or platformdirs.user_config_dir("pypoetry")
    configs = [read_toml(project / "poetry.toml"), read_toml(Path(folder, "config.toml"))]
    caches = [env.get("POETRY_CACHE_DIR"), *(config.get("cache-dir") for config in configs)]
    homes = [env.get("POETRY_VIRTUALENVS_PATH"), *(c.get("virtualenvs", {}).get("path") for c in configs)]
    cache = next(filter(None, caches), platformdirs.user_cache_dir("pypoetry"))
    home = next(filter(None, homes), "{cache-dir}/virtualenvs")
    return project / os.path.expanduser(home.replace("{cache-dir}", cache))
