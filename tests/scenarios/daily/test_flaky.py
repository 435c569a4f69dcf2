def test_a_known_flake_is_told_from_a_break(project, luck):
    test = f"import calc\n{luck.source}def test_flake(): assert not unlucky() and calc.ok()"
    project.commit({"tests/test_flake.py": test, "calc.py": "def ok(): return 1", "tests/test_calc.py": None})
    project.commit({"tests/test_steady.py": "def test_steady(): pass"})
    unrecorded = project.tbase("flaky", "--json")
    assert (unrecorded.status, unrecorded.json["error"]["code"]) == (2, "no-record")
    luck.draw("FF")  # The baseline holds the failure, as does its retry.
    project.baseline()
    assert project.tbase("flaky", "--json").json["flaky"] == []
    project.baseline("--all")
    (listed,) = project.tbase("flaky", "--json").json["flaky"]
    assert (listed["id"], listed["failures"], listed["runs"]) == ("tests/test_flake.py::test_flake", 2, 3)

    project.edit("calc.py", "1", "2")
    luck.draw("FFFF")
    unlucky = project.delta()
    assert (unlucky.status, unlucky.verdicts) == (0, {"flaky": ["test_flake"]})
    assert unlucky.json["flaky"][0]["note"] == "has failed 6 of 8 runs on content where it also passes"
    assert "failed 6 of 8 runs, last just now" in project.tbase("flaky").stdout


def test_a_recorded_failure_of_a_known_flake_excuses_no_break(project, luck):
    body = "ok = not unlucky() and calc.mul(1, 1) == 1; assert ok"
    test = f"import calc\n{luck.source}def test_flake(): {body}"
    project.write({"tests/test_flake.py": test, "tests/test_calc.py": None})
    project.commit({"tests/test_steady.py": "def test_steady(): pass"})
    project.write({"notes.txt": "other content"})
    luck.draw("F")
    assert project.delta().verdicts == {"flaky": ["test_flake"]}
    project.write({"notes.txt": None})
    luck.draw("FF")
    assert project.baseline("--all").names("failures") == ["test_flake"]

    project.edit("calc.py", "a * b", "0")
    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_flake"]})
    assert (
        "is flaky (failed 3 of 14 runs), but here it failed every retry"
        in run.json["new_failures"][0]["note"]
    )
