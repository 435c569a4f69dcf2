"""From a module's dotted name to the project's file or the package that should provide it."""

import re

from git_tbase.core.model import Files

MISSING_MODULE = r"No module named '([\w.]+)'"


def source_of(module: str, files: Files) -> str | None:
    """Return the project's file for `module`, if it lies where an install or `pythonpath` would find it."""
    path = module.replace(".", "/")
    pattern = re.compile(rf"((?:.*/)?){re.escape(path)}(?:\.py|/__init__\.py)")
    for file in files:
        found = pattern.fullmatch(file) if path in file else None
        # A module inside a package has a longer name, and one under docs/ or examples/ is not installed.
        if found and f"{found[1]}__init__.py" not in files and _is_source_folder(found[1], files):
            return file
    return None


def _is_source_folder(folder: str, files: Files) -> bool:
    project = re.sub(r"(?:^|(?<=/))(?:src|lib)/$", "", folder)
    return not project or any(project + name in files for name in ("pyproject.toml", "setup.py", "setup.cfg"))


def packages_with(module: str) -> list[str]:
    """Return the usual names of a package with this module. One that is not installed cannot be asked."""
    if "." in module:
        return []  # The package is installed, and lacks only this part of it.
    name = module.lower().replace("_", "-")
    return [name, f"py{name}", f"python-{name}", f"{name}-python"]
