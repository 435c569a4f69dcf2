"""Checking that the files which the command generates, such as a tsconfig.json, came out as recorded."""

from git_tbase.core.model import Reason
from git_tbase.core.plan import Plan
from git_tbase.engine.measure import Measurement
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.external_state import GENERATED, of_generated
from git_tbase.selection.users import tests_with

_PREFIX = DependencyKind.IGNORED.of(GENERATED)


def wider_plan(run: Measurement) -> Plan | None:
    """Return a plan that also runs the replayed tests which had another content of such a file."""
    plan = run.plan
    if not (plan.replayed and plan.whole_files and run.report.results):
        return None
    root = run.suite.tests.history[-1].root
    for record in plan.usable_records():
        recorded = {one for members in record.shared.values() for one in members if one.startswith(_PREFIX)}
        for dependency in sorted(recorded):
            _, content, path = dependency.split(":", 2)
            users = tests_with(record, {dependency}) if content != of_generated(root, path) else set()
            if stale := [
                old for old in record.results() if old.id in users and plan.replayed.get(old.id) is old
            ]:
                summary = f"runs with the generated {path}, which now comes out differently"
                return plan.running(stale, Reason(path, summary))
    return None
