"""Adding to a runner's report what only the engine can know of the run."""

import os
from collections.abc import Mapping
from dataclasses import replace
from posixpath import dirname

from git_tbase.core.footprints import Footprint, Use, joined
from git_tbase.core.model import Outcome, Result
from git_tbase.core.settings import Suite
from git_tbase.core.wording import some
from git_tbase.engine.target import Target
from git_tbase.runners.protocol import Report, Request
from git_tbase.runners.registry import manifests_for, source_suffixes
from git_tbase.scratch import neighbours
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.generated import is_source
from git_tbase.selection.unread import is_tool_file
from git_tbase.system import access_times


def with_conditions(report: Report, request: Request, in_place: bool) -> Report:
    """Note on each failure the conditions that it was seen in."""
    is_untraced = not (request.trace or request.watched)
    results = [
        one._replace(failure=one.failure._replace(seen_untraced=is_untraced, seen_in_place=in_place))
        if one.failure
        else one
        for one in report.results
    ]
    return replace(report, results=results)


def with_footprints(report: Report, known: Mapping[str, Footprint]) -> Report:
    """Give each result the footprint of the loading too, and the `known` one if the run took none."""
    whole: dict[Footprint, Footprint] = {}

    def completed(result: Result) -> Result:
        own = result.footprint or (known.get(result.id, ()) if report.unwatched else ())
        if own not in whole:
            whole[own] = joined(own, report.footprint)
        return result._replace(footprint=whole[own]) if whole[own] else result

    return replace(report, results=list(map(completed, report.results)))


def unread(
    suite: Suite, runner: str, context: RunContext, started: int, looked_at: frozenset[str]
) -> frozenset[str] | None:
    """Return the checkout's files that nothing has read, but for those that may matter in built form."""
    if not access_times.are_kept(context.root / ".git"):
        return None
    files = [path for path in context.files if looked_at.isdisjoint((path, dirname(path)))]
    if suite.copy or suite.setup:
        return access_times.never_read(context.root, filter(is_tool_file, files), started)
    suffixes = source_suffixes(runner)
    strangers = tuple(f"{folder}/" for folder in suite.found.strangers)
    data = (
        path
        for path in files
        if path.startswith(strangers) or not (is_source(path, suffixes) or manifests_for(path, runner))
    )
    return access_times.never_read(context.root, data, started)


def with_neighbours(report: Report, context: RunContext) -> Report:
    """Note which of the worktree's neighbours the run, or its `setup`, has used."""
    return replace(report, neighbours=neighbours.followed(context))


def tripped_over_a_link(report: Report, context: RunContext) -> bool:
    """Return whether a run went wrong in clearing a neighbour, which is a real folder from now on."""
    unfinished = (one for one in report.results if one.outcome in (Outcome.FAILED, Outcome.STOPPED))
    footprints = {result.footprint for result in unfinished}
    if not (footprints or report.abort):
        return False
    return neighbours.take_over_cleared(context, Use.FILE.among(joined(report.footprint, *footprints)))


def name_shared_writes(target: Target, report: Report) -> None:
    """Say where a run of another version has left its output in place of the user's own."""
    session = target.session
    if target.in_place or report.reads_slot:
        return
    footprint = joined(report.footprint, *{result.footprint for result in report.results})
    files = [path for path in Use.FILE.among(footprint) if os.path.isfile(path)]
    if files and not session.trust.isolated and target.snapshot.files != session.worktree.files:
        session.events.warn(
            f"the tests of {target.snapshot.commit[:7]} wrote {some(files, 1)}, outside their checkout;"
            " run your tests again to put their own output back"
        )
