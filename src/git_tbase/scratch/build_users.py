"""Telling from the project's text whether its tests may load a build. A leftover `dist/` is named nowhere."""

import re
from collections.abc import Collection, Iterable
from posixpath import basename, dirname, join, normpath

from git_tbase.git import snapshots
from git_tbase.git.repository import Repository
from git_tbase.scratch.builds import StaleBuild, stem
from git_tbase.scratch.environment import Environment

_SETTINGS = (".json", ".toml", ".ini", ".cfg", ".xml")
_NOT_RUN_BY_TESTS = re.compile(
    r"(.*/)?(docs?|examples?|bench\w*|scripts|\.\w+)/.*"
    r"|(.*/)?(setup\.py|noxfile\.py|gulpfile\.\w+|(rollup|webpack|tsup|eslint)\.config\.\w+|[^/]+-lock\.json)"
)
_LOADS = re.compile(r"\b(import|from|require|include|use)(_once|_module|orskip|Actual)?\b")
_MAKES_A_PATH = re.compile(r"(?i)path|join|resolve|dir|\s/\s")
_ONLY_WRITES_OR_SKIPS = re.compile(r'(?i)ignore|exclude|omit|norecurse|"?out(Dir|File|put)\b|rimraf|\brm\b')
_WORD = re.compile(r"[\w@./-]+")


def is_named(
    repo: Repository, build: StaleBuild, suffixes: tuple[str, ...], environments: Collection[Environment]
) -> bool:
    """Return whether code or a runner's settings name the build, or import a package that starts in it."""
    if not build.path.endswith("/"):
        # A Go file is a part of its package, though nothing names it.
        if build.path.endswith(".go"):
            return True
        lines = snapshots.lines_with(repo, [stem(build.path)], suffixes)
        return any(
            re.search(rf"\b{re.escape(stem(build.path))}\b", line) for _, line in _read_by_tests(lines)
        )

    folder = build.path.removesuffix("/")
    packages = [
        name
        for each in environments
        for name in each.names_leading_into(repo.root / build.project, repo.root / folder)
    ]
    words = [basename(folder), *packages]
    if packages:
        words += filter(None, ("..", basename(build.project)))
    for file, line in _read_by_tests(snapshots.lines_with(repo, words, (*suffixes, *_SETTINGS))):
        if _names_folder(file, line, folder) or (packages and _imports(file, line, build.project, packages)):
            return True
    return False


def _read_by_tests(lines: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    return ((file, line) for file, line in lines if not _NOT_RUN_BY_TESTS.fullmatch(file))


def _names_folder(file: str, line: str, folder: str) -> bool:
    """Return whether a line has a path or an import that leads into `folder`."""
    # An entry point counts only if its package is imported.
    if _ONLY_WRITES_OR_SKIPS.search(line) or basename(file) == "package.json":
        return False
    name, loads = basename(folder), _LOADS.search(line)
    for word in _WORD.findall(line):
        if loads and word.startswith(("./", "../")):
            if f"{normpath(join(dirname(file), word))}/".startswith(f"{folder}/"):
                return True
        elif name in re.split(r"[./]" if loads else "/", word) and (
            loads or "/" in word or _MAKES_A_PATH.search(line)
        ):
            return True
    return False


def _imports(file: str, line: str, project: str, names: Collection[str]) -> bool:
    """Return whether a line loads the package in the folder `project`, by one of its names or by its path."""
    if not _LOADS.search(line) or file.endswith(_SETTINGS):
        return False
    for text in re.findall(r"""["'`]([^"'`]+)["'`]""", line):
        if text.startswith(".") and normpath(join(dirname(file), text)) == normpath(project):
            return True
        if any(f"{text}/".startswith(f"{name}/") for name in names):
            return True
    return False
