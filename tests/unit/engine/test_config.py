"""Reading the settings."""

import pytest

from git_tbase.core.errors import SetupError
from git_tbase.core.settings import Settings, Suite
from git_tbase.engine import config
from git_tbase.git.repository import discover


@pytest.fixture
def load(project, monkeypatch):
    monkeypatch.setenv("HOME", project.env["HOME"])
    project.as_a_new_user()

    def load(content, name=".tbase.toml"):
        project.write({name: content})
        return config.load(discover(project.root))

    return load


@pytest.mark.parametrize(
    ("content", "cause", "cure"),
    [
        ('defualt-branch = "x"', "unknown setting defualt-branch", "did you mean default-branch?"),
        ("Push_Budget = 3", "unknown setting Push_Budget", "did you mean push-budget?"),
        ("[suites.a]\nretrys = 1", "suite a: unknown setting retrys", "did you mean retries?"),
        ('[suites.a]\nrecord = "off"', "unknown setting record", "move it above"),
        ("[tool.tbase]\njobs = 2", "unknown setting tool", "without [tool.tbase]"),
        ("timeout = 1,5", "line 1", "decimal point"),
        ("timeout = nan", "timeout cannot be nan", "seconds above 0"),
        ("jobs = true", "jobs cannot be True", "whole number"),
        ('args = "-m fast"', "args cannot be '-m fast'", "a list"),
        ('fail-on = ["new", "broken"]', "fail-on cannot be", "one of: new, unchanged"),
        ('root = "../other"', "root cannot be", "inside the repository"),
        ("inputs = ['src\\api']", "inputs cannot be", "with / between folders"),
        ("suites = 3", "suites is not", "[suites.NAME]"),
        ("jobs = 2".encode("utf-16"), "not UTF-8", "save it as UTF-8"),
        pytest.param("a = " + "[" * 100_000, "not valid TOML", "", id="deep"),
        pytest.param("#" * (config.MAX_BYTES + 1), "larger than 4 MB", "", id="large"),
    ],
)
def test_wrong_setting_is_named_with_its_cure(load, content, cause, cure):
    with pytest.raises(SetupError) as raised:
        load(content)

    assert cause in raised.value.message and cure in raised.value.cure


def test_file_as_windows_saves_it(load):
    settings = load(b'\xef\xbb\xbf\r\nrecord = "Off"\r\n\r\nrunner = "PyTest"\r\nroot = "./api/"\r\n')

    assert settings == Settings((Suite(runner="pytest", root="api"),), record="off")


def test_own_file_wins_over_pyproject_and_git_config_over_both(load, project):
    assert load("[tool.tbase]\npush-budget = 1", "pyproject.toml").push_budget == 1
    assert load("push-budget = 2").push_budget == 2
    project.git("config", "tbase.push-budget", "2.5")
    assert load("push-budget = 2").push_budget == 2.5


def test_top_level_suite_keys_are_defaults_for_named_suites(load):
    settings = load("retries = 0\n[suites.a]\n[suites.b]\nretries = 5")

    assert settings.suites == (Suite("a", retries=0), Suite("b", retries=5))


def test_a_go_module_with_tests_inside_another_gets_a_suite(empty):
    modules = ("", "tools/", "no-tests/", "testdata/sample/")
    tests = ("a_test.go", "tools/x/a_test.go", "testdata/sample/a_test.go")
    empty.init({".tbase.toml": ""} | dict.fromkeys([*(f"{one}go.mod" for one in modules), *tests], ""))

    suites = config.load(discover(empty.root)).suites

    assert [(suite.root, suite.runner) for suite in suites] == [("", None), ("tools", "go")]
