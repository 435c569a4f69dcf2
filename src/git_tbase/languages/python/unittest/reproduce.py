"""Building the command that runs one unittest or Django test by hand."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from git_tbase.core.model import Kind, Result, Tier
from git_tbase.languages.python.runs.shell import in_environment, path_of, quote
from git_tbase.languages.python.unittest.arguments import discovery_folder
from git_tbase.languages.python.unittest.command import OPTIONS, SuiteCommand
from git_tbase.runners.common.commands import for_pasting
from git_tbase.runners.project_folder import ProjectFolder

# These say where to search, or how to share the work, which a label makes needless.
_DROPPED = ("-s", "--start-directory", "-p", "--pattern", "-t", "--top-level-directory", "--parallel")
_VARIABLE = re.compile(r"\w+=")


def reproduce(runner: str, command: SuiteCommand, result: Result, folder: ProjectFolder, python: Path) -> str:
    """Return a shell command that runs this test at the repository's top, with no environment active."""
    program = list(command.program)
    first = next((place for place, word in enumerate(program) if not _VARIABLE.match(word)), 0)
    if program[first].endswith(".py"):  # Its first line would take whichever Python is on PATH.
        program.insert(first, path_of(python, folder.repo_root, folder.path))
    command = command._replace(program=program)
    if result.kind is not Kind.RUN and command.takes_labels:
        command = _narrowed(runner, command, result, folder)
    return for_pasting(in_environment(command.text(), python, folder.repo_root, folder.path), folder.path)


def _narrowed(runner: str, command: SuiteCommand, result: Result, folder: ProjectFolder) -> SuiteCommand:
    """Return the command with the test's label in place of the arguments that choose tests."""
    path = posixpath.relpath(f"/{result.file}", f"/{folder.path}")
    top = _import_folder(runner, command, path, folder)
    module = posixpath.relpath(path, top).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    kept = (
        one
        for one in OPTIONS[runner].classify(command.args)
        if one.tier is Tier.READ_ONLY and one.name not in _DROPPED
    )
    words = [*_labels(module, result), *(word for argument in kept for word in argument.words)]
    program = list(command.program)
    if top != ".":
        program = _with_import_folder(program, top)
    # Later steps, such as a coverage report, are about the whole suite.
    call = command.call._replace(after=())
    return SuiteCommand(call, [*program, *map(quote, words)], ())


def _import_folder(runner: str, command: SuiteCommand, path: str, folder: ProjectFolder) -> str:
    """Return the folder from which the suite imports the test file at `path`."""
    if runner == "unittest":
        top = posixpath.normpath(discovery_folder(command.args) or ".")
        return top if path.startswith(f"{top}/") else "."
    labels = OPTIONS[runner].labels(command.args)
    if any("." in label and path.startswith(label.replace(".", "/")) for label in labels):
        return "."
    top = posixpath.dirname(path)
    while top and folder.has(f"{top}/__init__.py"):
        top = posixpath.dirname(top)
    return top or "."


def _with_import_folder(program: Sequence[str], top: str) -> list[str]:
    if any(word.startswith("PYTHONPATH=") for word in program):
        return [re.sub(r"^PYTHONPATH=", lambda match: f"{match[0]}{quote(top)}:", word) for word in program]
    rest = ':"$PYTHONPATH"' if os.environ.get("PYTHONPATH") else ""
    return [f"PYTHONPATH={quote(top)}{rest}", *program]


def _labels(module: str, result: Result) -> list[str]:
    """Return the arguments that choose the test. The probe's `ids.py` has the forms of its name."""
    name = result.id.removeprefix(result.file).removeprefix("::")
    if not name:
        return [module]
    if re.fullmatch(r"\w+::\w+", name):
        return [f"{module}.{name.replace('::', '.')}"]
    # Only the module's `load_tests` can make this one. `-k` leaves out most of the module's other tests.
    return [module, "-k", re.sub(r"[\[<].*", "", name.partition("::")[2] or name, flags=re.DOTALL) or "*"]
