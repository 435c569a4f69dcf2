"""`portable`: another platform's passes are replayed, and nothing else of its record counts."""

from unittest import mock

import pytest

from git_tbase.engine import fingerprint
from support import builds
from support.in_process import tbase
from support.project import SAMPLE

BY_PLATFORM = """
import os, pytest, calc

ELSEWHERE = os.path.basename(os.getcwd()) == "repo"

def test_fails_elsewhere():
    assert calc.sub(1, 1) == 0 and not ELSEWHERE

@pytest.mark.skipif(ELSEWHERE, reason="not there")
def test_skipped_elsewhere():
    pass

def test_skipped_here():
    if calc.add(1, 1) and not ELSEWHERE:
        pytest.skip("not here")
"""


@pytest.fixture
def laptop(empty):
    """A clone that has fetched the record of a machine with another processor."""
    upstream = empty.init(SAMPLE | {"tests/test_platform.py": BY_PLATFORM})
    upstream.add_remote()
    with mock.patch.object(fingerprint, "machine", lambda: "vax"):
        tbase(upstream, "baseline")
    tbase(upstream, "publish")
    laptop = builds.clone(upstream)
    assert "git config tbase.portable true" in tbase(laptop, "fetch").json["warnings"][0]
    return laptop


def replayed(project):
    return tbase(project, "why").json["counts"]["replayed"]


def test_only_passes_are_replayed_and_only_while_the_setting_counts(laptop):
    laptop.switch("stranger", new=True)
    laptop.commit({".tbase.toml": "retries = 0\nportable = true\n"})
    assert replayed(laptop) == 0
    laptop.switch("main")
    laptop.git("merge", "-q", "stranger")
    with mock.patch.dict(laptop.env, GITLAB_CI="true", CI_COMMIT_BRANCH="other"):
        assert replayed(laptop) == 0

    run = tbase(laptop, "baseline")

    assert (run.executed, run.counts["failed"]) == (["test_fails_elsewhere", "test_skipped_elsewhere"], 0)
    assert replayed(laptop) == 6
    laptop.git("config", "tbase.portable", "false")
    assert replayed(laptop) == 0


def test_a_failure_elsewhere_excuses_nothing_and_a_pass_elsewhere_blames_nothing(laptop):
    laptop.git("config", "tbase.portable", "true")
    laptop.git("config", "tbase.fail-on", "new,silenced")
    laptop.switch("feature", new=True)
    laptop.edit("calc.py", "a - b", "a - b or 1")
    laptop.edit("calc.py", "a + b", "b + a")

    run = tbase(laptop, "delta")

    assert (run.status, run.verdicts) == (1, {"new": ["test_fails_elsewhere"]})
    assert any("passes on linux vax are replayed" in line for line in run.json["warnings"])
