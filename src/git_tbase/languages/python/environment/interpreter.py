"""Asking a Python interpreter about itself. The answer is cached until the interpreter changes."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.debug import log
from git_tbase.core.model import digest
from git_tbase.system import disk
from git_tbase.system.questions import answer

_QUESTION = """
import sys
sys.path = [entry for entry in sys.path if entry]
import json, os, site, sysconfig
sites = site.getsitepackages()
scripts = [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
if site.ENABLE_USER_SITE:
    sites.append(site.getusersitepackages())
    scripts.append(os.path.join(site.getuserbase(), "bin"))
sites.sort(key=lambda folder: sys.path.index(folder) if folder in sys.path else len(sys.path))
library = sysconfig.get_path("purelib", "posix_prefix", {"base": "."})
facts = [sys.executable, sys.implementation.name, sys.version_info[:3], sys.prefix, sites, scripts, library]
facts.append(os.path.dirname(os.__file__))
print("\\n" + json.dumps(facts))
"""

# These can change the answer.
_VARIABLES = (
    "HOME",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONUSERBASE",
    "ASDF_PYTHON_VERSION",
    "MISE_PYTHON_VERSION",
    "PYENV_VERSION",
)
# What tells the shim of pyenv, asdf or mise which interpreter to start.
_VERSION_FILES = (".python-version", ".tool-versions", "mise.toml", ".mise.toml", ".config/mise/config.toml")


class Interpreter(NamedTuple):
    """What an interpreter says about itself."""

    executable: str
    implementation: str
    version: list[int]
    prefix: str
    site_dirs: list[str]
    """In the order of `sys.path`. Some may not exist yet."""
    script_dirs: list[str]
    library: str
    """Where a virtual environment of this interpreter keeps its packages, relative to its top."""
    standard_library: str


def ask(program: Path, cwd: Path, env: Mapping[str, str], cache: Path) -> Interpreter | None:
    """Return what `program`, started in `cwd`, says about itself; None if it is no working Python."""
    if not os.path.isfile(program):
        return None
    cache_file = cache / digest(repr([_QUESTION, program, cwd, *map(env.get, _VARIABLES)]))
    match disk.recall(cache_file):
        case {"stamps": stamps, "facts": facts} if all(
            disk.stamp(path) == old for path, old in stamps.items()
        ):
            return Interpreter(*facts)
    own = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    said = answer([program, "-B", "-c", _QUESTION], cwd, own, timeout=60) or ""
    try:
        interpreter = Interpreter(*json.loads(said.splitlines()[-1]))
    except (IndexError, TypeError, ValueError):
        log.debug("%s is no working Python", program, exc_info=True)
        return None
    watched = [program, Path(interpreter.executable), Path(interpreter.prefix, "pyvenv.cfg")]
    if Path(interpreter.executable) != program:
        watched += [folder / name for folder in (cwd, *cwd.parents) for name in _VERSION_FILES]
        watched.append(program.parent.parent / "version")
    disk.remember(
        cache_file, {"stamps": {str(path): disk.stamp(path) for path in watched}, "facts": interpreter}
    )
    return interpreter
