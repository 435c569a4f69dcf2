"""Removing the values of variables from a failure's text."""

from __future__ import annotations

import re

# What pytest adds to a failed assert: the arguments of each call in it, and all of `os.environ`.
EXPLANATION = re.compile(r"\n *\+ +(?:where|and) .*")
ENVIRON = re.compile(r"(?<=environ\()\{(?:.*\}(?=\))|.*)")


def without_values(text: str) -> str:
    return ENVIRON.sub("...", EXPLANATION.sub("", text))
