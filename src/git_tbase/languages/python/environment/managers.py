"""Where the tools that manage Python environments keep a project's, so that none has to be active."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import platformdirs

from git_tbase.core.model import to_text
from git_tbase.languages.python.environment.poetry import poetry_environments
from git_tbase.languages.python.environment.toml import read_toml, setting

CREATED_BY = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm install",
    "pixi.lock": "pixi install",
    "pixi.toml": "pixi install",
    "hatch.toml": "hatch env create",
    "environment.yml": "conda env create",
    "environment.yaml": "conda env create",
}
"""A file that shows which tool a project uses -> the command that creates the environment."""

_USUAL_FOLDERS = ("venv", "env", ".env", ".conda")
_CONDA_HOMES = (".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba", ".local/share/mamba")


def managed_environments(project: Path, env: Mapping[str, str], cache: Path) -> Iterator[Path]:
    """Yield the places where an environment for the folder `project` may be, likeliest first."""
    yield from _pdm(project, env)
    yield from _pixi(project)
    yield from poetry_environments(project, env, cache)
    yield from _hatch(project, env)
    yield from _conda(project, env)
    yield from (project / name for name in _USUAL_FOLDERS)


def _text(file: Path) -> str:
    return to_text(file.read_bytes()) if file.is_file() else ""


def _short_hash(algorithm: str, path: str) -> str:
    hashed = hashlib.new(algorithm, os.fsencode(path), usedforsecurity=False)
    return base64.urlsafe_b64encode(hashed.digest()).decode()[:8]


def _folders_in(parent: Path) -> list[Path]:
    return sorted(filter(Path.is_dir, parent.glob("*")))


def _pdm(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the environment that `pdm use` chose, then those that PDM keeps outside the project."""
    if chosen := _text(project / ".pdm-python").strip():
        yield (project / chosen).parent.parent
    if (project / "pdm.lock").is_file():
        config = env.get("PDM_CONFIG_FILE") or platformdirs.user_config_path("pdm") / "config.toml"
        home = setting(read_toml(Path(config)), "venv", "location")
        parent = Path(os.path.expanduser(home)) if home else platformdirs.user_data_path("pdm") / "venvs"
        start = f"{project.name}-{_short_hash('md5', str(project))}-"
        yield from (folder for folder in _folders_in(parent) if folder.name.startswith(start))


def _pixi(project: Path) -> list[Path]:
    """Return pixi's environments. For detached ones, `.pixi/envs` is a link."""
    found = _folders_in(project / ".pixi/envs")
    return sorted(found, key=lambda prefix: (prefix.name != "default", not prefix.name.startswith("test")))


def _hatch(project: Path, env: Mapping[str, str]) -> list[Path]:
    """Return Hatch's environments: the default one, then those for tests, then the others."""
    pyproject = read_toml(project / "pyproject.toml")
    own = read_toml(project / "hatch.toml")
    if not (pyproject or own):
        return []
    config = read_toml(
        Path(env.get("HATCH_CONFIG") or platformdirs.user_config_path("hatch") / "config.toml")
    )
    data = env.get("HATCH_DATA_DIR") or setting(config, "dirs", "data") or platformdirs.user_data_dir("hatch")
    chosen = setting(config, "dirs", "env", "virtual") or f"{data}/env/virtual"
    home = project / os.path.expanduser(os.path.expandvars(chosen))
    name = re.sub(r"[-_.]+", "-", setting(pyproject, "project", "name")).lower()
    if home == Path.home() / ".virtualenvs":  # All projects share it, so only this name is surely ours.
        found = [home / name] if name else []
    elif project in home.parents:
        found = _folders_in(home)
    else:
        key = _short_hash("sha256", str(project).casefold() if sys.platform == "darwin" else str(project))
        found = _folders_in(home / (name or f"{key}-unmanaged") / key)
    # Hatch also makes environments for building and for its own tools.
    found = [prefix for prefix in found if not re.search(r"-build$|^hatch-(?!test)", prefix.name)]
    paths = [
        setting(table, "envs", environment, "path")
        or setting(table, "tool", "hatch", "envs", environment, "path")
        for table in (own, pyproject)
        for environment in ("default", "test")
    ]
    found.sort(key=lambda prefix: (prefix.name != name, "test" not in prefix.name))
    return [*(project / path for path in paths if path), *found]


def _conda(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the environments that environment.yml names by `prefix` or by `name`."""
    text = _text(project / "environment.yml") or _text(project / "environment.yaml")
    keys = dict(re.findall(r"""(?m)^(name|prefix): *["']?([^"'#\r\n]*[^\s"'#])""", text))
    if prefix := keys.get("prefix"):
        yield project / os.path.expanduser(prefix)
    name = keys.get("name")
    if not name or name == "base":
        return
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        yield from (Path(folder, name) for folder in env.get(variable, "").split(os.pathsep) if folder)
    if root := env.get("MAMBA_ROOT_PREFIX"):
        yield Path(root, "envs", name)
    # conda, mamba and micromamba list there every environment that they create.
    listed = map(Path, _text(Path.home() / ".conda/environments.txt").splitlines())
    yield from (prefix for prefix in listed if prefix.name == name)
    yield from (Path.home() / home / "envs" / name for home in _CONDA_HOMES)
