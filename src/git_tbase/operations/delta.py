"""`delta`: judge the head against the base."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from git_tbase.core.coverage import TotalCoverage, total_of
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.core.model import Verdict, changed_paths
from git_tbase.core.untested import Untested, over_all_suites
from git_tbase.core.verdict import Finding
from git_tbase.engine.comparison import compare
from git_tbase.engine.found_suites import name_left_out_once
from git_tbase.engine.judge import SuiteDelta, judge
from git_tbase.engine.open_suite import open_suite
from git_tbase.engine.options import Options, Push
from git_tbase.engine.session import Session
from git_tbase.operations import coverage_file
from git_tbase.operations.gc import collect_if_due
from git_tbase.operations.share import SharedRecords

LAST_PUSH_NOTE = "last-push"


@dataclass(frozen=True)
class Delta:
    """The verdicts on all the suites, and what was compared."""

    branch: str | None
    default_branch: str | None
    head_label: str
    base: str | None
    base_label: str
    suites: list[SuiteDelta]
    fail_on: frozenset[Verdict]
    writes: list[str]
    """What the suites wrote in the worktree."""
    log: Path
    seconds: float
    stopped_early: bool = False
    """Some tests or suites did not run, since a new failure was confirmed."""
    uncommitted: tuple[str, ...] = ()
    """What the worktree adds to the commit, if that is blocked. It may hide the failure there."""

    def findings(self, *verdicts: Verdict) -> list[tuple[SuiteDelta, Finding]]:
        """Return the findings with these verdicts, each with its suite."""
        return [
            (suite, found) for suite in self.suites for found in suite.findings if found.verdict in verdicts
        ]

    @property
    def blocking(self) -> list[tuple[SuiteDelta, Finding]]:
        """The findings that `fail-on` lists. What an audit finds missed blocks whatever that says."""
        return self.findings(*self.fail_on) + ([] if Verdict.NEW in self.fail_on else self.missed)

    @property
    def missed(self) -> list[tuple[SuiteDelta, Finding]]:
        return [(suite, found) for suite in self.suites for found in suite.missed]

    @property
    def untested(self) -> list[Untested]:
        """The changed functions that no suite was seen to run."""
        return over_all_suites([suite.untested for suite in self.suites])

    @property
    def coverage(self) -> TotalCoverage | None:
        """That of the suites which measure it, if every suite has finished."""
        finished = not (self.error or self.stopped_early)
        return total_of([suite.coverage for suite in self.suites if suite.coverage and finished])

    @property
    def error(self) -> TbaseError | None:
        return next((suite.error for suite in self.suites if suite.error), None)

    @property
    def status(self) -> int:
        """The exit status. A blocking verdict that was proven outranks an error."""
        if self.blocking:
            return 1
        return self.error.status if self.error else 0


def delta(
    session: Session,
    options: Options,
    *,
    rev: str | None = None,
    base: str | None = None,
    against: str | None = None,
    push: Push | None = None,
) -> Delta:
    """Judge the working tree, or `rev`, which is a commit or `STAGED`, suite by suite."""
    chosen = session.suites(options.suite)
    coverage_file.check(options, chosen)
    sides = compare(session, rev, base, against, push)
    if not options.in_background:
        name_left_out_once(session.settings, session.store, session.events)
    suites, writes = [], sides.head.writes
    shared = SharedRecords(session, push and push.deadline)
    for suite in chosen:
        try:
            opened = open_suite(session, suite, options, sides.head.snapshot)
            if sides.base:
                shared.fetch_for(opened, sides.base.snapshot.commit)
            judged = judge(opened, sides, push)
        except TbaseError as error:
            # With several suites, one that is set up wrongly must not hide the others' verdicts.
            if isinstance(error, Interrupted) or (len(chosen) == 1 and not isinstance(error, MeasureError)):
                raise
            judged = SuiteDelta(suite.name, error=error)
        suites.append(judged)
        has_new = any(found.verdict is Verdict.NEW for found in judged.findings)
        if judged.stopped_early or (
            options.fail_fast and has_new and Verdict.NEW in session.settings.fail_on
        ):
            break
    result = Delta(
        branch=session.branch,
        default_branch=session.default_name,
        head_label=sides.head_label,
        base=sides.base.snapshot.commit if sides.base else None,
        base_label=sides.base_label,
        suites=suites,
        fail_on=session.settings.fail_on,
        writes=sorted(writes),
        log=session.log,
        seconds=time.monotonic() - session.started,
        stopped_early=suites[-1].stopped_early or len(suites) < len(chosen),
    )
    if rev and result.blocking and session.worktree.commit == sides.head.snapshot.commit:
        # New files first: those are the ones that `git commit -a` forgets.
        files = sides.head.snapshot.files
        paths = sorted(changed_paths(files, session.worktree.files), key=lambda path: (path in files, path))
        result = replace(result, uncommitted=tuple(paths))
    if push:
        pushed = {"ref": push.remote_ref, "commit": sides.head.snapshot.commit, "time": time.time()}
        session.store.set_note(
            LAST_PUSH_NOTE, pushed | {"status": result.status, "blocking": len(result.blocking)}
        )
    coverage_file.write(options, suites[0].coverage and suites[0].coverage.head, session.events)
    collect_if_due(session)
    return result
