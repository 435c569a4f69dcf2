"""The engine in this process, on a real repository and store, with a runner that starts nothing."""

import contextlib
import os
from typing import NamedTuple
from unittest import mock

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.model import WHOLE_RUN, Failure, Outcome, Verdict
from git_tbase.engine.options import Options, Push
from git_tbase.engine.session import open_session
from git_tbase.operations.ahead import work_ahead
from git_tbase.operations.baseline import baseline
from git_tbase.operations.delta import delta
from git_tbase.runners.common.tool import BaseRunner

SETTINGS = 'runner = "junit"\ncommand = "true {report}"\n'


class Call(NamedTuple):
    """One test being run."""

    test: str
    code: str
    """The content of the file `code` where it runs."""
    in_place: bool
    guarded: bool


class Scripted:
    """A project whose tests end as `script(call, root)` says: "pass", "skip", or a failure's message.

    Each test is a file of its own. `footprints` gives what a test shares, or under `WHOLE_RUN` the loading.
    """

    def __init__(self, project, script, tests=("a", "b", "c"), files=None, can_guard=True):
        self.project, self.script, self.tests, self.can_guard = project, script, tests, can_guard
        self.calls, self.warnings, self.footprints = [], [], {}
        project.init({".tbase.toml": SETTINGS, "code": "old", **dict.fromkeys(tests, ""), **(files or {})})
        project.as_a_new_user()

    def change(self, code="new", **files):
        """Commits to a branch of its own."""
        if self.project.git("branch", "--show-current") == "main":
            self.project.switch("feature", new=True)
        return self.project.commit({"code": code, **files})

    def baseline(self, slot="fg"):
        return self._do(lambda session: baseline(session, Options(slot=slot)))

    def delta(self):
        return self._do(lambda session: delta(session, Options()))

    def push(self):
        push = Push("refs/heads/feature", None, "feature", None)
        return self._do(lambda session: delta(session, Options(), rev="HEAD", push=push))

    def ahead(self):
        """Does the work ahead, and returns its verdict."""

        def work(session):
            work_ahead(session, Options(slot="bg"), "feature", session.branches.head)
            return session.store.note("ahead")

        return self._do(work)

    def _do(self, operation):
        self.calls, self.warnings = [], []
        events = mock.Mock(warn=self.warnings.append)
        with (
            mock.patch.dict(os.environ, self.project.env, clear=True),
            mock.patch("git_tbase.engine.open_suite.open_runner", self._open_runner),
            # A script may count its calls, so they must come in order.
            mock.patch("git_tbase.system.cores.available", return_value=1),
            contextlib.chdir(self.project.root),
            open_session(events) as session,
        ):
            return operation(session)

    def _open_runner(self, name, root, suite, environments):
        runner = _Runner(root, suite, None)
        runner.owner, runner.can_guard = self, self.can_guard
        return runner


class _Runner(BaseRunner):
    name = "junit"
    all_packages = ("node_modules",)

    def fingerprint(self):
        return {}

    def manual_command(self, name_filter):
        return "true"

    def execute(self, run, name_filter):
        owner, root = self.owner, run.context.root
        if WHOLE_RUN in owner.footprints and run.request.guarded:
            return Abort(AbortReason.SHARED, "the suite shares something")
        for test in (test for test in owner.tests if name_filter is None or test in name_filter):
            shared = run.footprints.by_file[test] = set(owner.footprints.get(test, ()))
            if shared and run.request.guarded and self.can_guard:
                run.footprints.stopped.add(test)
                continue
            call = Call(test, (root / "code").read_text(), not run.context.scratch, run.request.guarded)
            owner.calls.append(call)
            end = owner.script(call, root)
            outcome = {"pass": Outcome.PASSED, "skip": Outcome.SKIPPED}.get(end, Outcome.FAILED)
            run.add(test, "test", outcome, failure=Failure(end, end) if outcome is Outcome.FAILED else None)


def verdicts(answer):
    """Verdict -> the tests that have it."""
    found = {verdict.value: [one.result.file for _, one in answer.findings(verdict)] for verdict in Verdict}
    return {verdict: tests for verdict, tests in found.items() if tests}
