"""Drives the confirmation through any sequence of outcomes."""

import random
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from git_tbase.core import retry_policy
from git_tbase.core.model import Failure, Outcome, Result, Verdict
from git_tbase.core.retry_policy import GROUP, SAMPLE, Decisions, Scope, Side, Suspect, decide


def result(id, state):
    """`state` is "pass", "skip", or a failure's signature."""
    outcome = {"pass": Outcome.PASSED, "skip": Outcome.SKIPPED}.get(state, Outcome.FAILED)
    return Result(id, "file", outcome, failure=Failure(state, state) if outcome is Outcome.FAILED else None)


def drive(suspects, world, retries=2):
    """`world(trial, id)` gives a state, or None for no result. Returns the outcome and all that was seen."""
    outcome, seen = Decisions(), []
    steps = decide(suspects, frozenset({"neighbour", *(one.result.id for one in suspects)}), retries, outcome)
    with suppress(StopIteration):
        rerun = next(steps)
        while True:
            states = {test.id: world(rerun, test.id) for test in rerun.tests}
            seen += [(rerun.side, rerun.scope, id, state) for id, state in states.items()]
            rerun = steps.send({id: result(id, state) for id, state in states.items() if state})
    return outcome, seen


suspects = st.lists(
    st.tuples(st.sampled_from([None, Outcome.PASSED, Outcome.FAILED]), st.booleans()), max_size=4
).map(lambda rows: [Suspect(result(f"t{n}", "A"), *row) for n, row in enumerate(rows)])


@settings(max_examples=500)
@given(suspects, st.integers(0, 3), st.data())
def test_every_verdict_has_its_proof(suspects, retries, data):
    outcome, seen = drive(
        suspects, lambda *_: data.draw(st.sampled_from(["A", "B", "pass", "skip", None])), retries
    )

    verdicts = {found.result.id: found.verdict for found in outcome.findings}
    assert len(verdicts) == len(outcome.findings)
    assert verdicts.keys() | outcome.passes.keys() == {one.result.id for one in suspects}
    for one in suspects:
        id = one.result.id
        base = [(scope, state) for side, scope, test, state in seen if test == id and side is Side.BASE]
        passed_in_company = any(
            s[0] is Side.HEAD and s[1] is not Scope.ALONE and s[2:] == (id, "pass") for s in seen
        )
        assert (id in outcome.passes) == passed_in_company == (verdicts.get(id) in (None, Verdict.FLAKY))
        if not passed_in_company:
            scope, state = base[-1]
            assert (verdicts[id] is Verdict.NEW) == (state not in ("A", "B"))
            if one.recorded is (Outcome.FAILED if verdicts[id] is Verdict.NEW else Outcome.PASSED):
                assert scope is Scope.SUITE


@given(st.sets(st.integers(0, 2 * GROUP - 1)))
def test_sampling_never_loses_a_new_failure(passing_at_base):
    group = [Suspect(result(str(n), "A")) for n in range(2 * GROUP)]

    def world(rerun, id):
        return "pass" if rerun.side is Side.BASE and int(id) in passing_at_base else "A"

    outcome, _ = drive(group, world)

    assert {
        int(found.result.id) for found in outcome.findings if found.verdict is Verdict.NEW
    } >= passing_at_base
    assert len(outcome.findings) == len(group)


def test_a_convicted_sample_is_all_that_runs():
    group = [Suspect(result(str(n), "A"), Outcome.PASSED) for n in range(3000)]

    outcome, seen = drive(group, lambda rerun, id: "pass" if rerun.side is Side.BASE else "A")

    assert len({id for _, _, id, _ in seen}) == SAMPLE
    assert [found.verdict for found in outcome.findings] == [Verdict.NEW] * 3000


def blocked_of(trials, head_rate, base_rate):
    """How often a steady test that has just failed is called new, given how often it fails on each side."""
    chance = random.Random(1)

    def world(rerun, id):
        return "A" if chance.random() < (head_rate if rerun.side is Side.HEAD else base_rate) else "pass"

    runs = (drive([Suspect(result("t", "A"), Outcome.PASSED, steady=True)], world)[0] for _ in range(trials))
    return [found for outcome in runs for found in outcome.findings if found.verdict is Verdict.NEW]


def test_a_change_that_makes_a_steady_test_fail_half_of_the_time_is_blamed():
    assert len(blocked_of(1000, 0.5, 0)) >= 980


def test_repeats_seldom_blame_the_change_for_a_flake_that_the_base_has_too():
    for rate in (0.05, 0.1, 0.2, 0.5):
        blamed = [found for found in blocked_of(2000, rate, rate) if found.result.failure.sometimes]
        assert len(blamed) * rate / 2000 < 0.001


def test_without_a_record_a_failure_with_another_message_alone_is_compared_among_the_others():
    def failing(message):
        return Result("t", "file", Outcome.FAILED, failure=Failure(message, "the same assert"))

    def run(rerun):
        if rerun.scope is not Scope.SELECTION:
            return {"t": failing("assert 0 == 1")}
        return {"t": result("t", "pass") if rerun.side is Side.BASE else failing("assert 2 == 1")}

    outcome = Decisions()
    retry_policy.drive(decide([Suspect(failing("assert 2 == 1"))], frozenset("st"), 2, outcome), run)

    assert [found.verdict for found in outcome.findings] == [Verdict.NEW]


def test_a_recorded_pass_that_fails_beside_leavers_needs_the_whole_suite_only_at_the_head():
    def world(rerun, id):
        return "pass" if rerun.side is Side.BASE or rerun.scope is Scope.ALONE else "A"

    outcome, seen = drive([Suspect(result("t", "A"), Outcome.PASSED, beside_leavers=True)], world)

    assert [found.verdict for found in outcome.findings] == [Verdict.NEW]
    assert [side for side, scope, _, _ in seen if scope is Scope.SUITE] == [Side.HEAD]


def test_a_recorded_pass_that_fails_alone_in_another_way_needs_no_wider_run():
    suspect = Suspect(result("t", "A"), Outcome.PASSED, beside_leavers=True)

    outcome, seen = drive([suspect], lambda rerun, id: "pass" if rerun.side is Side.BASE else "B")

    assert [found.verdict for found in outcome.findings] == [Verdict.NEW]
    assert {scope for _, scope, _, _ in seen} == {Scope.ALONE}
