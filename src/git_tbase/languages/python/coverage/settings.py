"""Reading how the project's own run measures coverage, and whether it enforces a threshold."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from io import StringIO
from itertools import groupby, pairwise
from posixpath import join, normpath, relpath
from typing import Any, NamedTuple

from git_tbase.core.model import Files
from git_tbase.core.paths import upwards_from
from git_tbase.core.renames import Read
from git_tbase.core.settings import Command, Suite
from git_tbase.core.tasks import ROOT
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES, DEDICATED
from git_tbase.runners.common.commands import OPERATORS, TOKEN, as_text
from git_tbase.runners.tasks.steps import options

SETTINGS_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")
"""In the order in which coverage.py looks for them."""
_PYTEST_SECTIONS = ("pytest", "tool:pytest", "tool.pytest.ini_options", "tool.pytest")
_RUN_LISTS = ("source", "omit", "include", "concurrency")
_WITH_VALUE = """--source --omit --include --concurrency --rcfile --context --data-file --fail-under
--precision --format --sort -o -d"""
_REPORTS = "report|html|xml|json|lcov"


class Wish(NamedTuple):
    """What a plain run asks of coverage.py."""

    arguments: dict[str, Any]
    """For `coverage.Coverage`."""
    by_pytest_cov: bool
    threshold: float | None
    """From the command line, which overrules the settings."""
    precision: int | None
    has_threshold: bool
    run_settings: object
    """The settings that decide what is measured."""
    all_settings: object
    files: frozenset[str]
    """Where the settings may be."""


def wish_of(suite: Suite, is_pytest: bool, files: Files, read: Read, is_asked: bool) -> Wish | None:
    """Read the suite's command or task, pytest's settings and coverage.py's.

    Return None unless coverage `is_asked`, or a plain run ends in a report that has a threshold.
    """
    env = suite.task.applied(os.environ)
    steps = [*(_words(" ".join(step)) for step in _steps(as_text(suite.command)))]
    top = relpath(".", suite.root or ".")
    steps += [[word.replace(ROOT, top) for word in step] for step in suite.task.steps]
    given = [*(word for step in steps for word in step), *suite.args]
    own = [join(suite.root, name) for name in SETTINGS_FILES]
    folders = upwards_from(suite.root)
    named = [normpath(join(suite.root, name)) for name in _values(suite.args, "-c", "--config-file")]
    of_pytest = [*named, *(join(folder, name) for folder in folders for name in CONFIG_FILES)]
    contents = dict(read(path for path in {*own, *of_pytest} if path in files))
    words = []
    if is_pytest:
        words = [*_addopts(of_pytest, contents), *_words(env.get("PYTEST_ADDOPTS", "")), *given]
    sources = _values(words, "--cov")
    by_pytest_cov = bool(sources) and "--no-cov" not in words
    reports = [word for step in _calls(steps, _REPORTS) for word in step]
    if not (is_asked or by_pytest_cov or reports):
        return None
    if by_pytest_cov:
        arguments = {
            "source": None if "" in sources else sources,
            "branch": "--cov-branch" in words,
            "config_file": _last(words, "--cov-config"),
        }
    else:
        of_run = [word for step in _calls(steps, "run") for word in step]
        arguments = {name: _last(of_run, f"--{name}").replace(",", " ").split() for name in _RUN_LISTS}
        arguments |= {"branch": "--branch=" in of_run, "config_file": _last(of_run, "--rcfile")}
    chosen = str(arguments["config_file"] or env.get("COVERAGE_RCFILE", ""))
    if chosen not in ("", ".coveragerc"):
        own = [normpath(join(suite.root, chosen))]
        contents |= read(own)
    settings = _coverage_settings(own, contents)
    threshold = _number(_last(reports, "--fail-under") or _last(words * by_pytest_cov, "--cov-fail-under"))
    precision = _number(_last(reports, "--precision") or _last(words * by_pytest_cov, "--cov-precision"))
    configured = settings.get("report", {}).get("fail_under", 0)
    has_threshold = (_number(str(configured)) if threshold is None else threshold) != 0
    if not (is_asked or has_threshold):
        return None
    return Wish(
        {name: value for name, value in arguments.items() if value},
        by_pytest_cov,
        threshold,
        None if precision is None else int(precision),
        has_threshold,
        run_settings=settings.get("run", {}),
        all_settings=settings,
        files=frozenset((*own, *of_pytest)),
    )


def without_reports(command: Command | None) -> Command | None:
    """Return a suite's command without coverage.py's later steps, which would see only the tests that ran."""
    steps = list(_steps(as_text(command)))
    kept = [
        ["true" + ")" * step[-1].endswith(")")] if any(_calls([step], f"{_REPORTS}|combine")) else step
        for step in steps
    ]
    return command if kept == steps else " ".join(token for step in kept for token in step)


def _steps(command: str) -> Iterator[list[str]]:
    """Yield the steps of a shell command and the operators between them, with their quoting."""
    tokens = re.findall(TOKEN, command.replace("\\\n", " "))
    return (list(step) for _, step in groupby(tokens, OPERATORS.__contains__))


def _calls(steps: Sequence[Sequence[str]], commands: str) -> Iterator[list[str]]:
    """Yield the options of each call of coverage.py with one of these commands, each as `--NAME=VALUE`."""
    for step in steps:
        for place, (program, command) in enumerate(pairwise(step), 2):
            if re.fullmatch(r"(.*/)?coverage3?", program) and re.fullmatch(commands, command.rstrip(")")):
                yield [command, *map("=".join, options(list(step[place:]), _WITH_VALUE)[0])]


def _words(text: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(text)
    return []


def _values(words: Sequence[str], *flags: str) -> list[str]:
    """Return the value of each use of these flags; "" where it has none."""
    values = []
    for word, following in pairwise([*words, "-"]):
        flag, equals, value = word.partition("=")
        if flag in flags:
            values.append(value if equals else "" if following.startswith("-") else following)
    return values


def _last(words: Sequence[str], flag: str) -> str:
    return ["", *_values(words, flag)][-1]


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None


def _addopts(paths: Sequence[str], contents: Mapping[str, bytes]) -> list[str]:
    """Return the options in the first of these files that has settings for pytest."""
    if not any(b"--cov" in content for content in contents.values()):
        return []
    for path in filter(contents.__contains__, paths):
        sections = _sections(path, contents[path])
        found = next((sections[name] for name in _PYTEST_SECTIONS if name in sections), None)
        if found is not None or path.endswith(DEDICATED):
            given = (found or {}).get("addopts", "")
            return list(map(str, given)) if isinstance(given, list) else _words(str(given))
    return []


def _coverage_settings(paths: Sequence[str], contents: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """Return coverage.py's sections in the first of these files that it would use."""
    for path in filter(contents.__contains__, paths):
        is_dedicated = len(paths) == 1 or ".coveragerc" in path
        if is_dedicated or b"coverage" in contents[path]:
            prefix = rf"(?:coverage:|tool\.coverage\.){'?' if is_dedicated else ''}"
            sections = _sections(path, contents[path]).items()
            found = {
                own[1]: keys for name, keys in sections if (own := re.fullmatch(rf"{prefix}(\w+)", name))
            }
            if found or is_dedicated:
                return found
    return {}


def _sections(path: str, content: bytes) -> dict[str, dict[str, Any]]:
    """Return a file's tables by dotted name. If it does not parse, its own tool will say so."""
    import configparser

    import tomli

    def tables(name: str, table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        yield name, table
        for key, inner in table.items():
            yield from tables(f"{name}.{key}".lstrip("."), inner) if isinstance(inner, dict) else ()

    with suppress(ValueError, configparser.Error):
        text = content.decode("utf-8-sig")
        if path.endswith(".toml"):
            return dict(tables("", tomli.loads(text)))
        parser = configparser.RawConfigParser(strict=False)
        parser.read_file(StringIO(text, newline=None))
        return {name: dict(parser[name]) for name in parser.sections()}
    return {}
