"""Where the tools that manage Python environments keep a project's, so that none has to be active."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.model import digest
from git_tbase.system import disk
from git_tbase.system.questions import answer


class Manager(NamedTuple):
    """A tool that makes environments."""

    markers: Sequence[str]
    """The files that show that a project uses it."""
    create: str
    """The command that creates the environment."""
    questions: Sequence[str] = ()
    """Commands that print where its environments are, and change nothing. The likeliest is first."""
    word: str = ""
    """In pyproject.toml, this shows that the tool may be in use."""


MANAGERS = (
    Manager(["uv.lock"], "uv sync"),
    Manager(["poetry.lock", "poetry.toml"], "poetry install", ["poetry env info --path"], "poetry"),
    Manager(["pdm.lock"], "pdm install", ["pdm venv list"]),
    Manager(["Pipfile"], "pipenv install --dev", ["pipenv --venv"]),
    Manager(["pixi.lock", "pixi.toml"], "pixi install"),
    Manager(
        ["hatch.toml"],
        "hatch env create",
        [f"hatch env find {name}" for name in ("default", "test", "hatch-test")],
        "hatch",
    ),
    Manager(["environment.yml", "environment.yaml"], "conda env create"),
)

_USUAL_FOLDERS = ("venv", "env", ".env", ".conda")
_CONDA_HOMES = (".conda", "miniconda3", "anaconda3", "miniforge3", "micromamba", ".local/share/mamba")
_TIMEOUT = 30


def managed_environments(project: Path, env: Mapping[str, str], cache: Path) -> Iterator[Path]:
    """Yield the places where an environment for the folder `project` may be, likeliest first."""
    if chosen := disk.text(project / ".pdm-python").strip():
        yield (project / chosen).parent.parent
        return
    pixi = (project / ".pixi/envs").glob("*")
    yield from sorted(pixi, key=lambda one: (one.name != "default", not one.name.startswith("test"), one))
    pyproject = disk.text(project / "pyproject.toml")
    for manager in MANAGERS:
        is_marked = any((project / name).is_file() for name in manager.markers)
        if manager.questions and (is_marked or (manager.word and manager.word in pyproject)):
            yield from map(Path, _answer(manager, project, env, cache))
    yield from _conda(project, env)
    yield from (project / name for name in _USUAL_FOLDERS)


def _answer(manager: Manager, project: Path, env: Mapping[str, str], cache: Path) -> list[str]:
    """Return the manager's environments. Asking takes a second, so the answer is kept while it can hold."""

    def stamps(prefixes: list[str]) -> list[str]:
        # A manager notes its choice among its environments beside them, as in Poetry's envs.toml.
        homes = sorted({Path(prefix).parent for prefix in prefixes})
        own = (project / name for name in (*manager.markers, "pyproject.toml"))
        notes = (note for home in homes for note in sorted(home.glob("*.toml")))
        return [disk.stamp(path) for path in (*own, *homes, *notes)]

    memory = cache / digest(repr([manager.questions, project]))
    then, known = disk.recall(memory) or ([], [])
    if known and then == stamps(known):
        return list(known)
    found = [path for question in manager.questions for path in _ask(question, project, env)]
    if found:
        disk.remember(memory, [stamps(found), found])
    return found or list(known)


def _ask(question: str, project: Path, env: Mapping[str, str]) -> list[str]:
    """Return the paths that a command prints; none if it fails or is not installed."""
    name, *words = question.split()
    # pipx and the tools' own installers put them there, and an editor's PATH may lack it.
    program = shutil.which(name, path=f"{env['PATH']}{os.pathsep}{Path.home()}/.local/bin")
    # A manager would answer with any environment that is active, and PDM wraps long lines.
    env = {name: value for name, value in env.items() if name not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    env["COLUMNS"] = "4096"
    said = program and answer([program, *words], project, env, timeout=_TIMEOUT)
    return re.findall(r"(?m)^(?:[*-] .*?: )?(/.*)$", said or "")


def _conda(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the environments that environment.yml names by `prefix` or by `name`."""
    text = disk.text(project / "environment.yml") or disk.text(project / "environment.yaml")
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
    listed = map(Path, disk.text(Path.home() / ".conda/environments.txt").splitlines())
    yield from (prefix for prefix in listed if prefix.name == name)
    yield from (Path.home() / home / "envs" / name for home in _CONDA_HOMES)
