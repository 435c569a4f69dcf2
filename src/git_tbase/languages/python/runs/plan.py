"""Telling the probe what to do, and keeping it within reach of the suite's own command."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from git_tbase.core.settings import SEED, Command, Suite
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext

PROBE = Path(__file__).parents[3] / "probe"
WATCHER_BOOT = PROBE / "tbase_probe/watching/boot"
"""Holds the `sitecustomize` module that starts the watcher."""
FEW_FILES = 1
"""Up to this many, starting workers takes longer than it saves. A retry never has any."""


def narrowed(request: Request) -> bool:
    """Return whether the request asks for less than the whole suite."""
    return request.files is not None or request.only is not None


def keeping_importable(command: Command, needed: Path, folder: Path) -> Command:
    """Return `command`, changed so that a PYTHONPATH which it sets has the watcher and `needed` in it."""
    paths = f"{WATCHER_BOOT}{os.pathsep}{needed}{os.pathsep}"

    def adapt(text: str, quote: Callable[[str], str]) -> str:
        # A command may have been written for the junit runner. Its report is not read.
        text = text.replace("{report}", quote(str(folder / "report.xml")))
        return re.sub(r"\bPYTHONPATH=", lambda match: match[0] + quote(paths), text)

    if isinstance(command, str):
        return adapt(command, shlex.quote)
    return tuple(adapt(word, str) for word in command)


def write_plan(
    suite: Suite, request: Request, context: RunContext, folder: Path, own: Mapping[str, object]
) -> dict[str, str]:
    """Write the probe's `Plan`, with the framework's `own` fields. Return the variables to start with."""
    files = request.files
    is_small = request.only is not None or (files is not None and len(files) <= FEW_FILES)
    workers = 0 if is_small or 1 in (request.jobs, request.most_jobs) else request.jobs or None
    # Hypothesis's Unicode tables are slow to build, so they are kept. Examples come from plain runs alone.
    hypothesis = context.cache / "hypothesis"
    shutil.rmtree(hypothesis / "examples", ignore_errors=True)
    plain = context.worktree / suite.root / (os.environ.get("HYPOTHESIS_STORAGE_DIRECTORY") or ".hypothesis")
    cleared = (Path(context.env.get("TMPDIR", "")), context.root.resolve() if context.scratch else None)
    fields = {
        "root": os.path.realpath(context.root),
        "worktree": os.path.realpath(context.worktree),
        "folder": str(folder),
        "files": None if files is None else list(files),
        "exclude": list(request.exclude),
        "only": None if request.only is None else list(request.only),
        "skip": list(request.skip),
        "first": request.first,
        "tolerated": None if request.tolerated is None else list(request.tolerated),
        "may_stop": not narrowed(request),
        "workers": workers,
        "most_workers": request.most_jobs,
        "slot": context.env["TBASE_SLOT"],
        "seed": SEED,
        "traced": request.trace,
        "coverage": request.coverage,
        "watched": sorted(request.watched),
        "lists_libraries": request.preload,
        "cleared": [str(own) for own in context.own if own in cleared],
        "hypothesis_folders": [str(hypothesis), str(plain)],
    }
    plan = folder / "plan.json"
    plan.write_text(json.dumps({**fields, **own}))
    return {
        **context.env,
        "TBASE_PLAN": str(plan),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(hypothesis),
        "COVERAGE_FILE": str(folder / "coverage"),
    }
