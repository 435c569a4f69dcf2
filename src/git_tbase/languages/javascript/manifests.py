"""Reading the dependencies that package.json and its lock files declare."""

import re
from collections.abc import Iterator, Mapping

from git_tbase.core.model import digest
from git_tbase.runners.common.manifests import breaks_exact_pin, decode, requirements_in_json
from git_tbase.runners.language import UNNAMED, Code, Manifests, Requirements

_PATTERN = r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?)$"
_SECTIONS = r"\w*[dD]ependencies|packages|overrides|resolutions"
_NAME = r"(?:@[\w.-]+/)?[\w.-]+"
# `name@version` as a key of pnpm's (`/name/version` before version 8), or first in a list of Bun's.
_PNPM_ENTRY = rf"""(?m)^  ['"]?/?({_NAME})[@/]([^\s'"]+?)['"]?:(?: |$)"""
_BUN_ENTRY = rf"""\["({_NAME})@([^"]+)"""


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    if path.endswith(".lockb"):
        return {(UNNAMED, digest(content))}
    if path.endswith("yarn.lock"):
        return set(_in_yarn_lock(decode(content)))
    if not path.endswith(".json"):
        return set(re.findall(_PNPM_ENTRY if path.endswith(".yaml") else _BUN_ENTRY, decode(content)))
    found = requirements_in_json(decode(content), _SECTIONS)
    # package-lock.json names a package by where it is installed.
    return {(name.rpartition("node_modules/")[2], asked) for name, asked in found}


def _in_yarn_lock(text: str) -> Iterator[tuple[str, str]]:
    """Read a block for each package: a heading with the ranges asked for, and then what they resolve to."""
    for name, block in re.findall(rf'(?m)^"?({_NAME})@.*\n((?: .*\n?)*)', text):
        for value in re.findall(r'(?m)^  (?:version|resolved|resolution):? "?([^"\n]+)', block):
            yield name, value


def _packages_in_use(code: Code) -> Mapping[str, str]:
    from git_tbase.languages.javascript.usage import packages_in_use

    return packages_in_use(code)


MANIFESTS = Manifests(_PATTERN, requirements, breaks_pin=breaks_exact_pin, packages_in_use=_packages_in_use)
