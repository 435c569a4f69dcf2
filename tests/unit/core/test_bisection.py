"""The search, on made-up histories."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core.bisection import RUNS, Culprit, Search, State, Trial
from git_tbase.core.model import Failure, Outcome, Result

STATES = {"F": State.FAILS, "p": State.PASSES, "s": State.SKIPPED, "-": State.ABSENT, "?": State.UNKNOWN}
FAILURE = Result("test", "file", Outcome.FAILED, failure=Failure("wrong", "wrong"))


class Past:
    """Commits "0", "1" and so on, oldest first, with a letter of `states` each."""

    def __init__(self, states, reaching=None, parents=None, records=None, unlucky=lambda traced: False):
        self.states = {str(number): STATES[letter] for number, letter in enumerate(states)}
        self.tip = str(len(states) - 1)
        self.reaching = range(len(states)) if reaching is None else reaching
        self.other_parents, self.records, self.unlucky = parents or {}, records or {}, unlucky
        self.runs, self.ran = 0, set()

    def parents(self, commit):
        return self.other_parents.get(commit, [str(int(commit) - 1)] if int(commit) else [])

    def line(self, tip, since):
        line, end = [tip], self.line(since, None) if since else []
        while self.parents(line[-1]) and line[-1] not in end:
            line.append(self.parents(line[-1])[0])
        return line

    def recorded(self, line):
        return self.records

    def run(self, commit, traced):
        self.runs += 1
        self.ran.add(commit)
        state = self.states[commit]
        return Trial(State.FAILS if state is State.PASSES and self.unlucky(traced) else state, FAILURE)

    def is_unaffected(self, ran, other):
        older, newer = sorted((int(ran), int(other)))
        return ran in self.ran and not any(older < number <= newer for number in self.reaching)

    def culprit(self, retries=0):
        return Search(self, retries).culprit(self.tip)


@pytest.mark.parametrize("every", [1, 3, 10, 40, 200])
def test_a_thousand_commits_take_at_most_twelve_runs(every):
    for first in range(1, 1000, 7):
        past = Past("p" * first + "F" * (1000 - first), reaching=[*range(0, 1000, every), first])

        assert (past.culprit(), past.runs <= RUNS) == (Culprit(str(first), State.PASSES, []), True)


def test_traces_skip_the_commits_that_cannot_reach_the_test():
    past = Past("p" * 300 + "F" * 700, reaching=[300])

    assert (past.culprit().commit, past.ran) == ("300", {"999", "300", "299"})


def test_records_narrow_the_search():
    past = Past("p" * 300 + "F" * 700, records={"299": Outcome.PASSED, "300": Outcome.FAILED})

    assert (past.culprit().commit, past.ran) == ("300", {"999", "300", "299"})


@given(st.text("Fps-?", max_size=40), st.sets(st.integers(0, 40)), st.data())
def test_the_answer_rests_on_runs_whatever_records_and_traces_say(states, reaching, data):
    commits = st.integers(0, len(states)).map(str)
    past = Past(states + "F", reaching, records=data.draw(st.dictionaries(commits, st.sampled_from(Outcome))))

    commit, before, untestable = past.culprit()

    parent = str(int(commit) - len(untestable) - 1)
    assert (past.states[commit], past.states.get(parent)) == (State.FAILS, before)
    assert before not in (State.FAILS, State.UNKNOWN)
    assert {commit, parent, *untestable[:1]} - {"-1"} <= past.ran


@pytest.mark.parametrize(
    ("states", "culprit"),
    [
        ("pp???FFF", Culprit("5", State.PASSES, ["4", "3", "2"])),
        ("ppF???FF", Culprit("2", State.PASSES, [])),
        ("p???ppFF", Culprit("6", State.PASSES, [])),
        ("?" * 500 + "pF", Culprit("501", State.PASSES, [])),
        ("--FF", Culprit("2", State.ABSENT, [])),
        ("FF", Culprit("0", None, [])),
        ("pp" + "F" * 20 + "pppFF", Culprit("25", State.PASSES, [])),
    ],
)
def test_shapes_of_history(states, culprit):
    assert Past(states).culprit() == culprit


def test_a_long_stretch_that_does_not_load_is_not_tried_one_by_one():
    past = Past("?" * 900 + "F" * 100)

    assert (len(past.culprit().untestable), past.runs < 40) == (900, True)


@pytest.mark.parametrize(
    ("states", "commit"),
    [("ppFFppFF", "2"), ("ppppppFF", "6"), ("ppppFFFF", "4"), ("FFFFppFF", "6")],
    ids=["on the branch", "the merge itself", "on the main line", "revived by the merge"],
)
def test_merges(states, commit):
    """2 and 3 are a branch from 1, which 6 merges. If the main line broke, the branch passes."""
    past = Past(states, reaching=range(8), parents={"4": ["1"], "6": ["5", "3"]})

    assert past.culprit().commit == commit


@pytest.mark.parametrize(("retries", "wrong"), [(0, 10), (9, 0)])
def test_a_flake_seldom_misleads_and_a_known_one_never(retries, wrong):
    luck = random.Random(1)
    pasts = [Past("p" * 20 + "F" * 10, unlucky=lambda traced: luck.random() < 1 / 3) for _ in range(300)]

    assert sum(past.culprit(retries).commit != "20" for past in pasts) <= wrong


def test_a_failure_that_the_tracer_causes_is_blamed_on_no_commit():
    assert Past("pppp", unlucky=lambda traced: traced).culprit() is None
