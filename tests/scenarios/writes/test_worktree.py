import subprocess

import pytest

from support.project import wait_until


@pytest.mark.parametrize("landing", ["edit", "undone edit", "commit"])
def test_change_during_the_run_stores_nothing(project, landing):
    waiting, go = project.top / "waiting", project.top / "go"
    test = f"""
        import os, time
        def test_wait():
            open({str(waiting)!r}, "w").close()
            while not os.path.exists({str(go)!r}):
                time.sleep(0.05)
    """
    project.write({"tests/test_wait.py": test})
    with subprocess.Popen(
        ["git", "tbase", "delta"], cwd=project.root, env=project.env, stderr=subprocess.PIPE
    ) as run:
        wait_until(waiting.exists)
        if landing == "commit":
            project.commit()
        else:
            project.edit("calc.py", "a + b", "a + b + 1")
        if landing == "undone edit":
            project.edit("calc.py", "a + b + 1", "a + b")
        go.touch()
        assert b"changed during the run" in run.communicate()[1]

    assert project.stored() == []
    assert project.delta().status == (1 if landing == "edit" else 0)


def test_no_command_touches_the_repository(project):
    project.commit({"tests/test_old.py": "def test_old(): assert 0", ".gitignore": ".env"})
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "a + b + 1")
    project.write({".env": "A=1", "staged.py": "", "untracked.py": ""})
    project.git("add", "staged.py")
    (project.root / "pytest.ini").touch()  # so that git would like to refresh its index
    before, export = project.bytes_on_disk(), project.top / "records"

    commands = [["delta"], ["baseline"], ["baseline", "--name", "n"], ["delta", "--against", "n"], ["status"]]
    commands += [
        ["delta", "--rev", "main"],
        ["why"],
        ["export", export],
        ["import", export],
        ["gc"],
        ["cancel"],
    ]
    statuses = [project.tbase(*command).status for command in commands]
    project.tbase("doctor")

    assert statuses == [1] + [0] * 10
    assert project.bytes_on_disk() == before
