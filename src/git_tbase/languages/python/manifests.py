"""Reading the dependencies that a Python project declares, and comparing them with what is installed.

What a file asks of a package is kept as text: the version range, then whatever else decides what gets
installed, as in "<2; if python_version < '3.10'; socks". Any difference in that text is a changed dependency.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from posixpath import basename
from typing import TYPE_CHECKING, Any

from git_tbase.core.debug import log, suppress_and_log
from git_tbase.runners.common.manifests import decode, requirements_in_lines, table
from git_tbase.runners.language import UNNAMED, Manifests, Requirements

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_PATTERN = (
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|pixi)\.lock|pylock[^/]*\.toml"
    r"|environment[^/]*\.ya?ml|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)
_TOML_LOCK = r"(uv|poetry|pdm)\.lock|pylock.*\.toml"
_CHOSEN = "chosen"
"""The condition of a range that is one of several to choose from."""
# The keys of a package's table that say when it is installed.
_CONDITION_KEYS = ("marker", "markers", "python", "platform", "sys_platform")
# Those that say, in a lock file, what is installed. The others hold hashes and descriptions.
_LOCKED_KEYS = frozenset(
    [
        "version",
        "extras",
        "source",
        "vcs",
        "archive",
        "directory",
        "git",
        "ref",
        "revision",
        "url",
        "file",
        "path",
    ]
)
_CONDITION = "; if "

_Found = Iterator[tuple[str, str]]


def is_manifest(path: str) -> bool:
    """Return whether the file at `path` declares Python dependencies."""
    return re.search(_PATTERN, path) is not None


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    from packaging.utils import canonicalize_name

    text = decode(content)
    try:
        found = list(_in_file(basename(path), text))
    except (ValueError, SyntaxError, RecursionError):
        log.debug("reading %s line by line", path, exc_info=True)
        found = list(_in_lines(text))
    return {(canonicalize_name(name), asked) for name, asked in found}


def installed_versions(packages: Mapping[str, str]) -> dict[str, str]:
    """Turn `Header.packages` into name -> version. A module that was not installed has the version ""."""
    from packaging.utils import canonicalize_name

    versions: dict[str, str] = {canonicalize_name(module): "" for module in packages}
    for releases in filter(None, packages.values()):
        for release in releases.split(", "):
            name, _, version = release.partition("==")
            versions[canonicalize_name(name)] = version
    return versions


def breaks_pin(requirements: Requirements, name: str, version: str) -> bool:
    """Return whether the requirements rule out this version of a package.

    Every plain range must hold. Exact versions, and ranges under a condition, are alternatives: a lock file
    lists one for each platform, and it is enough that one of them holds.
    """
    alternatives = []
    for asked in (asked for package, asked in requirements if package == name):
        allowed = _version_range(asked.partition(";")[0])
        if allowed is None:
            continue
        holds = _contains(allowed, version)
        is_exact = any(part.operator in ("==", "===") and "*" not in part.version for part in allowed)
        if is_exact or _CONDITION in asked:
            alternatives.append(holds)
        elif not holds:
            return True
    return bool(alternatives) and not any(alternatives)


def _in_file(name: str, text: str) -> _Found:
    """Read a file by the format that its name implies. Raise if it does not have that format."""
    import ast

    import tomli

    if name == "pyproject.toml":
        project = tomli.loads(text)
        yield from _in_pyproject(project)
        yield from _in_package_table(table(table(table(project, "tool"), "uv"), "sources"))
    elif name == "Pipfile":
        for section in tomli.loads(text).values():
            yield from _in_package_table(section)
    elif name == "Pipfile.lock":
        lock = json.loads(text or "{}")
        for section in lock.keys() - {"_meta"} if isinstance(lock, dict) else ():
            yield from _in_lock(table(lock, section).items())
    elif re.fullmatch(_TOML_LOCK, name):
        lock = tomli.loads(text)
        packages = _as_list(lock.get("package") or lock.get("packages"))
        yield from _in_lock((str(entry.get("name")), entry) for entry in packages if isinstance(entry, dict))
    elif name == "setup.py":
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from _in_lines(node.value, urls=False)
    elif name == "setup.cfg":
        yield from _in_lines(re.sub(r"(?m)^[\w.-]+ *=(?!=)", "", text), urls=False)
    else:
        yield from _in_lines(text)


def _in_pyproject(section: Mapping[str, Any]) -> _Found:
    """Read every key with "dependenc" in its name, which covers the standard and each tool's own tables."""
    for key, value in section.items():
        if "dependenc" not in key:
            if isinstance(value, dict):
                yield from _in_pyproject(value)
            continue
        for name, entry in value.items() if isinstance(value, dict) else [(key, _as_list(value))]:
            lines = [item for item in entry if isinstance(item, str)] if isinstance(entry, list) else []
            if lines:
                # Extras and groups may rule each other out, as when there is one for each version of Django.
                is_optional = isinstance(value, dict)
                yield from _in_lines("\n".join(lines), condition=_CHOSEN if is_optional else "")
            else:
                yield from _in_package_table({name: entry})


def _in_lock(packages: Iterable[tuple[str, Any]]) -> _Found:
    for name, entry in packages:
        if isinstance(entry, dict):
            kept = {
                key: value for key, value in entry.items() if key in _LOCKED_KEYS or key in _CONDITION_KEYS
            }
            yield from _in_package_table({name: kept})


def _in_package_table(packages: object) -> _Found:
    """Read a table of name = version, or name = {version, extras, git, ...}, or name = a list of those."""
    for name, value in packages.items() if isinstance(packages, dict) else ():
        for entry in _as_list(value):
            details = dict(entry) if isinstance(entry, dict) else {"version": entry}
            ranges = str(details.pop("version", "")).split("||")
            conditions = [f"{key} {details.pop(key)}" for key in _CONDITION_KEYS if key in details]
            if len(ranges) > 1:
                conditions.append(_CHOSEN)
            rest = json.dumps(details, sort_keys=True, default=str) if details else ""
            yield from ((name, _asked(one.strip(), ", ".join(conditions), rest)) for one in ranges)


def _in_lines(text: str, urls: bool = True, condition: str = "") -> _Found:
    """Read pip's requirement lines, also as items of a YAML list. Any other line counts as it is written.

    `urls` says whether a line that is only a URL names a package to install. `condition` holds for every
    line that has no marker.
    """
    from packaging.requirements import InvalidRequirement, Requirement

    for line in text.replace("\\\n", " ").split("\n"):
        line = re.sub(r"(^|\s)(#.*|--hash[= ]\S+)", "", line)
        line = re.sub(r"^\s*(- +)?((conda|pypi): +)?(-e +|--editable[= ])?", "", line).strip()
        if urls and re.match(r"[\w+]+://", line):
            yield _name_in_url(line), _asked("", "", line)
            continue
        try:
            parsed = Requirement(line)
        except InvalidRequirement:  # Not a fault: options and other tools' lines are expected here.
            yield from requirements_in_lines(line)
        else:
            rest = " ".join([*sorted(parsed.extras), parsed.url or ""]).strip()
            yield parsed.name, _asked(str(parsed.specifier), str(parsed.marker or condition), rest)


def _name_in_url(url: str) -> str:
    """Return the name in `#egg=NAME`, or in an archive's NAME-VERSION. A repository's own may differ."""
    named = re.search(r"[#&]egg=([\w.-]+)", url) or re.search(
        r"/([\w.-]+?)-\d[^/]*\.(whl|gz|bz2|zip|conda)\b", url
    )
    return named[1] if named else UNNAMED


def _asked(version_range: str, condition: str, rest: str) -> str:
    asked = f"{version_range}{_CONDITION}{condition}" if condition else version_range
    return f"{asked}; {rest}" if rest else asked


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _version_range(text: str) -> "SpecifierSet | None":
    """Parse a version range in pip's, Poetry's or conda's spelling; None if `text` is not one."""
    from packaging.specifiers import SpecifierSet

    with suppress_and_log(ValueError):
        return SpecifierSet(",".join(_in_pips_spelling(part.strip()) for part in text.split(",")))
    return None


def _in_pips_spelling(part: str) -> str:
    from packaging.version import Version

    if part == "*":
        return ""
    if part[:1].isdigit():
        return f"=={part}"
    match = re.fullmatch(r"([=^~]) *(\d[^=]*).*", part)
    if match is None:
        return part
    operator, version = match.groups()
    if operator == "=":  # conda: any release that starts so
        return f"=={version.rstrip('.*')}.*"
    # Poetry: "~" fixes the first two numbers, and "^" those up to the first that is not 0.
    numbers = Version(version).release
    fixed = 2
    if operator == "^":
        fixed = next((count for count, number in enumerate(numbers, 1) if number), len(numbers))
    return f">={version},=={'.'.join(map(str, numbers[:fixed]))}.*"


def _contains(allowed: "SpecifierSet", version: str) -> bool:
    """A package that is missing, or has no real version, satisfies only a range that sets no bound."""
    from packaging.version import Version

    if not allowed:
        return True
    with suppress_and_log(ValueError):
        return allowed.contains(Version(version), prereleases=True)
    return False


MANIFESTS = Manifests(_PATTERN, requirements, installed_versions, breaks_pin)
