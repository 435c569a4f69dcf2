"""Reading what Jest or Vitest says of its coverage thresholds, after a run of the whole suite."""

import re
from pathlib import Path

from git_tbase.core.model import Coverage, Shortfall
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.coverage import Meter

_SHARE = r"\((?P<figure>[\d.]+)%\)"
# The tools tell their verdict only in these lines. The first is that of Jest before 30.
_SHORTFALLS = (
    r"Jest: (?P<group>.*) coverage threshold for (?P<kind>\w+) \((?P<threshold>[\d.]+)%\)"
    r" not met: (?P<figure>[\d.]+)%(?P<file>)",
    rf"(?:Jest|ERROR): Coverage for (?P<kind>\w+) {_SHARE} does not meet (?P<group>.*?) ?threshold"
    r" \((?P<threshold>[\d.]+)%\)(?P<file>.*)",
    r"(?:Jest|ERROR): Uncovered (?:count for )?(?P<kind>\w+) \((?P<figure>\d+)\) ?exceeds? (?P<group>.*?)"
    r" ?threshold \((?P<threshold>\d+)\)(?P<file>.*)",
)
_NO_DATA = r"Jest: Coverage data for (.*) was not found"


def figure_of(output: str, folder: Path, root: Path) -> Coverage | None:
    """Return the figure from the tool's `output`, and from the summary that it wrote in `folder`."""
    lines = table(read_json(folder / "coverage-summary.json"), "total", "lines")
    if not lines:
        return None
    text = re.sub(r"\x1b\[[\d;]*m", "", output).replace(f"{root}/", "")
    shortfalls = {Shortfall(f"coverage of {group}", 0.0, 100.0) for group in re.findall(_NO_DATA, text)}
    for pattern in _SHORTFALLS:
        for found in re.finditer(f"(?m)^{pattern}", text):
            where = found["file"].strip().removeprefix("for ") or found["group"].strip('"')
            name = f"coverage of {found['kind']}" + ("" if where in ("", "global") else f" in {where}")
            sign = -1 if "Uncovered" in pattern else 1
            shortfalls.add(Shortfall(name, sign * float(found["figure"]), sign * float(found["threshold"])))
    percent = 100 * lines["covered"] / lines["total"] if lines["total"] else 100.0
    return Coverage(Meter.settings, percent, lines["total"], tuple(sorted(shortfalls)))
