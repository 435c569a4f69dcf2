"""The tests run with the project's own programs, wherever the command was started."""

import os

from support import tools

JUNIT = """#!/bin/sh
if grep -q 'a + b' calc.py; then outcome=; else outcome='<failure message="wrong"/>'; fi
echo "<testsuite><testcase name='add'>$outcome</testcase><testcase name='sub'/></testsuite>" > "$1"
"""


def test_an_interpreter_that_the_command_names_loads_the_base_at_the_base(project):
    venv = tools.make_venv(project.top / "env")
    (next(venv.glob("lib/*/site-packages")) / "calc.pth").write_text(str(project.root / "src"))
    (project.root / "src").mkdir()
    project.git("mv", "calc.py", "src")
    project.commit({".tbase.toml": f'runner = "pytest"\ncommand = "{venv}/bin/python -m pytest"'})
    project.switch("feature", new=True)
    project.edit("src/calc.py", "a + b", "a - b")

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_add"]})


def test_a_push_from_an_editor_finds_the_programs_of_the_shell(project):
    project.write({"../versions/22/run-tests": JUNIT})
    (project.top / "versions/22/run-tests").chmod(0o755)
    project.commit({".tbase.toml": 'runner = "junit"\ncommand = "run-tests {report}"'})
    project.add_remote()
    shell = {"PATH": f"{project.top / 'versions/22'}{os.pathsep}{project.env['PATH']}"}
    project.tbase("install", env=shell)
    project.baseline(env=shell)
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "a - b")
    project.commit()

    run = project.push()

    assert run.status != 0
    assert "1 new failure" in run.output
