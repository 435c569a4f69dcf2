"""Making a command start other programs in place of those that it names by their paths."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.settings import Command

_QUOTING = re.compile(r"""(?s)\\.|'[^']*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$)""")


def with_programs(command: Command, programs: Mapping[str, Path]) -> Command:
    """Return `command` with each path that is a key of `programs` replaced by the value."""
    paths = [spelling for spelling in sorted(programs, key=len, reverse=True) if "/" in spelling]
    if not paths:
        return command
    pattern = re.compile(rf"""(?<![^\s'"`=;&|(:])(?:{"|".join(map(re.escape, paths))})(?![\w./+-])""")

    def in_shell(text: str) -> str:
        return pattern.sub(lambda match: _quoted(str(programs[match[0]]), text, match.start()), text)

    if isinstance(command, str):
        return in_shell(command)
    # A longer word is a script, as after `sh -c`.
    return tuple(str(programs[word]) if word in paths else in_shell(word) for word in command)


def _quoted(path: str, text: str, position: int) -> str:
    """Quote `path` to suit this position in shell text, which may lie between quotes."""
    around = (part for part in _QUOTING.finditer(text) if part.start() < position < part.end())
    quote = next((part[0][0] for part in around), "")
    if quote == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", path)
    return path.replace("'", "'\\''") if quote == "'" else shlex.quote(path)
