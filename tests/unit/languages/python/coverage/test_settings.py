import pytest

from git_tbase.core.settings import Suite
from git_tbase.languages.python.coverage.settings import wish_of, without_reports

COV = "[pytest]\naddopts = --cov"


def wish(files, is_asked=True, **settings):
    def read(paths):
        return {path: files[path].encode() for path in paths if path in files}

    return wish_of(Suite(**settings), True, files, read, is_asked)


@pytest.mark.parametrize(
    ("files", "command", "is_enforced"),
    [
        ({"pytest.ini": f"{COV} --cov-fail-under 90"}, None, True),
        ({"pytest.ini": f"{COV} --cov-fail-under=90 --no-cov"}, None, False),
        ({"pytest.ini": f"{COV}\n  # --cov-fail-under=90"}, None, False),
        ({"pytest.ini": COV, ".coveragerc": "\ufeff[report]\r\nFail_Under: 90.5\r\n"}, None, True),
        ({"pytest.ini": f"{COV} --cov-fail-under=0", ".coveragerc": "[report]\nfail_under=9"}, None, False),
        ({"pytest.ini": f"{COV} --cov-config=c.ini", "c.ini": "[report]\nfail_under=9"}, None, True),
        ({"tox.ini": f"{COV}\n[coverage:report]\nfail_under = 9"}, None, True),
        ({"pytest.ini": "", "tox.ini": f"{COV} --cov-fail-under=9"}, None, False),
        ({"pyproject.toml": '[tool]\npytest.addopts=["--cov"]\ncoverage.report.fail_under=9'}, None, True),
        ({".coveragerc": "[report]\nfail_under = 90"}, None, False),
        ({".coveragerc": "[report]\nfail_under = 90"}, "coverage run -m pytest && coverage xml", True),
        ({"pyproject.toml": "--cov ["}, None, False),
    ],
)
def test_a_threshold_counts_where_a_plain_run_enforces_it(files, command, is_enforced):
    assert (wish(files, is_asked=False, command=command) is not None) is is_enforced


def test_options_of_the_projects_own_run_are_taken():
    by_plugin = wish({"pytest.ini": f"{COV}=a --cov b --cov-branch"})
    by_command = wish({}, command="python -m coverage run --source=a,b --omit 'x.py' -m pytest --branch")

    assert by_plugin.arguments == {"source": ["a", "b"], "branch": True}
    assert by_command.arguments == {"source": ["a", "b"], "omit": ["x.py"]}


def test_later_reports_are_left_out_of_a_command():
    command = "(cd t && coverage run -m pytest -k 'coverage report' && uv run coverage report 2>&1)"

    assert without_reports(command) == "(cd t && coverage run -m pytest -k 'coverage report' && true)"
