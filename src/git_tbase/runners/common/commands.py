"""Reading and extending a runner's command line. Words keep their shell quoting throughout."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from git_tbase.core.settings import Command
from git_tbase.runners.registry import all_languages

OPERATORS = ("&&", "||", ";", "|", "\n")
TOKEN = r"""(?s)&&|\|\||[;|\n]|(?:[^\s'"\\;|&]|&(?!&)|\\.|'[^']*'|"(?:\\.|[^"\\])*")+"""


def as_text(command: Command | None) -> str:
    return command.strip() if isinstance(command, str) else shlex.join(command or ())


def called_by(command: str) -> list[str]:
    """Return the names of the runners that a shell command starts."""
    if not command:
        return []
    entries = (entry for language in all_languages() for entry in language.runners)
    return [entry.name for entry in entries if re.search(entry.call, command)]


def quoted(args: Iterable[str]) -> list[str]:
    return [shlex.quote(arg) for arg in args]


class Call(NamedTuple):
    """The step of a shell command that starts the runner, and what stands around it."""

    words: Sequence[str]
    before: Sequence[str] = ()
    after: Sequence[str] = ()

    def text(self, words: Iterable[str]) -> str:
        return " ".join([*self.before, *words, *self.after])


def find_call(command: str, runner: str) -> Call:
    """The first step that names `runner`; else the last, which must be a wrapper that passes arguments on."""
    tokens = re.findall(TOKEN, command.replace("\\\n", " "))
    ends = [index for index, token in enumerate(tokens) if token in OPERATORS]
    steps = list(zip([0, *(end + 1 for end in ends)], [*ends, len(tokens)], strict=True))
    named = (step for step in steps if runner in called_by(" ".join(tokens[slice(*step)])))
    start, end = next(named, steps[-1])
    return Call(tokens[start:end], tokens[:start], tokens[end:])


class Flags:
    """Some of a tool's flags, spelled as "--verbose -t=", where "=" marks one that takes a value."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling
        self.takes_value = {flag.rstrip("="): flag.endswith("=") for flag in spelling.split()}

    def __or__(self, other: "Flags") -> "Flags":
        return Flags(f"{self.spelling} {other.spelling}")

    def among(self, words: Sequence[str]) -> bool:
        return len(self.removed(words)) < len(words)

    def removed(self, words: Sequence[str]) -> list[str]:
        return [word for word, own in self.marked(words) if not own]

    def marked(self, words: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Each word, and whether it is one of these flags or its value."""
        awaited = None
        for word in words:
            flag, equals, _ = word.lstrip("'\"").partition("=")
            # A switch may be followed by a value too, as in `--bail 1`.
            if awaited or (awaited is False and re.fullmatch(r"\d+|true|false", word)):
                awaited = None
                yield word, True
            else:
                awaited = None if equals else self.takes_value.get(flag)
                yield word, flag in self.takes_value
