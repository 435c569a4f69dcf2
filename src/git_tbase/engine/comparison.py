"""The two sides of a `delta`, and of a `why`, which must agree with it."""

from dataclasses import dataclass, replace

from git_tbase.core.errors import SetupError
from git_tbase.core.model import Reason
from git_tbase.core.plan import Plan
from git_tbase.engine import planning, resolve
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.options import Push
from git_tbase.engine.session import Session
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target

NO_BASE = Reason("no base", "runs because there is no base")


@dataclass(frozen=True)
class Comparison:
    head: Target
    base: Target | None
    label: str
    """What the base is called."""
    head_label: str

    def plan(self, suite_runner: SuiteRunner) -> tuple[Plan, BaseResults | None]:
        if self.base is None:
            return planning.plan(suite_runner, self.head, lambda result: False, NO_BASE), None
        base_results = BaseResults(suite_runner, self.head, self.base)
        return planning.plan(suite_runner, self.head, base_results.settled), base_results

    def in_scratch(self) -> "Comparison":
        return replace(self, head=Target(self.head.session, self.head.snapshot))


def compare(
    session: Session, rev: str | None, base: str | None, against: str | None, push: Push | None
) -> Comparison:
    head, name = _head(session, rev, push)
    if against is not None:
        named = session.store.named(session.repo.root)
        if against not in named:
            cure = (
                f"use one of: {', '.join(named)}"
                if named
                else "record one with: git tbase baseline --name NAME"
            )
            raise SetupError("no-baseline", f"this worktree has no baseline named {against}", cure)
        kept = session.store.named_contents(session.repo.root, against)
        target, label = Target(session, named[against], kept=kept), against
    else:
        found = session.base_of(head.snapshot.commit, base, push)
        if found.commit is None:
            session.events.warn(
                f"no base, so all tests run and every failure counts as new: {found.why_none}"
            )
            return Comparison(head, None, "no base", name)
        target, label = Target(session, session.snapshot(found.commit)), found.label
    if target.snapshot.id == head.snapshot.id:
        session.events.warn(
            f"nothing was compared: the base ({label}) has the same content; to pick another, use --base REV"
        )
    return Comparison(head, target, label, name)


def _head(session: Session, rev: str | None, push: Push | None) -> tuple[Target, str]:
    own = session.branch or "HEAD"
    if rev is None:
        return Target(session, session.worktree, live=True), own
    commit = resolve.commit_of(session.branches, rev)
    if push is None:
        return Target(session, session.snapshot(commit)), rev
    name = push.local_branch or push.remote_ref.split("/", 2)[-1]
    if commit == session.branches.head and not session.worktree.dirty:
        return Target(session, session.worktree, live=True), name
    return Target(session, session.snapshot(commit)), name
