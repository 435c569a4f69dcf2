"""What records on a remote are called, which stay, and which are fetched."""

import random

import pytest

from git_tbase.core.model import Shard
from git_tbase.store import exports, publications
from git_tbase.store.exports import Export, Item
from git_tbase.store.publications import Publication, expired, key, most_useful, parse, recordings
from git_tbase.store.retention import DAY
from support.records import generated, sha

NOW = 100 * DAY


def published(commit, shard=None, environment="linux", days_ago=0, suite="default", packages=""):
    """The publication of commit number `commit`. Higher numbers are later commits."""
    when = (NOW - days_ago * DAY) * 1000
    keys = key(suite), key("python"), key(environment)
    return Publication(*keys, commit, sha(commit), shard and Shard(*shard), key(packages), when)


def test_a_name_says_all_and_other_refs_are_passed_over():
    ours = [published(1), published(2, (3, 40))]
    others = ["refs/tbase/main", ours[0].ref + "/x", ours[1].ref.replace("-3of", "-03of")]

    assert parse([*others, *(one.ref for one in ours)]) == ours


def test_the_newest_commits_stay_in_whatever_order_they_were_published():
    every = [published(commit, days_ago=commit) for commit in range(8)]

    assert expired(every, NOW) == every[:3]


def test_a_matrix_of_one_commit_loses_nothing():
    every = [
        published(1, (number, 4), environment, suite=suite, packages=packages)
        for number in (1, 2, 3, 4)
        for environment in range(30)
        for suite in "ab"
        for packages in ("django 4", "django 5")
    ]

    assert expired(every, NOW) == []


def test_a_later_publication_replaces_one_of_the_same_record():
    first, second = published(1, days_ago=1), published(1)

    assert expired([second, first], NOW) == [first]


def test_an_environment_that_is_seldom_run_keeps_its_last_record_for_a_while():
    busy = [published(commit) for commit in range(10, 15)]
    older, nightly = published(1, environment="mac", days_ago=2), published(2, environment="mac", days_ago=1)
    retired = published(3, environment="vax", days_ago=31)

    assert expired([*busy, older, nightly, retired, published(0, suite="other")], NOW) == [older, retired]


def test_unfinished_shards_push_out_neither_each_other_nor_the_last_whole_record():
    whole = [published(1, (1, 2)), published(1, (2, 2))]
    waiting = [published(commit, (1, 2)) for commit in range(2, 12)]
    overtaken = published(0, (1, 2))

    assert expired([overtaken, *whole, *waiting], NOW) == [overtaken]


@pytest.mark.parametrize("seed", range(5))
def test_the_number_of_refs_is_bounded_and_the_newest_whole_record_stays(seed):
    rng, remote, newest_whole = random.Random(seed), [], []
    for commit in range(200):
        environment = rng.choice(["linux", commit])
        new = [published(commit, (number, 2), environment) for number in rng.choice([[1], [1, 2]])]
        newest_whole = new if len(new) == 2 else newest_whole
        gone = expired(remote + new, NOW)
        remote = [one for one in remote + new if one not in gone]

        assert set(new + newest_whole) <= set(remote)
        assert len(remote) <= 2 * (5 + 10) + 20


@pytest.mark.parametrize(
    ("wanted", "known", "chosen"),
    [(1, [1, 2, 3], [1]), (0, [1, 2], [2]), (0, [], [4, 3]), (4, [1, 2, 3, 4], [4, 3])],
)
def test_the_record_of_the_base_is_fetched_or_else_the_newest_that_can_be_compared(wanted, known, chosen):
    offered = recordings([published(1), published(2), published(3), published(4, (1, 2))])

    found = most_useful(offered, sha(wanted), set(map(sha, known)))

    assert [recording.first.committed for recording in found] == chosen


def test_pieces_join_to_the_export_and_an_edit_changes_few():
    def export(edit):
        return list(exports.lines_of(Export((), (Item(generated(600, 20, edit), {}),)), "it"))

    before, after = dict(publications.pieces(export(0))), dict(publications.pieces(export(1)))

    assert b"".join(after[path] for path in sorted(after)) == b"".join(export(1))
    assert len(after) > 100
    assert 1 <= len(set(after.values()) - set(before.values())) <= 5
