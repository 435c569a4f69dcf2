"""Finding an environment that Poetry keeps outside the project."""

import os
import sys
from pathlib import Path
from unittest import mock

from support import tools
from support.contexts import python_of


def test_a_push_with_no_environment_active_uses_poetrys(project):
    poetry = tools.shared_venv("poetry") / "bin/poetry"
    project.activate(None)
    project.commit(
        {"pyproject.toml": '[project]\nname = "My_Calc"\nversion = "1"\nrequires-python = ">=3.9"'}
    )
    assert project.run(poetry, "env", "use", Path(sys.executable).resolve()).status == 0
    prefix = project.run(poetry, "env", "info", "--path").stdout.strip()
    tools.uv("pip", "install", "--python", os.path.join(prefix, "bin/python"), "pytest")
    project.add_remote()
    project.tbase("install")
    project.commit(
        {"tests/test_env.py": f"import sys\n\ndef test_env():\n    assert sys.prefix == {prefix!r}"}
    )

    run = project.push()

    assert run.status == 0 and "test_env" in run.executed


def test_poetrys_own_answer_is_remembered_for_a_path_that_lacks_poetry(project):
    poetry = tools.shared_venv("poetry") / "bin/poetry"
    project.activate(None)
    project.write({"pyproject.toml": "[tool.poetry]\npackage-mode = false"})
    assert project.run(poetry, "env", "use", Path(sys.executable).resolve()).status == 0
    prefix = Path(project.run(poetry, "env", "info", "--path").stdout.strip())
    tools.uv("pip", "install", "--python", prefix / "bin/python", "pytest")
    (project.top / "tools").mkdir()
    (project.top / "tools/poetry").symlink_to(poetry)
    project.env["PATH"] += f":{project.top}/tools"

    with mock.patch("git_tbase.languages.python.environment.poetry._find_by_hash", return_value=[]):
        assert python_of(project).prefix == prefix
        (project.top / "tools/poetry").unlink()
        assert python_of(project).prefix == prefix
