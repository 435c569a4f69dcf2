"""Running the tests that read a long-lived object, once a change makes other tests write into it."""

from git_tbase.core.model import CHANGED_STATE, Reason
from git_tbase.core.plan import Plan
from git_tbase.runners.protocol import Report
from git_tbase.selection.protocol import Reader, Selector, Subject


def wider_plan(selector: Selector, plan: Plan, report: Report, read: Reader) -> Plan | None:
    """Return a plan that also runs the readers of each object that a test has changed for the first time."""
    record = next((one for one in plan.usable_records() if one.header.complete), None)
    if record is None or CHANGED_STATE not in record.discovery or not selector.can_select_from(record):
        return None
    wider = plan
    for name in sorted(set(report.discovery.get(CHANGED_STATE, ())) - set(record.discovery[CHANGED_STATE])):
        path, _, qualname = name.rpartition(":")
        if path not in record.files:
            continue
        readers = selector.users(record, Subject((path,), qualname.partition(".")[0]), read).tests
        if replayed := [wider.replayed[id] for id in readers if id in wider.replayed]:
            wider = wider.running(replayed, Reason(name, f"uses {name}, which another test now changes"))
    return None if wider is plan else wider
