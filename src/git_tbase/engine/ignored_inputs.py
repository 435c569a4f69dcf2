"""Saying when a verdict rests on ignored files that only this worktree has, such as a cache on disk."""

from collections.abc import Collection

from git_tbase.core.model import Group, dependencies_of
from git_tbase.engine.measure import Measurement
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.missing_files import is_among
from git_tbase.selection.translator import changed_since

_MOST_NAMES = 3


def warning(run: Measurement, old_builds: Collection[str], started: int) -> str | None:
    """Return a line that names the `old_builds`, or else the ignored files that the tests of `run` read.

    `started` is when the run began, in nanoseconds. What the suite has written since is not out of date.
    """
    paths = sorted(old_builds or _files_read(run, started))
    if not paths:
        return None
    more = f" and {len(paths) - _MOST_NAMES:,} more" if len(paths) > _MOST_NAMES else ""
    return (
        f"the tests use the ignored {', '.join(paths[:_MOST_NAMES])}{more} from before your change, so they"
        " may fail in a fresh clone; in .tbase.toml, set setup to a command that builds it, or list it under"
        " copy if it is not built"
    )


def _files_read(run: Measurement, started: int) -> list[str]:
    """Return the worktree's own files that the tests which ran have read, now or when last traced."""
    if not run.target.in_place or not run.ran:
        return []
    if run.request.trace:
        results, shared = run.report.results, run.report.shared
    else:
        results = run.plan.to_run()
        shared = {name: one for source in run.plan.sources for name, one in source.record.shared.items()}
    used = map(split, dependencies_of([Group(tuple(results))], shared))
    read = {path for kind, path in used if kind in (DependencyKind.FILE, DependencyKind.MODULE)}
    root = run.target.session.repo.root
    return [
        path
        for path in read - run.target.snapshot.files.keys()
        if (root / path).is_file()
        and not changed_since(root / path, started)
        and is_among(path, run.suite.tests.left_behind)
    ]
