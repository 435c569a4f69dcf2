"""Ids, name filters, and what the arguments after `--` let a run write."""

import re
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core.model import WHOLE_RUN
from git_tbase.core.settings import Suite
from git_tbase.languages.go.packages import name_pattern
from git_tbase.runners.common.names import IdMaker, name_filter_of, pattern_of
from git_tbase.runners.protocol import Request
from git_tbase.runners.registry import open_runner

NAMES = st.lists(st.sampled_from([*"a.*+?()[]{}|^$\\ \n\0", " #2", "/repo", "0x7f0011223344"])).map("".join)


@given(st.lists(NAMES))
def test_ids_are_unique_and_their_patterns_find_the_tests_again(originals):
    names = IdMaker(Path("/repo"))

    ids = [names.unique(names.stable(name)) for name in originals]

    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(pattern_of(id), name) for id, name in zip(ids, originals, strict=True))


@given(st.text("a.*+?()[]{}|^$\\ "), st.text("ab.*\\ "))
def test_pattern_matches_no_other_name(name, other):
    assert bool(re.fullmatch(pattern_of(name), other)) == (name == other)


@pytest.mark.parametrize(
    ("spell", "id"),
    [
        (str, "<root>/a"),
        (lambda path: path.lstrip("/"), "<root>/a"),
        (lambda path: path.replace("/", ".").replace(" ", "_").upper(), ".<root>.A"),
        (lambda path: quote(path, safe=""), "<root>%2Fa"),
        (lambda path: path.replace("my shop/a", "lib"), "<parent>/lib"),
    ],
    ids=["plain", "trimmed", "dotted", "quoted", "neighbour"],
)
def test_path_gives_the_same_id_in_the_worktree_and_in_a_scratch_checkout(spell, id):
    worktree, scratch = Path("/home/jo/my shop"), Path("/home/jo/state/slot-1/my shop")

    assert [IdMaker(root, worktree).stable(spell(f"{root}/a")) for root in (worktree, scratch)] == [id, id]


def test_name_that_only_looks_like_the_worktrees_path_is_the_same_on_both_sides():
    roots = Path("/app"), Path("/state/slot-1/app")

    assert [IdMaker(root, roots[0]).stable("GET /app") for root in roots] == ["GET <root>"] * 2


def test_go_pattern_ends_at_a_path_since_that_spans_any_number_of_levels():
    assert name_pattern(["TestRead/<root>/data/a"]) == r"^TestRead$/^[\s\S]*$"


def test_request_is_split_into_files_and_names():
    only = ["a::b::test", "c.js::(file) another failure", "c.js::test", f"{WHOLE_RUN}::global teardown"]
    request = Request(files=frozenset(["a::b", "c.js", WHOLE_RUN]), only=frozenset(only))

    assert name_filter_of(request) == {"a::b": ["test"], "c.js": ()}


@pytest.mark.parametrize(
    ("runner", "args", "tier"),
    [
        ("jest", ["--verbose"], "complete"),
        ("jest", ["-t", "-dash", "src/a"], "results-only"),
        ("jest", ["--bail", "1"], "results-only"),
        ("jest", ["--config=other.js"], "read-only"),
        ("vitest", ["--reporter", "dot"], "complete"),
        ("go", ["-v", "--run=TestA", "./a"], "results-only"),
        ("go", ["-race"], "read-only"),
        ("phpunit", ["--group", "fast"], "results-only"),
        ("node", ["--import", "./mock.js"], "read-only"),
    ],
)
def test_only_known_arguments_let_a_run_be_stored(tmp_path, runner, args, tier):
    assert open_runner(runner, tmp_path, Suite(), {}).tier(args) == tier
