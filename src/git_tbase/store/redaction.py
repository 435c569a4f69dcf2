"""Failures are free text. Before they leave the machine, its paths and variables are taken out of them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from git_tbase.core.model import Failure, Record, Result

MAX_TEXT = 4000
MIN_VALUE = 8
"""Shorter values ("1", "true", "main") occur in any text."""
# pytest shows a path outside the project relative to it, when that is shorter.
_FOLDERS = re.compile(r"(?:(?<![\w./<~)\]}-])(?:file://|\.\.)?|(?<=\\n))(?:/[\w.@+~%-]+)+/")


def redacted(record: Record, root: Path, env: Mapping[str, str]) -> Record:
    values = [(value, name) for name, value in env.items() if len(value) >= MIN_VALUE]
    values.sort(key=lambda pair: -len(pair[0]))

    def text(original: str) -> str:
        clean = original.replace(f"{root}/", "").replace(str(root), ".")
        for value, name in values:
            clean = clean.replace(value, f"${name}")
        clean = _FOLDERS.sub(".../", clean)
        return clean if len(clean) <= MAX_TEXT else f"{clean[: MAX_TEXT - 6]} [cut]"

    def failure(original: Failure) -> Failure:
        file = original.file and _FOLDERS.sub(".../", original.file)
        return original._replace(
            message=text(original.message), traceback=text(original.traceback), file=file
        )

    def result(original: Result) -> Result:
        return original._replace(failure=failure(original.failure)) if original.failure else original

    groups = {
        file: group._replace(results=tuple(map(result, group.results)))
        for file, group in record.groups.items()
    }
    return replace(record, groups=groups)
