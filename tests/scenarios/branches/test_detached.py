def test_detached_head_judges_but_stores_nothing(project):
    project.baseline()
    project.git("switch", "-q", "--detach")
    before = project.stored()

    clean = project.delta()
    project.edit("calc.py", "a + b", "a + b + 1")
    edited, narrowed = project.delta(), project.delta("--", "-k", "sub")
    project.commit()
    recorded = project.baseline()

    assert [run.status for run in (clean, edited, narrowed)] == [0, 1, 0]
    assert {(run.json["branch"], run.json["write"]) for run in (clean, edited, narrowed, recorded)} == {
        (None, "read-only")
    }
    assert project.stored() == before


def test_branch_flag_records_a_detached_head(project):
    project.git("switch", "-q", "--detach")

    run = project.baseline("--branch", "main")

    assert run.json["write"] == "complete"
    assert project.status()["branches"] == {"main": {"commit": run.json["commit"], "tests": 3, "failures": 0}}
