"""From the results at the base and at the head to verdicts."""

from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core import verdict
from git_tbase.core.model import (
    Outcome,
    Result,
    Trace,
    Verdict,
)

IDS = [f"{file}.py::t{n}" for file in "ab" for n in range(3)]


outcomes = st.dictionaries(st.sampled_from(IDS), st.sampled_from(Outcome))


def results(outcomes, duration=0):
    return [
        Result(id, id.partition("::")[0], outcome, duration, trace=Trace((), 0))
        for id, outcome in outcomes.items()
    ]


@given(outcomes, outcomes, st.booleans())
def test_only_a_pass_resolves_and_only_a_complete_run_removes(base, head, complete):
    found = verdict.judge_rest(results(base), {result.id: result for result in results(head)}, complete)

    expected = {}
    for id, old in base.items():
        if id not in head and complete:
            expected[id] = Verdict.REMOVED
        elif head.get(id) is Outcome.SKIPPED and old is not Outcome.SKIPPED:
            expected[id] = Verdict.SILENCED
        elif head.get(id) is Outcome.PASSED and old is Outcome.FAILED:
            expected[id] = Verdict.RESOLVED
    assert {one.result.id: one.verdict for one in found} == expected
