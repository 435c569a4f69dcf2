"""The command that runs a unittest or Django suite, and where in it the arguments go."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from git_tbase.core.settings import Suite
from git_tbase.languages.python.unittest import arguments
from git_tbase.languages.python.unittest.layout import Start, start_of_django, start_of_unittest
from git_tbase.runners.common.commands import RunnerCall, as_text, find_call, quoted
from git_tbase.runners.project_folder import ProjectFolder

OPTIONS = {"unittest": arguments.UNITTEST, "django": arguments.DJANGO}
# The last word of the program, after which come the runner's own arguments.
_END_OF_PROGRAM = {"unittest": r"(?:-m)?unittest", "django": r"test|\S*runtests\.py"}


class SuiteCommand(NamedTuple):
    """A suite's command, taken apart. All but `args` keep their shell quoting."""

    call: RunnerCall
    program: Sequence[str]
    args: Sequence[str]
    own_words: Sequence[str] = ()
    """What the `command` setting has after the program. `args` start with the same, unquoted."""
    takes_labels: bool = True
    """False for a wrapper such as `make test`, whose arguments mean something else."""

    def text(self) -> str:
        return self.call.text([*self.program, *self.own_words, *quoted(self.args[len(self.own_words) :])])


def command_of(
    runner: str, suite: Suite, folder: ProjectFolder, python: str, asked: Sequence[str]
) -> SuiteCommand:
    """Return the `command` setting, or else the usual command, with `args` and then the `asked` arguments.

    `python` is the interpreter, quoted for the shell.
    """
    args = [*suite.args, *asked]
    if not suite.command:
        start = start_of(runner, folder)
        labels = () if OPTIONS[runner].labels(args) else start.labels
        return SuiteCommand(RunnerCall(()), [python, *quoted(start.program)], [*labels, *args])
    call = find_call(as_text(suite.command), runner)
    ends = (place for place, word in enumerate(call.words, 1) if re.fullmatch(_END_OF_PROGRAM[runner], word))
    end = next(ends, None)
    if end is None or (call.words[end - 1] == "test" and not re.search(r"\.py|django", call.words[end - 2])):
        return SuiteCommand(call, call.words, args, takes_labels=False)
    own = call.words[end:]
    return SuiteCommand(call, call.words[:end], [*map(_unquoted, own), *args], own)


def start_of(runner: str, folder: ProjectFolder) -> Start:
    """Return what the project's files suggest, else what the runner's own documentation does."""
    if runner == "unittest":
        return start_of_unittest(folder)
    return start_of_django(folder) or Start(["-m", "django", "test"])


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))
