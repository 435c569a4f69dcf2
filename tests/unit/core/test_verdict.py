"""From the results at the base and at the head to verdicts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core import verdict
from git_tbase.core.model import Failure, Kind, Outcome, Result, Trace, Verdict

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


PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED


def case(id, outcome):
    return Result(id, id.partition("::")[0], outcome)


def whole(path, outcome, kind=Kind.FILE):
    """The result of a file or folder that did not load, or that was skipped as a whole."""
    return Result(path, path, outcome, kind=kind)


def failing(message="wrong", signature="AssertionError in test"):
    return case("a.py::t", FAILED)._replace(failure=Failure(message, signature))


def judged(base, head, complete=True):
    found = verdict.judge_rest(base, {result.id: result for result in head}, complete)
    return [(one.verdict, one.result.id, one.result.outcome) for one in found]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        (None, Verdict.NEW),
        (case("a.py::t", PASSED), Verdict.NEW),
        (case("a.py::t", SKIPPED), Verdict.NEW),
        (failing(), Verdict.UNCHANGED),
        (failing(message="other words"), Verdict.UNCHANGED),
        (failing(signature="KeyError in test"), Verdict.CHANGED),
        (case("a.py::t", FAILED), Verdict.CHANGED),
    ],
    ids=["absent", "passed", "skipped", "same", "other message", "other signature", "no details"],
)
def test_a_failure_is_old_only_if_the_base_failed_and_unchanged_only_with_its_signature(base, expected):
    assert verdict.judge_failure(failing(), base) is expected


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("<Cart at 0x7f3a>", "<Cart at 0x55E0>", True),
        ("no file '/tmp/a/x.db'", "no file '/var/b/c/x.db'", True),
        ("late at 2025-01-02T03:04:05.6", "late at 2026-07-08 09:10:11", True),
        ("3 is not 4", "3 is not 5", False),
        ("no route /cart", "no route /shop", False),
    ],
)
def test_the_same_failure_may_differ_only_in_addresses_paths_and_times(one, other, same):
    assert verdict.same_failure(failing(one), failing(other)) is same


def test_the_same_message_from_another_place_is_another_failure():
    assert not verdict.same_failure(failing(), failing(signature="AssertionError in helper"))


def test_a_finding_holds_both_sides():
    old, now, gone = failing(), case("a.py::t", PASSED), case("a.py::gone", PASSED)

    assert list(verdict.judge_rest([old, gone], {now.id: now}, True)) == [
        verdict.Finding(Verdict.RESOLVED, now, old),
        verdict.Finding(Verdict.REMOVED, gone, gone),
    ]


def test_the_tests_of_a_file_that_no_longer_loads_are_neither_removed_nor_resolved():
    base = [case("a.py::passed", PASSED), case("a.py::failed", FAILED), case("b.py::t", PASSED)]

    assert judged(base, [whole("a.py", FAILED)]) == [(Verdict.REMOVED, "b.py::t", PASSED)]


def test_the_tests_of_a_file_that_is_skipped_whole_are_silenced_under_their_own_ids():
    base = [case("a.py::passed", PASSED), case("a.py::failed", FAILED), case("a.py::skipped", SKIPPED)]

    assert judged(base, [whole("a.py", SKIPPED)]) == [
        (Verdict.SILENCED, "a.py::passed", SKIPPED),
        (Verdict.SILENCED, "a.py::failed", SKIPPED),
    ]


def test_a_pass_of_its_file_does_not_resolve_a_test_that_is_gone():
    assert judged([failing()], [whole("a.py", PASSED)]) == [(Verdict.REMOVED, "a.py::t", FAILED)]


@pytest.mark.parametrize("complete", [True, False])
def test_a_file_that_loads_again_is_resolved_whatever_its_tests_do(complete):
    assert judged([whole("a.py", FAILED)], [failing()], complete) == [(Verdict.RESOLVED, "a.py", PASSED)]
    assert judged([whole("a.py", SKIPPED)], [failing()], complete) == []


def test_a_file_that_did_not_load_and_is_gone_is_removed():
    assert judged([whole("a.py", FAILED)], [case("b.py::t", PASSED)]) == [(Verdict.REMOVED, "a.py", FAILED)]


def test_a_folder_that_does_not_load_hides_only_the_tests_under_it():
    base = [case("api/deep/a.py::t", PASSED), case("api_old/a.py::t", PASSED)]

    assert judged(base, [whole("api/conftest.py", FAILED, Kind.FOLDER)]) == [
        (Verdict.REMOVED, "api_old/a.py::t", PASSED)
    ]


def test_a_folder_is_resolved_only_by_a_test_under_it():
    base = [whole("api/conftest.py", FAILED, Kind.FOLDER)]

    assert judged(base, [case("api/a.py::t", PASSED)]) == [(Verdict.RESOLVED, "api/conftest.py", PASSED)]
    assert judged(base, [case("api_old/a.py::t", PASSED)]) == [(Verdict.REMOVED, "api/conftest.py", FAILED)]
