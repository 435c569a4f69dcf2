"""Reading a command that runs a script in other packages, such as `turbo run test` or `pnpm -r test`."""

import re
import shlex
from collections.abc import Sequence
from posixpath import basename
from typing import NamedTuple

from git_tbase.core.debug import suppress_and_log

SCHEDULERS = ("turbo", "nx", "lerna")
"""The tools that first run the tasks which a task depends on."""


class FanOut(NamedTuple):
    """Which scripts a command runs, and where."""

    tool: str
    tasks: Sequence[str]
    filters: Sequence[str] = ()
    """Globs for the names or folders of packages. One that starts with `!` leaves packages out."""
    args: Sequence[str] = ()
    """What each script is given."""
    folder: str | None = None
    """The one folder that it runs in, whether or not that is a workspace's package."""


class _Syntax(NamedTuple):
    """A tool's options, with spaces between them."""

    choosing: str
    excluding: str = ""
    all_packages: str = ""
    folder: str = ""
    with_value: str = ""
    """The other options whose value is the next word."""


_SYNTAX = {
    "turbo": _Syntax("--filter -F --scope", with_value="--concurrency --root-turbo-json --output-logs --ui"),
    "nx": _Syntax("-p --projects", "--exclude", with_value="--base --head -c --configuration --parallel"),
    "lerna": _Syntax("--scope", "--ignore", with_value="--concurrency --since"),
    "npm": _Syntax("-w --workspace", "", "--workspaces -ws --ws", "--prefix -C", "--loglevel"),
    "pnpm": _Syntax(
        "--filter -F --filter-prod",
        "",
        "-r --recursive",
        "-C --dir --prefix",
        "--workspace-concurrency --reporter --loglevel",
    ),
    "yarn": _Syntax("--include --from", "--exclude", "", "--cwd", "-j --jobs"),
    "bun": _Syntax("--filter -F", "", "--workspaces", "--cwd", "--elide-lines"),
}
_NX_LISTS = ("-t", "--target", "--targets", "-p", "--projects", "--exclude")


def fan_out(step: str) -> FanOut | None:
    """Return what one step of a script runs in other packages; None if it stays in its own."""
    words: list[str] = []
    with suppress_and_log(ValueError):
        words = shlex.split(step)
    programs = [basename(word).partition("@")[0] for word in words]
    # `pnpm turbo run test` is Turborepo's command.
    starts = (at for tools in (SCHEDULERS, _SYNTAX) for at, name in enumerate(programs) if name in tools)
    if (start := next(starts, None)) is None or "echo" in programs[:start]:
        return None
    tool, words = programs[start], words[start + 1 :]
    end = words.index("--") if "--" in words else len(words)
    found = _read(tool, _one_value_each(words[:end]) if tool == "nx" else words[:end])
    return found._replace(args=[*found.args, *words[end + 1 :]]) if found and found.tasks else None


def _read(tool: str, words: list[str]) -> FanOut | None:
    syntax = _SYNTAX[tool]
    valued = f"{syntax.choosing} {syntax.excluding} {syntax.folder} {syntax.with_value}".split()
    plain: list[str] = []
    filters, targets, args = [], [], []
    folder, is_for_all = None, tool in SCHEDULERS
    while words:
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if flag in valued and not equals and words and not words[0].startswith("-"):
            value = words.pop(0)
        if flag in syntax.choosing.split():
            filters.append(value)
        elif flag in syntax.excluding.split():
            filters.append(f"!{value}")
        elif flag in syntax.folder.split():
            folder = value
        elif flag in syntax.all_packages.split():
            is_for_all = True
        elif tool == "nx" and flag in _NX_LISTS:
            targets.append(value)
        elif tool in ("pnpm", "yarn", "bun") and _after_subcommands(plain):
            args.append(word)
        elif not word.startswith("-"):
            plain.append(word)

    if tool == "nx":
        return _of_nx(plain, targets, filters)
    if tool == "turbo":
        tasks = [word.rpartition("#") for word in _after_subcommands(plain)]
        named = [package for package, _, _ in tasks] if all(package for package, _, _ in tasks) else []
        return FanOut(tool, list(dict.fromkeys(task for _, _, task in tasks)), [*filters, *named])
    if plain[:1] == ["workspace"]:
        filters += plain[1:2]
    if not (is_for_all or filters or folder or plain[:1] in (["workspaces"], ["recursive"])):
        return None
    script = ["test" if name == "t" else name for name in _after_subcommands(plain)[:1]]
    return FanOut(tool, script, filters, args, None if is_for_all or filters else folder)


def _after_subcommands(words: list[str]) -> list[str]:
    """Return the words from the script's name on."""
    words = words[2:] if words[:1] == ["workspace"] else words
    while words and words[0] in ("workspaces", "foreach", "recursive", "run", "run-script"):
        words = words[1:]
    return words


def _one_value_each(words: list[str]) -> list[str]:
    """Spell out Nx's lists: `-t lint test` and `-t=lint,test` both become `-t=lint -t=test`."""
    spelled, flag = [], ""
    for word in words:
        if word.startswith("-"):
            flag, _, values = word.partition("=")
        else:
            values = word
        is_list = flag in _NX_LISTS
        spelled += [f"{flag}={one}" for one in re.findall(r"[^\s,]+", values)] if is_list else [word]
    return spelled


def _of_nx(plain: list[str], targets: list[str], filters: list[str]) -> FanOut:
    if targets or not plain:
        return FanOut("nx", targets, filters)
    if plain[0] == "run" and plain[1:]:
        project, _, target = plain[1].partition(":")
        return FanOut("nx", [target], [project])
    return FanOut("nx", [plain[0].removeprefix("affected:")], [*filters, *plain[1:2]])
