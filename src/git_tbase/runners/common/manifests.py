"""Helpers for reading manifests and lock files, whatever their language."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_text
from git_tbase.runners.language import UNNAMED, Requirement


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if the file is missing or holds anything else."""
    with suppress_and_log(OSError):
        return parse_json(path.read_bytes()) if path.is_file() else {}
    return {}


def parse_json(data: bytes) -> dict[str, Any]:
    """Return the object in `data`, or an empty one if it holds anything else."""
    with suppress_and_log(ValueError):
        if isinstance(content := json.loads(data), dict):
            return content
    return {}


def syntax_error_in(path: Path) -> str | None:
    """Return why a file is not valid JSON; None if it is, or if it is missing."""
    try:
        json.loads(path.read_bytes() if path.is_file() else b"{}")
    except ValueError as error:
        return f"is not valid JSON: {error}"
    return None


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the object that `keys` lead to, or an empty one if there is anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Return the items of a setting that may be one item or a list of them."""
    return value if isinstance(value, list) else [value]


def decode(content: bytes) -> str:
    """Return a manifest's text, with no byte order mark and no carriage returns."""
    return to_text(content).lstrip("\ufeff").replace("\r", "")


def requirements_in_json(text: str, groups: Mapping[str, str], scripts: Iterable[str]) -> set[Requirement]:
    """Read the top-level sections in `groups`, each as its group, and the `scripts` that an install runs.

    Text that is not JSON is read line by line, so that any changed line counts.
    """
    with suppress_and_log(ValueError, RecursionError):
        manifest = dict(_entries(json.loads(text or "{}")))
        steps = (table(manifest, "scripts").get(name) for name in scripts)
        return {Requirement(UNNAMED, details=str(step)) for step in steps if step}.union(
            *(_requirements_in_section(manifest.get(key), group) for key, group in groups.items())
        )
    return requirements_in_lines(text)


def requirements_in_lines(text: str) -> set[Requirement]:
    """Read a file of no known format: each line or list item is a name, then what is asked of it."""
    text = re.sub(r"(?m)(^|\s)#.*", "", text)
    items = re.split(r"""[\n\[\]]|["'],""", text)
    matches = (re.match(r"""[\s"'-]*([@\w][\w./-]*)(.*)""", item) for item in items)
    return {
        Requirement(match[1], details=re.sub(r"""[\s"'\\]""", "", match[2])) for match in matches if match
    }


def _requirements_in_section(section: object, group: str) -> Iterator[Requirement]:
    for name, entry in _entries(section):
        if not name:  # A lock file lists the project itself under "".
            continue
        if isinstance(entry, dict) and "version" in entry:
            # A package that comes from git keeps its version when its revision changes.
            revision = entry.get("resolved") or table(entry, "source").get("reference") or ""
            yield Requirement(name, str(entry["version"]), str(revision), group=group)
        else:
            yield Requirement(name, str(entry), group=group)


def _entries(value: object) -> list[tuple[str, Any]]:
    """Return the items of an object, or of a list of objects that each have a name."""
    if isinstance(value, list):
        return [(str(item.get("name") or ""), item) for item in value if isinstance(item, dict)]
    return list(value.items()) if isinstance(value, dict) else []
