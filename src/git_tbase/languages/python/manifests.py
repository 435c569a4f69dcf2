"""Reading the dependencies that a Python project declares."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from posixpath import basename
from typing import Any

from git_tbase.core.debug import log
from git_tbase.runners.common.manifests import as_list, decode, requirements_in_lines, table
from git_tbase.runners.language import MAIN, PINNED, UNNAMED, Manifests, Requirement

_PATTERN = (
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|pixi)\.lock|pylock[^/]*\.toml"
    r"|environment[^/]*\.ya?ml|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)
_TOML_LOCK = r"(uv|poetry|pdm)\.lock|pylock.*\.toml"
_MAIN_TABLES = ("project.dependencies", "tool.poetry.dependencies")
# The keys of a package's table that say when it is installed.
_CONDITION_KEYS = ("marker", "markers", "python", "platform", "sys_platform", "optional")
# Those that say, in a lock file, what is installed. The others hold hashes and descriptions.
_LOCKED_KEYS = "version extras source vcs archive directory git ref revision url file path"

_Found = Iterator[Requirement]


def is_manifest(path: str) -> bool:
    """Return whether the file at `path` declares Python dependencies."""
    return re.search(_PATTERN, path) is not None


def requirements(path: str, content: bytes) -> set[Requirement]:
    """Return what the manifest or lock file at `path` asks of each package."""
    from packaging.utils import canonicalize_name

    text = decode(content)
    try:
        found = list(_in_file(basename(path), text))
    except (ValueError, SyntaxError, RecursionError):
        log.debug("reading %s line by line", path, exc_info=True)
        found = list(_in_lines(text, ""))
    return {each._replace(name=canonicalize_name(each.name)) for each in found}


def _in_file(name: str, text: str) -> _Found:
    """Read a file by the format that its name implies. Raise if it does not have that format."""
    import tomli

    if name == "pyproject.toml":
        project = tomli.loads(text)
        yield from _in_pyproject(project, "")
        yield from _in_package_table(table(project, "tool", "uv", "sources"), "")
    elif name == "Pipfile":
        for key, section in tomli.loads(text).items():
            yield from _in_package_table(section, MAIN if key == "packages" else key)
    elif name == "Pipfile.lock":
        lock = json.loads(text or "{}")
        for section in lock.keys() - {"_meta"} if isinstance(lock, dict) else ():
            yield from _in_lock(table(lock, section).items())
    elif re.fullmatch(_TOML_LOCK, name):
        lock = tomli.loads(text)
        packages = as_list(lock.get("package") or lock.get("packages"))
        yield from _in_lock((str(entry.get("name")), entry) for entry in packages if isinstance(entry, dict))
    elif name == "setup.py":
        yield from _in_setup_script(text)
    elif name == "setup.cfg":
        yield from _in_setup_settings(text)
    elif name.endswith((".txt", ".in", ".lock")) and name != "pixi.lock" and "constraints" not in name:
        yield from _in_lines(text, MAIN if name == "requirements.txt" else name)
    else:  # Constraints install nothing, and many of conda's packages are not Python's.
        yield from _in_lines(text, PINNED)


def _in_pyproject(section: Mapping[str, Any], prefix: str) -> _Found:
    """Read every key with "dependenc" in its name, which covers the standard and each tool's own tables."""
    for key, value in section.items():
        path = prefix + key
        if "dependenc" not in key:
            if isinstance(value, dict):
                yield from _in_pyproject(value, f"{path}.")
            continue
        group = (
            MAIN if path in _MAIN_TABLES else PINNED if key.startswith(("constraint", "override")) else path
        )
        for name, entry in value.items() if isinstance(value, dict) else [("", as_list(value))]:
            lines = [item for item in entry if isinstance(item, str)] if isinstance(entry, list) else []
            if lines:
                yield from _in_lines("\n".join(lines), f"{group}.{name}" if name else group)
            elif name:
                yield from _in_package_table({name: entry}, "" if name == "python" else group)


def _in_setup_script(text: str) -> _Found:
    """Read every string, since any may end up as a requirement. Those of the two arguments surely do."""
    import ast

    def strings(node: ast.AST) -> str:
        parts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
        return "\n".join(part for part in parts if isinstance(part, str))

    tree = ast.parse(text)
    yield from _in_lines(strings(tree), "", urls=False)
    variables = {
        ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)
    }
    for argument in (node for node in ast.walk(tree) if isinstance(node, ast.keyword)):
        value = variables.get(ast.unparse(argument.value), argument.value)
        lists: Iterable[tuple[str, ast.expr]] = [(MAIN, value)] if argument.arg == "install_requires" else []
        if argument.arg == "extras_require" and isinstance(value, ast.Dict):
            lists = zip((ast.unparse(key) if key else "" for key in value.keys), value.values, strict=True)
        for group, listed in lists:
            for item in listed.elts if isinstance(listed, ast.List | ast.Tuple) else ():
                yield from _in_lines(strings(item), group) if isinstance(item, ast.Constant) else ()


def _in_setup_settings(text: str) -> _Found:
    import configparser

    settings = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        settings.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from error
    for section, options in settings.items():
        for key, value in options.items():
            if section == "options.extras_require" or key in ("install_requires", "tests_require"):
                group = MAIN if key == "install_requires" else f"{section}.{key}"
                yield from _in_lines(value, group, urls=False)


def _in_lock(packages: Iterable[tuple[str, Any]]) -> _Found:
    keys = {*_LOCKED_KEYS.split(), *_CONDITION_KEYS} - {"optional"}
    for name, entry in packages:
        if isinstance(entry, dict):
            yield from _in_package_table({name: {key: entry[key] for key in keys & entry.keys()}}, PINNED)


def _in_package_table(packages: object, group: str) -> _Found:
    """Read a table of name = version, or name = {version, extras, git, ...}, or name = a list of those."""
    for name, value in packages.items() if isinstance(packages, dict) else ():
        for entry in as_list(value):
            details = dict(entry) if isinstance(entry, dict) else {"version": entry}
            allowed = str(details.pop("version", ""))
            conditions = [str(found) for key in _CONDITION_KEYS if (found := details.pop(key, None))]
            rest = json.dumps(details, sort_keys=True, default=str) if details else ""
            yield Requirement(name, allowed, rest, " and ".join(conditions), group)


def _in_lines(text: str, group: str, urls: bool = True) -> _Found:
    """Read pip's requirement lines, also as items of a YAML list. Any other line counts as it is written.

    `urls` says whether a line that is only a URL names a package to install.
    """
    from packaging import requirements as pip

    for line in text.replace("\\\n", " ").split("\n"):
        line = re.sub(r"(^|\s)(#.*|--hash[= ]\S+)", "", line)
        line = re.sub(r"^\s*(- +)?((conda|pypi): +)?(-e +|--editable[= ])?", "", line).strip()
        if urls and re.match(r"[\w+]+://", line):
            yield Requirement(_name_in_url(line), details=line)
            continue
        try:
            parsed = pip.Requirement(line)
        except pip.InvalidRequirement:  # Not a fault: options and other tools' lines are expected here.
            for each in requirements_in_lines(line):  # conda writes "name=1.2".
                yield each._replace(allowed=each.details, group=PINNED) if group == PINNED else each
        else:
            rest = " ".join([*sorted(parsed.extras), parsed.url or ""]).strip()
            yield Requirement(parsed.name, str(parsed.specifier), rest, str(parsed.marker or ""), group)


def _name_in_url(url: str) -> str:
    """Return the name in `#egg=NAME`, or in an archive's NAME-VERSION. A repository's own may differ."""
    named = re.search(r"[#&]egg=([\w.-]+)", url) or re.search(
        r"/([\w.-]+?)-\d[^/]*\.(whl|gz|bz2|zip|conda)\b", url
    )
    return named[1] if named else UNNAMED


MANIFESTS = Manifests(
    _PATTERN,
    requirements,
    "site-packages",
    "git_tbase.languages.python.installed:PythonPackages",
    "install the project and its dependencies in the environment that tbase uses (git tbase doctor names it)",
)
