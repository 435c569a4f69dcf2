"""The overlay: a virtual environment with the project's packages, whose editable installs are redirected.

PYTHONPATH would not do: it cannot hide a module, and `python -I` and children with their own variables
do not see it.
"""

import ast
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest, to_bytes, to_text
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.environment.distributions import QUOTED_PATH, pth_lines
from git_tbase.languages.python.environment.named_programs import INTERPRETER
from git_tbase.languages.python.environment.own_install import outdated
from git_tbase.scratch.redirect import Redirect
from git_tbase.scratch.variables import is_environment
from git_tbase.system import disk

# A plain shebang, or the three lines that installers write when a path is too long for one or has spaces.
_LAUNCHER = re.compile(rb"""#!/bin/sh\n'''exec' (.+) "\$0" "\$@"\n' '''\n|#!(.+)\n""")
# How the .pth file of an old-style namespace package asks for the folder that it is in.
_OWN_FOLDER = "sys._getframe(1).f_locals['sitedir']"
_LARGEST_SCRIPT = 2**20
_OWN_METADATA = Path(__file__).parents[3] / "probe/tbase_probe/own_metadata.py"


def is_needed(python: PythonEnvironment, redirect: Redirect) -> bool:
    """Return whether the environment as it is has other code or metadata than the content under test."""
    found = python.installation
    targets = (target for item in found.distributions for target in item.targets)
    paths = (*found.pth_dirs, *found.links, *targets)
    return any(redirect.path(path) != path for path in paths) or any(outdated(python, redirect))


class Overlay:
    """A virtual environment at `top` that uses `python`'s packages, but imports the code under test."""

    def __init__(self, python: PythonEnvironment, redirect: Redirect, top: Path) -> None:
        self._python = python
        self._redirect = redirect
        self._top = top
        self._library = top / python.interpreter.library
        self._outdated = list(outdated(python, redirect))
        self.executable = top / "bin/python"

    def update(self) -> None:
        """Build the overlay again, unless it and the real environment are as they were last time."""
        library = dict(self._library_files())
        scripts = [disk.stamp(folder) for folder in self._python.interpreter.script_dirs]
        wanted = digest(repr([self._python.interpreter, library, scripts, self._redirect.root]))
        stamp_file = self._top.with_suffix(".json")
        # Its own stamp too, since `setup` or a test may have installed something into it.
        if disk.recall(stamp_file) != [wanted, self._stamp()]:
            disk.remove(stamp_file)
            disk.remove(self._top)
            self._build(library)
            disk.remember(stamp_file, [wanted, self._stamp()])

    def _stamp(self) -> str:
        return disk.deep_stamp(str(self._top))

    def _build(self, library: dict[str, str | Path]) -> None:
        """Write the environment by hand. `python -m venv` would cost a process, and save only a few lines."""
        self._library.mkdir(parents=True)
        for name, content in library.items():
            if isinstance(content, Path):
                (self._library / name).symlink_to(content)
            else:
                (self._library / name).write_bytes(to_bytes(content))
        real = self._python.executable.resolve()
        major, minor, patch = self._python.version
        config = (
            f"home = {real.parent}\ninclude-system-site-packages = false\nversion = {major}.{minor}.{patch}\n"
        )
        (self._top / "pyvenv.cfg").write_bytes(to_bytes(config))
        self.executable.parent.mkdir()
        for name in ("python", f"python{major}", f"python{major}.{minor}"):
            self.executable.with_name(name).symlink_to(real)
        for both in self._outdated:
            self._renew_scripts(*(item.entry_points.get("console_scripts", {}) for item in both))
        for folder in dict.fromkeys(self._python.interpreter.script_dirs):
            for entry in disk.entries(folder):
                with suppress_and_log(PermissionError):
                    self._add_script(Path(entry.path))
        # Packages find their data through sys.prefix.
        for name in ("etc", "include", "share"):
            if (self._python.prefix / name).is_dir():
                (self._top / name).symlink_to(self._python.prefix / name)

    def _library_files(self) -> Iterator[tuple[str, str | Path]]:
        """Yield the name of each file in the overlay's site-packages, with its text or its link's target."""
        for number, site in enumerate(self._python.site_dirs):
            # As a plain entry, so that Python does not act on the .pth files in there.
            yield f"{number:02}.pth", f"{site}\n"
            for file in site.glob("*.pth"):
                lines = (moved for line in pth_lines(file) for moved in self._redirect_pth_line(line, site))
                yield f"{number:02}_{file.name}", "".join(f"{line}\n" for line in lines)
        for item in self._python.installation.distributions:
            for finder in map(Path, item.finders):
                yield finder.name, self._redirect_literals(to_text(finder.read_bytes()))
        for link in self._python.installation.links:
            if (moved := self._redirect.path(link)) != link:
                yield os.path.basename(link), Path(moved)
        if self._outdated:
            declared = {item.name: (item.version, _as_ini(item.entry_points)) for _, item in self._outdated}
            yield "_tbase_metadata.py", disk.text(_OWN_METADATA)
            yield "_tbase_metadata.pth", f"import _tbase_metadata; _tbase_metadata.install({declared!a})\n"

    def _renew_scripts(self, installed: Mapping[str, str], declared: Mapping[str, str]) -> None:
        """Write the project's scripts that a new install would alter. One that is gone hides the real one."""
        for name in installed.keys() | declared.keys():
            module, _, function = re.sub(r"\s|\[.*", "", str(declared.get(name, ""))).partition(":")
            script = self.executable.parent / os.path.basename(name)
            if installed.get(name) != declared.get(name) and not os.path.lexists(script):
                call = f"from {module} import {function.partition('.')[0]}\nraise SystemExit({function}())"
                script.touch(0o777)
                script.write_bytes(to_bytes(self._launcher() + (call if module else "raise SystemExit(127)")))

    def _redirect_pth_line(self, line: str, site: Path) -> list[str]:
        """Return the lines that replace one line of a .pth file from the folder `site`."""
        if not os.path.isabs(line):
            return [self._redirect_literals(line).replace(_OWN_FOLDER, ascii(str(site)))]
        if os.path.basename(line).startswith("__editable__."):
            return [self._redirect.path(folder) for folder in _linked_folders(line)]
        return [self._redirect.path(line)]

    def _redirect_literals(self, text: str) -> str:
        """Redirect the absolute paths that are string literals in Python source."""

        def moved(literal: re.Match[str]) -> str:
            with suppress_and_log(SyntaxError, ValueError):
                path = ast.literal_eval(literal[0])
                if (target := self._redirect.path(path)) != path:
                    return ascii(target)
            return literal[0]

        return re.sub(QUOTED_PATH, moved, text)

    def _add_script(self, script: Path) -> None:
        """Add one of the environment's programs. A Python script is rewritten to use the overlay."""
        copy = self.executable.with_name(script.name)
        if os.path.lexists(copy) or not script.is_file() or INTERPRETER.fullmatch(script.name):
            return
        content = script.read_bytes() if script.stat().st_size < _LARGEST_SCRIPT else b""
        launcher = _LAUNCHER.match(content)
        dedicated = is_environment(self._python.prefix)
        if launcher and self._starts_this_python(to_text(launcher[1] or launcher[2])):
            copy.touch(0o777)
            copy.write_bytes(
                to_bytes(self._launcher() + self._redirect_literals(to_text(content[launcher.end() :])))
            )
        elif dedicated and script.name.startswith("activate"):
            copy.write_bytes(content.replace(os.fsencode(self._python.prefix), os.fsencode(self._top)))
        elif dedicated:
            copy.symlink_to(script)

    def _starts_this_python(self, command: str) -> bool:
        """Return whether a script's shebang starts the project's interpreter."""
        if "$(dirname" in command:  # uv's relocatable launcher
            return True
        program = Path(re.sub(r"( -\w+)*$", "", command).strip("'\" "))
        if not INTERPRETER.fullmatch(program.name):
            return False
        ours = self._python.executable
        return (program.parent.resolve(), program.resolve()) == (ours.parent.resolve(), ours.resolve())

    def _launcher(self) -> str:
        """Return the lines that make a script start the overlay's Python."""
        path = str(self.executable)
        if shlex.quote(path) == path and len(path) < 120:
            return f"#!{path}\n"
        return f"#!/bin/sh\n'''exec' {shlex.quote(path)} \"$0\" \"$@\"\n' '''\n"


def _as_ini(groups: Mapping[str, Mapping[str, str]]) -> str:
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in named.items())
        for group, named in groups.items()
    )


def _linked_folders(tree: str) -> list[str]:
    """Return the source folders behind the tree of links that setuptools' strict editable mode makes.

    The tree has the files of the day of the install, so a copy of it would miss those of the base.
    """
    folders = (
        os.path.realpath(entry.path).removesuffix(entry.path.removeprefix(tree))
        for entry in disk.walk(tree)
        if entry.is_symlink()
    )
    return sorted(filter(os.path.isdir, set(folders)))
