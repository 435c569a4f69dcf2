"""Choosing the head and the base, for `delta` and for `why`, which must agree with it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from git_tbase.core.errors import SetupError
from git_tbase.core.model import STAGED, Outcome, Reason
from git_tbase.core.plan import FAILED_BEFORE, Plan
from git_tbase.engine import planning, portable, resolve
from git_tbase.engine.base_results import BaseResults
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.options import Push
from git_tbase.engine.session import Session
from git_tbase.engine.target import Target
from git_tbase.git import ci

NO_BASE = Reason("no base", "runs because there is no base")
MAY_BE_AN_OUTAGE = Reason("a skipped test", "runs because a skip may mean that a service was down")


@dataclass(frozen=True)
class Comparison:
    """What is judged, what it is judged against, and what the output calls each."""

    head: Target
    base: Target | None
    head_label: str
    base_label: str
    may_use_worktree: bool = False
    """The head may be tested in the worktree, if that holds it and a scratch checkout cannot run the base."""

    def plan(
        self, suite: OpenSuite, deadline: float | None = None, may_load: bool = True
    ) -> tuple[Plan, BaseResults | None]:
        """Return the plan for the head, and what is recorded of the base. See `planning.plan`."""
        if self.base is None:
            return planning.plan(suite, self.head, lambda result: False, NO_BASE), None
        base_results = BaseResults(suite, self.head, self.base)
        plan = planning.plan(
            suite, self.head, base_results.is_old_failure, may_load=may_load, deadline=deadline
        )
        if not suite.runner.can_narrow:
            plan = self._with_skips(suite, plan, base_results)
        if warning := portable.warning(suite.records, plan):
            self.head.session.events.warn(warning)
        return plan, base_results

    def _with_skips(self, suite: OpenSuite, plan: Plan, base_results: BaseResults) -> Plan:
        """Replay no skip that may hide the change. Nothing shows why a command's test was skipped."""
        skips = [old for old in plan.replayed.values() if old.outcome is Outcome.SKIPPED]
        record = base_results.complete if skips else None
        if not skips or base_results.same_content:
            return plan
        if record and not planning.change_since(suite, record, self.head).paths:
            return plan
        return plan.running(plan.replayed.values(), MAY_BE_AN_OUTAGE).by_whole_files()

    def reasons(
        self, suite: OpenSuite, plan: Plan, base_results: BaseResults | None, ids: Iterable[str]
    ) -> dict[str, Reason]:
        """Return why these tests run. Of one that failed last time, tell how the change reaches it."""
        reasons = {id: plan.tests[id] for id in ids if id in plan.tests}
        again = [id for id, reason in reasons.items() if reason is FAILED_BEFORE]
        record = base_results.complete if again and base_results else None
        if record and suite.runner.selector.can_select_from(record):
            impact = planning.assess(suite, record, planning.change_since(suite, record, self.head))
            reasons |= {id: impact.tests[id] for id in again if id in impact.tests}
        return reasons


def compare(
    session: Session, rev: str | None, base: str | None, against: str | None, push: Push | None
) -> Comparison:
    """Resolve `--rev` or `--staged`, `--base` and `--against`, or a push, into the two sides."""
    head, head_label = _head(session, rev, push)
    may_use_worktree = rev in (None, STAGED) or push is not None
    if against is not None:
        target, label = _named_baseline(session, against), against
    else:
        found = session.base_of(head.snapshot.commit, base, push)
        if rev == STAGED:
            found = _base_of_merge(session, base) or found
        if (
            base is None
            and push is None
            and found.commit == head.snapshot.commit
            and _builds_new_work(session, head)
        ):
            bases = resolve.Bases(session.repo, session.branches, head.snapshot.commit)
            found = bases.parent("this build names no earlier commit", "to judge more, use --base REV")
        if found.caveat:
            session.events.warn(found.caveat)
        if found.commit is None:
            session.events.warn(
                f"no base, so all tests run and every failure counts as new: {found.why_none}"
            )
            return Comparison(head, None, head_label, "no base", may_use_worktree)
        target, label = Target(session, session.snapshot(found.commit)), found.label
    if target.snapshot.id == head.snapshot.id:
        cure = "" if push else "; to pick another, use --base REV"
        session.events.warn(f"nothing was compared: the base ({label}) has the same content{cure}")
    return Comparison(head, target, head_label, label, may_use_worktree)


def _base_of_merge(session: Session, base: str | None) -> resolve.Base | None:
    """Return the newer base that a merge in progress brings, if any. Its failures are not the user's."""
    branches = session.branches
    merged = branches.commit("MERGE_HEAD")
    found = session.base_of(merged, base) if merged else None
    is_newer = found and found.commit and branches.merge_base(found.commit, branches.head) != found.commit
    return found if is_newer else None


def _builds_new_work(session: Session, head: Target) -> bool:
    """Return whether this is a CI build that must not pass by comparing its commit with itself."""
    build = session.build
    if build and build.pull_request:
        return True
    if build and build.branch:
        # Any other branch that has no commit of its own really brings nothing.
        return resolve.is_base_branch(
            build.branch, [session.default_name or "", *session.settings.base_branches]
        )
    if build is None and not ci.is_unattended(os.environ):
        return False
    # People set `CI` too. Their edits are the work to judge, but a build's leftover files are not.
    committed = session.snapshot(head.snapshot.commit).files
    return all(head.snapshot.files.get(path) == blob for path, blob in committed.items())


def _head(session: Session, rev: str | None, push: Push | None) -> tuple[Target, str]:
    """Return the head and its label."""
    if rev is None:
        return Target(session, session.worktree, live=True), session.branch or "HEAD"
    if rev == STAGED:
        return Target.staged(session), "the index"
    commit = resolve.commit_of(session.branches, rev)
    label = (push.local_branch or push.remote_ref.split("/", 2)[-1]) if push else rev
    return Target(session, session.snapshot(commit)), label


def _named_baseline(session: Session, name: str) -> Target:
    named = session.store.named(session.repo.root)
    if name not in named:
        cure = (
            f"use one of: {', '.join(named)}" if named else "record one with: git tbase baseline --name NAME"
        )
        raise SetupError("no-baseline", f"this worktree has no baseline named {name}", cure)
    return Target(session, named[name], uncommitted=session.store.named_contents(session.repo.root, name))
