import shlex

TEST = "tests/test_calc.py::test_mul"


def blame(project, *args, **options):
    return project.tbase("blame", "--json", *args, **options)


def break_mul(project, message="break"):
    project.edit("calc.py", "a * b", "a + b")
    return project.commit(message=message)


def test_an_old_failure_points_to_the_commit_on_a_merged_branch(project):
    project.switch("side", new=True)
    project.commit({"other.py": "x = 1"})
    culprit = break_mul(project, "Use \x1b[31m[red]$(sums)")
    project.edit("calc.py", "a - b", "-b + a")
    project.commit()
    project.switch("main")
    project.commit({"more.py": "x = 1"})
    project.git("merge", "-q", "--no-ff", "-m", "merge", "side")
    project.git("mv", "tests/test_calc.py", "tests/test_moved.py")
    project.commit()
    project.baseline()
    project.write({"README.md": "words"})
    (hint,) = (line for line in project.tbase("delta").stdout.splitlines() if "blame" in line)
    before = project.bytes_on_disk()

    run = project.run(*shlex.split(hint.partition(": ")[2]))

    assert run.status == 0, run.output
    assert f"  {culprit[:7]} Use \\x1b[31m[red]$(sums)\n  Test <test@example.com>" in run.stdout
    assert set(run.executed) == {"test_mul"} and run.executed == run.executed_in_scratch
    assert project.bytes_on_disk() == before


def test_commits_that_cannot_reach_the_test_are_skipped(project):
    for number in range(12):
        if number == 4:
            culprit = break_mul(project)
        project.edit("calc.py", "return a - b", "return a - b + 0")
        project.commit({f"module_{number}.py": "x = 1", "README.md": str(number)})

    run = blame(project, "./test_calc.py::test_mul", cwd="tests")

    found = [run.json[key] for key in ("outcome", "commit", "author", "subject", "before")]
    assert found == ["found", culprit, "Test", "break", "passes"]
    assert run.json["runs"] == len(run.executed) == 5


def test_commits_that_do_not_load_are_candidates(project):
    project.edit("calc.py", "a * b", "a *")
    unloadable = project.commit()
    project.edit("calc.py", "a *", "a + b")
    failing = project.commit()

    run, loading = blame(project, TEST), blame(project, TEST, "--rev", "HEAD~")

    assert (run.status, run.json["error"]["code"], run.json["commit"]) == (3, "untestable", None)
    assert [candidate["commit"] for candidate in run.json["candidates"]] == [failing, unloadable]
    assert (loading.json["id"], loading.json["commit"]) == ("tests/test_calc.py", unloadable)


def test_a_test_that_passes_and_bad_input(project):
    unrecorded = blame(project, "test_mul")
    project.baseline()
    runs = [unrecorded, *(blame(project, text) for text in ("nothing", "test_", f"{TEST}t"))]
    passing = project.tbase("blame", "test_mul")

    assert [run.status for run in runs] == [2, 2, 2, 2]
    assert [run.json["error"]["code"] for run in runs] == ["no-record", "no-test", "several-tests", "no-test"]
    assert (passing.status, f"{TEST} passes at" in passing.stdout) == (0, True)


def test_a_cause_outside_the_repository_is_blamed_on_no_commit(project):
    up = project.top / "up"
    up.touch()
    test = f"import os, pytest\ndef test_up(): assert os.path.exists({str(up)!r})"
    project.commit({"tests/test_up.py": test, "requirements.txt": "pytest>=7"})
    project.commit({"requirements.txt": "pytest>=8"})
    up.unlink()
    unrecorded = blame(project, "tests/test_up.py::test_up")
    up.touch()
    project.baseline("HEAD~")
    up.unlink()

    recorded = blame(project, "test_up")

    assert [(run.status, run.json["commit"]) for run in (unrecorded, recorded)] == [(3, None)] * 2
    assert [run.json["error"]["code"] for run in (unrecorded, recorded)] == ["packages", "outside"]
    assert "pytest in requirements.txt" in unrecorded.json["warnings"][0]


def test_a_failure_that_needs_another_test(project):
    tests = "import calc\ndef test_a(): calc.add(1, 1)\ndef test_b(): assert not hasattr(calc, 'used')"
    project.commit({"tests/test_pair.py": tests})
    project.edit("calc.py", "return a + b", "globals()['used'] = 1")
    culprit = project.commit()

    assert blame(project, "tests/test_pair.py::test_b").json["commit"] == culprit


def test_a_shallow_clone_names_no_commit(project):
    break_mul(project)
    project.commit()
    project.git("clone", "-q", "--depth", "1", project.root.as_uri(), project.top / "shallow")

    run = blame(project.at(project.top / "shallow"), TEST)

    assert (run.status, run.json["error"]["code"], run.json["commit"]) == (3, "shallow", None)
