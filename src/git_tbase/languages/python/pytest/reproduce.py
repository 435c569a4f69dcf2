"""Building the command that runs one test by hand."""

import posixpath
import re
import shlex
import string

from git_tbase.core.model import Result, Tier, to_bytes
from git_tbase.core.settings import Suite
from git_tbase.languages.python.pytest.arguments import classify

# The probe writes these: see its `volatile.py`, `ids.py` and `failures.py`.
UNSTABLE = re.compile(r"\[.*<(?:time|date|uuid|address|tmp|root|python)>.*|<\d+>$", re.DOTALL)
SEEDS = re.compile(r"\nSeeded with: (--.*)\Z")
# With no dash, which printf would take for an option at the start.
PLAIN = frozenset(string.ascii_letters + string.digits + "_./:[] ")


def reproduce(result: Result, suite: Suite) -> str:
    """Return a shell command that runs this test from the repository's top, with the seeds that it had."""
    # Paths would add tests. A marker expression may replace one in pytest's own settings.
    kept = (
        one for one in classify(suite.args) if one.tier is Tier.READ_ONLY or one.words[0].startswith("-m")
    )
    options = [word for argument in kept for word in argument.words]
    seeds = SEEDS.search(result.failure.traceback) if result.failure else None
    words = [*options, *(seeds[1].split() if seeds else ()), *_target(result, suite.root)]
    command = " ".join([_program(suite), *map(quote, words)])
    return f"(cd {quote('./' + suite.root)} && {command})" if suite.root else command


def _program(suite: Suite) -> str:
    """Return the `command` setting if arguments can be added to it, as to `uv run pytest`; else `pytest`."""
    command = suite.command
    text = command.strip() if isinstance(command, str) else " ".join(map(quote, command or ()))
    return text if re.search(r"\bpytest$", text) and text.isprintable() else "pytest"


def _target(result: Result, root: str) -> list[str]:
    """Return the arguments that make pytest, run in `root`, choose this test."""
    name = UNSTABLE.sub("", result.id.removeprefix(result.file))
    path = posixpath.relpath(f"/{result.file}", f"/{root}")
    if not name and posixpath.basename(path) == "conftest.py":
        path = posixpath.dirname(path) or "."
    if path.startswith(("-", "@")):
        path = f"./{path}"
    # pytest cannot be given a path that looks like part of an id.
    if ambiguous := re.search(r"\[|::", path):
        function = re.findall(r"::(\w+)", name.partition("[")[0])[-1:]
        return [posixpath.dirname(path[: ambiguous.start()]) or ".", *(f"-k{word}" for word in function)]
    return [path + name]


def quote(word: str) -> str:
    """Quote `word` for any POSIX shell, using only printable characters."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(chr(byte) if chr(byte) in PLAIN else f"\\{byte:03o}" for byte in to_bytes(word))
    return f"\"$(printf '{escaped}')\""
