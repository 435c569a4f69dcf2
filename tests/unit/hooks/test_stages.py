import pytest
from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core.errors import SetupError
from git_tbase.hooks.stages import Update, only_files_checked_out, read_push, strictest, worst

NEW, OLD, ZERO = "a" * 40, "b" * 40, "0" * 40
names = st.text(st.characters(exclude_characters=" \n"), min_size=1)


@given(st.text(st.characters(exclude_characters="\n"), min_size=1), names, st.sampled_from([40, 64]))
def test_any_names_survive_the_reading_of_a_push(local, branch, length):
    update = Update(local, "a" * length, f"refs/heads/{branch}", "b" * length)

    assert read_push(["origin", "url"], " ".join(update) + "\n", {}) == ("origin", [update], False)


def test_deletions_and_notes_bring_nothing():
    stdin = f"(delete) {ZERO} refs/heads/x {OLD}\nrefs/notes/commits {NEW} refs/notes/commits {ZERO}\n"

    assert read_push(["origin", "url"], stdin, {}).updates == []


def test_input_that_is_not_from_git_is_refused():
    with pytest.raises(SetupError, match="not from git"):
        read_push([], "hello\n", {})


def test_file_names_from_a_framework_are_not_taken_for_an_empty_push():
    env = {"PRE_COMMIT": "1", "PRE_COMMIT_TO_REF": NEW, "PRE_COMMIT_REMOTE_BRANCH": "refs/heads/x"}

    assert [update.rev for update in read_push(["a.py", "b.py"], "", env).updates] == [NEW]


@given(st.permutations(["refs/tags/v1", "refs/heads/topic", "refs/heads/release/1"]))
def test_a_commit_is_judged_for_the_branch_that_others_build_on(refs):
    updates = [Update("HEAD", NEW, ref, None) for ref in refs]

    assert strictest(updates, ["main", "release/*"]).remote_ref == "refs/heads/release/1"
    assert strictest(updates, ["main"]).to_branch


@given(st.lists(st.sampled_from([0, 1, 2, 3])))
def test_a_push_passes_only_if_every_commit_does(statuses):
    assert bool(worst(statuses)) == any(statuses)
    assert (worst(statuses) == 1) == (1 in statuses)


def test_a_checkout_of_files_is_told_by_argument_or_variable():
    assert only_files_checked_out("post-checkout", [OLD, OLD, "0"], {})
    assert only_files_checked_out("post-checkout", [], {"PRE_COMMIT_CHECKOUT_TYPE": "0"})
    assert not only_files_checked_out("post-checkout", [OLD, NEW, "1"], {})
    assert not only_files_checked_out("post-merge", ["0"], {})
