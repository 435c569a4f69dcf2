"""Working ahead: judge a commit before it is pushed, so that the push finds its results stored."""

import time
from typing import Any

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import Interrupted, SetupError, TbaseError
from git_tbase.core.model import Verdict
from git_tbase.engine.options import Options, Push
from git_tbase.engine.session import Session
from git_tbase.git.branches import LOCAL
from git_tbase.operations.baseline import baseline
from git_tbase.operations.delta import Delta, delta

AHEAD_NOTE = "ahead"


def work_ahead(session: Session, options: Options, branch: str, commit: str) -> TbaseError | None:
    """Judge `commit` in a scratch checkout, store the verdict for `status`, and then renew its traces.

    An error in judging is part of the verdict. One in tracing is returned.
    """
    if session.branches.tip(LOCAL + branch) != commit:
        return None  # It was reset, rebased or merged into meanwhile.
    answer = _judge(session, options, branch, commit)
    if isinstance(answer, TbaseError) or (answer.error and answer.error.code != AbortReason.SHARED):
        return None
    if answer.blocking:
        return None  # A recording might store a lucky pass in place of a failure.
    recorded = baseline(session, options, rev=commit)
    judged = {(suite.name, found.result.id) for suite, found in answer.findings(*Verdict)}
    if any((suite.name, one.id) not in judged for suite in recorded.suites for one in suite.failures):
        # The verdict may rest on a push's split run. Only the recording has the suite's order, and a trace.
        _judge(session, options, branch, commit)
    return recorded.error


def _judge(session: Session, options: Options, branch: str, commit: str) -> Delta | TbaseError:
    try:
        answer: Delta | TbaseError = delta(session, options, rev=commit, base=_base(session, branch, commit))
    except Interrupted:
        raise
    except TbaseError as error:
        answer = error
    session.store.set_note(
        AHEAD_NOTE, {"branch": branch, "commit": commit, "time": time.time()} | _verdict(answer)
    )
    return answer


def current_verdict(session: Session) -> dict[str, Any] | None:
    """The last verdict of the work ahead, unless its branch has moved on."""
    verdict: dict[str, Any] | None = session.store.note(AHEAD_NOTE)
    if verdict and session.branches.tip(LOCAL + verdict["branch"]) == verdict["commit"]:
        return verdict
    return None


def _base(session: Session, branch: str, commit: str) -> str:
    """The commit that a push of `branch` would be judged against."""
    base = session.base_of(commit, push=Push(LOCAL + branch, None, branch, None))
    if base.commit is None:
        # With no base a push replays nothing, so running the tests now would save no time.
        cause, _, cure = base.why_none.partition("; ")
        raise SetupError("no-base", f"no base: {cause}", cure)
    return base.commit


def _verdict(answer: Delta | TbaseError) -> dict[str, Any]:
    error: TbaseError | None
    if isinstance(answer, TbaseError):
        error, base, blocking, new = answer, None, [], []
    else:
        error, base, blocking, new = answer.error, answer.base, answer.blocking, answer.findings(Verdict.NEW)
    return {
        "base": base,
        "status": answer.status,
        "regressed": bool(blocking),
        "blocking": len(blocking),
        "new_failures": [{"suite": suite.name, "id": found.result.id} for suite, found in new],
        "error": error and {"code": error.code, "message": error.message, "cure": error.cure},
    }
