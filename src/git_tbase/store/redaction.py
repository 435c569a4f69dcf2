"""Removing this machine's paths and variables from the text of failures, before they are exported."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from git_tbase.core.model import Failure, Record, Result

MAX_TEXT = 4000
MIN_VALUE = 8
"""Shorter values ("1", "true", "main") occur in any text."""
# The folders of an absolute path or a file URL, but not of another URL or of "1/2/3". A path may also start
# with "..": pytest shows one outside the project relative to it, when that is shorter.
_FOLDERS = re.compile(r"(?:(?<![\w./<~)\]}-])(?:file://|\.\.)?|(?<=\\n))(?:/[\w.@+~%-]+)+/")


def redacted(record: Record, root: Path, env: Mapping[str, str]) -> Record:
    """Copy `record`, with the text of each failure cleaned and limited to `MAX_TEXT` characters.

    Paths under `root` become relative, other paths lose their folders, and values of `env` become `$NAME`.
    """
    values = [(value, name) for name, value in env.items() if len(value) >= MIN_VALUE]
    # Longest first, since one value may contain another.
    values.sort(key=lambda pair: -len(pair[0]))

    def clean_text(original: str) -> str:
        clean = original.replace(f"{root}/", "").replace(str(root), ".")
        for value, name in values:
            clean = clean.replace(value, f"${name}")
        clean = _FOLDERS.sub(".../", clean)
        return clean if len(clean) <= MAX_TEXT else f"{clean[: MAX_TEXT - 6]} [cut]"

    def clean_failure(original: Failure) -> Failure:
        file = original.file and _FOLDERS.sub(".../", original.file)
        return original._replace(
            message=clean_text(original.message), traceback=clean_text(original.traceback), file=file
        )

    def clean_result(original: Result) -> Result:
        return original._replace(failure=clean_failure(original.failure)) if original.failure else original

    groups = {
        file: group._replace(results=tuple(map(clean_result, group.results)))
        for file, group in record.groups.items()
    }
    return replace(record, groups=groups)
