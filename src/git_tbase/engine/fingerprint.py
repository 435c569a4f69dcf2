"""The fingerprint: what a suite's results depend on besides the snapshot."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from git_tbase.core.model import digest
from git_tbase.core.settings import Suite
from git_tbase.runners.protocol import Runner
from git_tbase.runners.registry import all_languages
from git_tbase.scratch.environment import Environment
from git_tbase.scratch.variables import environment
from git_tbase.system.posix import machine

Fingerprint = Mapping[str, str]
"""Part -> its value, or a digest where the value may be secret."""
TASK_PART = "the variables of the test task"
_MOST_PATTERNS = 50
# Leaves "go1.22" of "go1.22.3 linux/amd64", and "1.80" of "1.80.1 (3f5fd8dd4 2024-08-06)".
_PATCH_AND_BUILD = re.compile(r"(\d\.\d+)\.\d+(?: \w+/\w+$| \(.*)?")


def fingerprint_of(suite: Suite, runner: Runner, environments: Iterable[Environment]) -> Fingerprint:
    """Return the fingerprint that a run of `suite` on this machine has now."""
    parts = {
        "settings": _settings_digest(suite),
        "platform": f"{sys.platform} {machine()}",
        "runner": runner.name,
        **runner.fingerprint(),
    }
    if suite.task.digest:
        parts[TASK_PART] = suite.task.digest
    if not suite.trace:
        # Without a trace, nothing tells which of the packages the tests import.
        packages = sorted(name for each in environments for name in each.all_packages())
        parts["installed packages"] = digest(repr(packages))
    variables = environment(os.environ) if suite.env else {}
    return parts | {f"${name}": digest(repr(variables.get(name))) for name in suite.env}


def _settings_digest(suite: Suite) -> str:
    # These decide how a run goes, not what its results are. The interpreter is a part of its own.
    settings = replace(suite, name="", runner=None, python=None, timeout=0, retries=0, jobs=0, coverage=None)
    values = vars(settings) | {"task": None, "found": suite.found.script}
    return digest(repr([(key, value) for key, value in values.items() if value]))


def before_ignoring_more(suite: Suite, fingerprint: Fingerprint) -> Iterator[Fingerprint]:
    """Yield what `fingerprint` was before some neighbouring patterns were added to `ignore`.

    A record that ignored less still serves. One that ignored more may have replayed too much.
    """
    patterns = suite.ignore
    for start, end in combinations(range(min(len(patterns), _MOST_PATTERNS) + 1), 2):
        if not any(pattern.startswith("!") for pattern in patterns[start:end]):
            earlier = replace(suite, ignore=patterns[:start] + patterns[end:])
            yield {**fingerprint, "settings": _settings_digest(earlier)}


def portable_part(fingerprint: Fingerprint) -> dict[str, str]:
    """Return `fingerprint` without what `portable` overlooks: the platform, and the patch release."""
    parts = {part: value for part, value in fingerprint.items() if part != "platform"}
    for part in parts.keys() & {language.runtime for language in all_languages()}:
        parts[part] = _PATCH_AND_BUILD.sub(r"\1", parts[part])
    return parts


def foreign_parts(old: Fingerprint, new: Fingerprint) -> list[str]:
    """Return the values in `old` that are of another platform or patch release than those in `new`."""
    portable_old, portable_new = portable_part(old), portable_part(new)
    return [
        value
        for part, value in old.items()
        if value != new.get(part) and portable_old.get(part) == portable_new.get(part)
    ]


def differences(old: Fingerprint, new: Fingerprint) -> list[str]:
    """Describe each part that differs, with both values unless they are digests."""
    described = []
    for part in {**new, **old}:
        then, now = old.get(part, "none"), new.get(part, "none")
        if old.get(part) != new.get(part):
            is_digest = len(digest("")) in (len(then), len(now)) and (then + now).isalnum()
            described.append(part if is_digest else f"{part} ({then}, now {now})")
    return described
