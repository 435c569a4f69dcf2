"""Failures that a test has only in the company of others, which a short run would not show."""

import pytest

SETTINGS = """
    SETTINGS = {"currency": "EUR"}
    def with_currency(currency):
        own = dict(SETTINGS)
        own["currency"] = currency
        return own
    def currency():
        return SETTINGS["currency"]
"""
FILES = {
    "settings.py": SETTINGS,
    "tests/test_a.py": "import settings\ndef test_writer(): assert settings.with_currency('USD')",
    "tests/test_b.py": "import settings\ndef test_reader(): assert settings.currency() == 'EUR'",
}


def test_file_that_loads_only_alone_blocks_every_time_until_it_is_mended(project):
    project.start_feature({"tests/unit/test_util.py": "def test_old(): pass"})
    project.commit({"tests/api/test_util.py": "def test_new(): pass"})

    first, second = project.delta(), project.delta()
    project.git("mv", "tests/api/test_util.py", "tests/api/test_api.py")

    for run in (first, second):
        (failure,) = run.json["new_failures"]
        assert (run.status, failure["id"]) == (1, "tests/unit/test_util.py")
        assert failure["note"].startswith("loads on main") and "only among other tests" in failure["note"]
    assert project.delta().status == 0


@pytest.mark.parametrize(
    "edit",
    [
        ("settings.py", "dict(SETTINGS)", "SETTINGS"),
        ("tests/test_a.py", "assert", "settings.SETTINGS['currency'] = 'USD'; assert"),
    ],
)
def test_new_write_into_a_global_runs_its_readers(project, edit):
    project.start_feature(FILES)
    project.edit(*edit)

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_reader"]})
    assert "uses settings.py:SETTINGS, which another test now changes" in run.json["new_failures"][0]["note"]
    assert "Reproduce: git tbase delta" in project.tbase("delta").stdout


def test_edit_that_writes_into_no_global_runs_no_reader(project):
    project.start_feature(FILES)
    project.edit("settings.py", "dict(SETTINGS)", "{**SETTINGS}")

    run = project.delta()

    assert (run.status, run.executed) == (0, ["test_writer"])
