"""Ids, name filters, and what the arguments after `--` let a run write."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from git_tbase.core.settings import Suite
from git_tbase.runners.common.names import IdMaker, pattern_of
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
