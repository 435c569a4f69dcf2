"""The retries of a known flake, through the retry policy with a seeded source of bad luck."""

import random

import pytest

from git_tbase.core import retry_policy
from git_tbase.core.flakes import MOST_RETRIES, retries_for
from git_tbase.core.model import Failure, Outcome, Result, Verdict
from git_tbase.core.retry_policy import Decisions, Side, Suspect

PASS = Result("flake", "file", Outcome.PASSED)
FAIL = Result("flake", "file", Outcome.FAILED, failure=Failure("unlucky", "unlucky"))


def verdicts(times, head_rate, base_rate, flake_retries, recorded=None):
    """The verdict on each of `times` first failures of a test that fails at these rates."""
    luck, decisions = random.Random(1), Decisions()

    def run(rerun):
        return {
            "flake": FAIL if luck.random() < (head_rate if rerun.side is Side.HEAD else base_rate) else PASS
        }

    for _ in range(times):
        suspect = Suspect(FAIL, recorded, flake_retries=flake_retries)
        retry_policy.drive(retry_policy.decide([suspect], frozenset({"flake", "other"}), 2, decisions), run)
    return [found.verdict for found in decisions.findings]


@pytest.mark.parametrize(
    ("failures", "runs", "retries"), [(1, 500, 9), (10, 30, 9), (1, 2, 14), (99, 100, 30)]
)
def test_a_test_that_fails_more_often_gets_more_retries(failures, runs, retries):
    assert retries_for(failures, runs) == retries <= MOST_RETRIES


def test_bad_luck_blocks_only_an_unknown_flake():
    assert verdicts(1000, 1 / 3, 1 / 3, flake_retries=0).count(Verdict.NEW) > 50
    assert verdicts(1000, 1 / 3, 1 / 3, retries_for(10, 30)).count(Verdict.NEW) == 0


@pytest.mark.parametrize("recorded", [None, Outcome.PASSED])
def test_bad_luck_at_the_base_does_not_excuse_a_break(recorded):
    assert verdicts(1000, 1, 1 / 3, retries_for(10, 30), recorded) == [Verdict.NEW] * 1000


def test_a_flake_that_is_broken_on_both_sides_is_old():
    assert verdicts(1, 1, 1, retries_for(10, 30)) == [Verdict.UNCHANGED]
