"""Replacing this run's own paths in text."""

from __future__ import annotations

import re
from collections.abc import Callable


def replacer(names: dict[str, str]) -> Callable[[str], str]:
    """Return a function that replaces each path in `names` with its placeholder.

    Only whole paths match: a checkout at /app leaves /apple and http://host/app alone.
    """
    # pytest escapes what is not ASCII, and writes a line break as \n.
    names = {**{path.encode("unicode_escape").decode(): name for path, name in names.items()}, **names}
    paths = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<![\w.])|(?<=\\n))(?:{paths})(?:(?<=/)|(?!\w))")
    return lambda text: pattern.sub(lambda match: names[match[0]], text) if "/" in text else text
