"""A PHP project's coverage threshold. PHPUnit has none, so it is Pest's, or that of a later step."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import Coverage, Shortfall
from git_tbase.core.settings import Suite
from git_tbase.runners.common.commands import RunnerCall, as_text
from git_tbase.runners.coverage import Meter

# As in `coverage-check clover.xml 90`. Such checkers count methods as well as lines.
_CHECKER = r"[^;&|\n]*cov[^;&|\s]* \S+\.xml['\"]? (\d+(?:\.\d+)?)(?!\S)[^;&|\n]*"
_MINIMUM = r"(?=.* --coverage(?!\S)).* --min[= ](\d+(?:\.\d+)?)(?!\S)"


def meter_of(suite: Suite) -> Meter | None:
    """Return a meter if the suite's command, its `args` or its task has a threshold."""
    own = " ".join([as_text(suite.command), *suite.args])
    text = "\n".join([own, *map(" ".join, suite.task.steps)])
    for pattern, counted in ((_CHECKER, "elements"), (_MINIMUM, "statements")):
        if (found := re.search(pattern, text)) and float(found[1]):
            meter = Meter()
            meter.options = {"threshold": float(found[1]), "counted": counted}
            return meter
    return None


def without_checker(call: RunnerCall) -> RunnerCall:
    """Return `call` without the step that reads a report, which tbase does not let PHPUnit write."""
    after, count = re.subn(rf"(?:&&|;|\n){_CHECKER}", "", " ".join(call.after))
    return call._replace(after=[after] if after.strip() else []) if count else call


def figure_of(clover: Path, options: Mapping[str, Any]) -> Coverage | None:
    """Return the figure in a Clover report."""
    from xml.etree import ElementTree

    with suppress_and_log(OSError, ElementTree.ParseError):
        for metrics in ElementTree.parse(clover).iterfind("project/metrics"):
            size, covered = (int(metrics.get(f"{start}{options['counted']}", 0)) for start in ("", "covered"))
            percent, threshold = 100 * covered / size if size else 100.0, options["threshold"]
            shortfalls = (Shortfall("coverage", percent, threshold),) if percent < threshold else ()
            return Coverage(Meter.settings, percent, size, shortfalls)
    return None
