"""Projects that leave their environments to tox or nox: the advice, and that following it works."""

import pytest

from support import tools
from support.project import SAMPLE

TOX = {"tox.ini": "[testenv]\nskip_install = true\ndeps = pytest\ncommands = pytest"}
NOX = {
    "noxfile.py": """
        import nox

        @nox.session
        def tests(session):
            session.install("pytest")
            session.run("pytest")
    """
}


@pytest.mark.parametrize(
    ("files", "advice", "command", "settings"),
    [
        (TOX, "tox devenv .venv", "tox devenv .venv", ""),
        (NOX, "nox --install-only -s", "nox --install-only -s tests", 'python = ".nox/tests/bin/python"'),
    ],
    ids=["tox", "nox"],
)
def test_the_advice_leads_to_a_working_gate(empty, files, advice, command, settings):
    empty.activate(tools.shared_venv_without_pytest("tox", "nox"))
    empty.init(SAMPLE | files | {".gitignore": ".venv\n.nox\n.tox\n__pycache__", ".tbase.toml": ""})
    refused = empty.delta()
    assert refused.status == 2 and advice in refused.json["error"]["cure"]

    assert empty.run(*command.split()).status == 0
    empty.commit({".tbase.toml": f"retries = 0\n{settings}"})
    empty.baseline()
    empty.edit("calc.py", "a + b", "0")
    run = empty.delta()

    assert run.verdicts == {"new": ["test_add"]}
    assert run.counts["replayed"] == 2
