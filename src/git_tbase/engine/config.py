"""Reading the settings: a file of the repository, with the clone's git config on top."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Verdict
from git_tbase.core.settings import AUTO, Command, Settings, Suite
from git_tbase.git import snapshots
from git_tbase.git.command import attempt
from git_tbase.git.repository import Repository
from git_tbase.runners.registry import all_languages, runner_names

FILE = ".tbase.toml"
PYPROJECT = "pyproject.toml"
MAX_BYTES = 4 << 20
GIT_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0", ""), False
)


class _WrongValue(Exception):
    """A setting has a value of the wrong kind. The message says what it should have been."""


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise _WrongValue("text in quotes")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise _WrongValue('a list of text, such as ["a", "b"]')
    return tuple(value)


def _globs(value: Any) -> tuple[str, ...]:
    patterns = tuple(
        re.sub(r"^\./", "/", item) for item in _texts([value] if isinstance(value, str) else value)
    )
    if any("\\" in pattern or pattern.strip() == "!" or ".." in pattern.split("/") for pattern in patterns):
        raise _WrongValue("patterns inside the repository, with / between folders")
    return patterns


def _command(value: Any) -> Command:
    if not value or not isinstance(value, str | list):
        raise _WrongValue("a command, as text or as a list of words")
    return _texts(value) if isinstance(value, list) else _text(value)


def _folder(value: Any) -> str:
    path = PurePosixPath(_text(value or "."))
    if path.is_absolute() or ".." in path.parts:
        raise _WrongValue("a folder inside the repository, relative to its root")
    return "/".join(path.parts)


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise _WrongValue("a number of seconds above 0, such as 120 or 1.5")
    return float(min(value, 10**9))


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _WrongValue("true or false")
    return value


def _remote(value: Any) -> str:
    if value is not False and not (isinstance(value, str) and "\0" not in value):
        raise _WrongValue('the name of a remote, such as "origin", or false')
    return value or ""


def _whole(least: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if type(value) is not int or value < least:
            raise _WrongValue(f"a whole number, {least} or more")
        return value

    return read


def _jobs(value: Any) -> int:
    if isinstance(value, str) and value.lower() == "auto":
        return AUTO
    if type(value) is not int or value < 1:
        raise _WrongValue('"auto" or a whole number, 1 or more')
    return value


def _one_of(choices: Collection[str]) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise _WrongValue(f"one of: {', '.join(choices)}")
        return value.lower()

    return read


def _runner(value: Any) -> str:
    return _one_of(runner_names())(value)


def _verdicts(value: Any) -> frozenset[Verdict]:
    read = _one_of([verdict.value for verdict in Verdict])
    return frozenset(Verdict(read(item)) for item in (value if isinstance(value, list) else [value]))


def _watch(value: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, dict):
        raise _WrongValue('a table, such as {"migrations/**" = ["tests/db/**"]}')
    return {_globs(changed)[0]: _globs(tests) for changed, tests in value.items()}


_Readers = Mapping[str, Callable[[Any], Any]]
TRUST_KEYS: _Readers = {"share": _remote, "portable": _switch, "isolated": _switch}
REPOSITORY_KEYS: _Readers = {
    **TRUST_KEYS,
    "default-branch": _text,
    "base-branches": _texts,
    "fail-on": _verdicts,
    "record": _one_of(("background", "off")),
    "ahead": _switch,
    "push-budget": _seconds,
}
SUITE_KEYS: _Readers = {
    "runner": _runner,
    "root": _folder,
    "python": _text,
    "args": _texts,
    "command": _command,
    "report": _text,
    "timeout": _seconds,
    "retries": _whole(0),
    "jobs": _jobs,
    "trace": _switch,
    "coverage": _switch,
    "env": _texts,
    "copy": _globs,
    "setup": _command,
    "inputs": _globs,
    "ignore": _globs,
    "always": _globs,
    "watch": _watch,
}


def load(repo: Repository, commit: str | None = None) -> Settings:
    """Read the worktree's settings, or those of `commit`."""
    table, where = _table(lambda name: _read(repo, commit, name))
    suites = table.pop("suites", None)
    own = {key: table.pop(key) for key in list(table) if key in SUITE_KEYS}
    shared = _values(table, REPOSITORY_KEYS, where, also=(*SUITE_KEYS, "suites"))
    shared |= _values(_git_config(repo), REPOSITORY_KEYS, "git config (section tbase)")
    defaults = _values(own, SUITE_KEYS, where)
    if suites is None:
        return Settings((Suite(**defaults), *_nested_suites(Suite(**defaults), repo, commit)), **shared)
    if (
        not isinstance(suites, dict)
        or not suites
        or not all(isinstance(one, dict) for one in suites.values())
    ):
        raise SetupError(
            "settings", f"{where}: suites is not a set of tables", "give each suite a [suites.NAME]"
        )
    named = tuple(
        Suite(name, **defaults | _values(keys, SUITE_KEYS, f"{where}, suite {name}"))
        for name, keys in suites.items()
    )
    has_no_tests = all(suite.runner == "tsc" and suite.name != Suite.name for suite in named)
    return Settings(named, Suite(**defaults) if has_no_tests else None, **shared)


def _nested_suites(suite: Suite, repo: Repository, commit: str | None) -> list[Suite]:
    """Return a suite for each project below the top one whose tests the top one's runner leaves out."""
    if suite.command or suite.runner or suite.root or suite.args:
        return []
    return [
        replace(suite, name=folder, root=folder, runner=language.runners[0].name)
        for language in all_languages()
        for folder in language.nested_projects(
            lambda name: _read(repo, commit, name), lambda: snapshots.of_commit(repo, commit or "HEAD").files
        )
    ]


def trust_in_commit(repo: Repository, commit: str) -> dict[str, Any]:
    """Read those of `TRUST_KEYS` that `commit` itself sets."""
    return _trust_values(*_table(lambda name: snapshots.committed_file(repo, commit, name)))


def trust_in_git_config(repo: Repository) -> dict[str, Any]:
    """Read those of `TRUST_KEYS` that git's config sets."""
    return _trust_values(_git_config(repo), "git config (section tbase)")


def _trust_values(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    return _values({key: table[key] for key in TRUST_KEYS if key in table}, TRUST_KEYS, where)


def _table(read: Callable[[str], bytes | None]) -> tuple[dict[str, Any], str]:
    if (data := read(FILE)) is not None:
        return _parse(data, FILE), FILE
    data = read(PYPROJECT)
    # A pyproject.toml that does not speak of tbase is the test runner's to read, or to refuse.
    if data is None or b"tbase" not in data:
        return {}, FILE
    tools = _parse(data, PYPROJECT).get("tool")
    table = tools.get("tbase", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise SetupError("settings", f"{PYPROJECT}: tool.tbase is not a table", "write it as [tool.tbase]")
    return table, f"{PYPROJECT} [tool.tbase]"


def _read(repo: Repository, commit: str | None, name: str) -> bytes | None:
    if commit is not None:
        found = snapshots.committed_file(repo, commit, name)
        if found is not None or name != FILE or not (repo.root / name).exists():
            return found
        # An untracked settings file is the user's own, and holds for every commit.
        if attempt(repo.root, "ls-files", "--error-unmatch", name).returncode == 0:
            return None
    try:
        with (repo.root / name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SetupError(
            "settings", f"cannot read {name}: {error.strerror}", "make it a readable file"
        ) from error


def _parse(data: bytes, name: str) -> dict[str, Any]:
    import tomli

    if len(data) > MAX_BYTES:
        raise SetupError(
            "settings", f"{name} is larger than {MAX_BYTES >> 20} MB", f"keep only settings in {FILE}"
        )
    try:
        return tomli.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SetupError("settings", f"{name} is not UTF-8 text", "save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        cure = "fix that line: text goes in straight quotes, and numbers take a decimal point"
        raise SetupError("settings", f"{name} is not valid TOML: {error}", cure) from error


def _git_config(repo: Repository) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, values in repo.config.items():
        section, _, key = name.partition(".")
        if section != "tbase":
            continue
        if key in ("base-branches", "fail-on"):
            table[key] = re.findall(r"""[^\s,"'\[\]]+""", " ".join(values))
        elif key in ("ahead", *TRUST_KEYS):
            table[key] = GIT_BOOLEANS.get(values[-1].lower(), values[-1])
        elif key == "push-budget" and re.fullmatch(r"\d+(\.\d+)?", values[-1]):
            table[key] = float(values[-1])
        else:
            table[key] = values[-1]
    return table


def _values(
    table: Mapping[str, Any], readers: _Readers, where: str, also: Collection[str] = ()
) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if key not in readers:
            raise SetupError("settings", f"{where}: unknown setting {key}", _cure(key, [*readers, *also]))
        try:
            values[key.replace("-", "_")] = readers[key](value)
        except _WrongValue as expected:
            raise SetupError(
                "settings", f"{where}: {key} cannot be {value!r:.80}", f"make it {expected}"
            ) from expected
    return values


def _cure(key: str, known: list[str]) -> str:
    from difflib import get_close_matches

    if key in REPOSITORY_KEYS:
        return "it holds for the whole repository: move it above the first [suites.NAME]"
    if key in SUITE_KEYS:
        return f"it belongs to a suite: set it in {FILE}"
    if key == "tool":
        return f"{FILE} takes its settings at the top, without [tool.tbase]"
    return f"did you mean {get_close_matches(key.lower(), known, n=1, cutoff=0)[0]}?"
