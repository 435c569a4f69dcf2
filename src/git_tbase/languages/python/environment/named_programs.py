"""Finding the interpreters, and the scripts of environments, that a command names by their paths."""

import os
import re
from pathlib import Path

from git_tbase.core.settings import Command
from git_tbase.scratch.variables import is_environment

INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
_NAME = r"/bin/[\w.+-]+"
# A path with no spaces, one with escaped spaces, and one that may have any and follows a quote.
_PATHS = (
    re.compile(rf"""[^\s'"`=;&|()<>:]*{_NAME}"""),
    re.compile(rf"""(?:\\.|[^\s'"`=;&|()<>:\\])*{_NAME}"""),
    re.compile(rf"""(?:^|(?<=['"]))[^'"\n]*?{_NAME}"""),
)


def named_programs(command: Command | None, folder: Path) -> dict[str, Path]:
    """Return each such path as `command` spells it, with the file that it means when run in `folder`."""
    texts = [command] if isinstance(command, str) else command or ()
    found = {}
    for spelling in (match[0] for text in texts for path in _PATHS for match in path.finditer(text)):
        expanded = re.sub(r"^\$(?:HOME|\{HOME\})/", "~/", re.sub(r"\\(.)", r"\1", spelling))
        expanded = re.sub(r"^\$(?:PWD|\{PWD\})/", "", expanded)
        program = Path(os.path.normpath(folder / os.path.expanduser(expanded)))
        if os.path.isfile(program) and (
            INTERPRETER.fullmatch(program.name) or is_environment(program.parents[1])
        ):
            found[spelling] = program
    return found


def interpreter_of(program: Path) -> Path:
    """Return the interpreter that one of `named_programs` is, or that its environment has."""
    return program if INTERPRETER.fullmatch(program.name) else program.with_name("python")
