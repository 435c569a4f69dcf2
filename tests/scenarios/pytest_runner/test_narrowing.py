"""Which files the runner loads, which tests it runs, and in what order."""

from support.direct import Direct, outcomes

CALC = "tests/test_calc.py"
MANY = "import pytest\n@pytest.mark.parametrize('n', range(12))\ndef test_n(n): assert n != 5, 'caf\\udce9'"
WHERE = "import os\ndef test_in_worker(): assert os.environ.get('PYTEST_XDIST_WORKER')"


def test_only_wanted_files_of_the_suite_are_imported(either):
    boom = "raise SystemExit('imported')"
    either.write({"tests/test_other.py": boom, "tests/test_ignored.py": boom, "extra/test_extra.py": boom})
    either.write({"tests/conftest.py": "collect_ignore = ['test_ignored.py']", "more/test_named.py": boom})
    either.write({"pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests more/test_named.py"})
    files = {CALC, "calc.py", "tests/test_ignored.py", "extra/test_extra.py", "tests/test_gone.py"}

    report = Direct(either).run(files=frozenset(files))

    assert (list(outcomes(report)), report.abort) == (["test_add", "test_sub", "test_mul"], None)
    assert list(report.listed) == [CALC]


def test_a_package_keeps_its_set_up_when_narrowed(either):
    either.write({"tests/__init__.py": "import calc\ndef setup_module(): calc.add = max"})

    report = Direct(either).run(files=frozenset({CALC}))

    assert outcomes(report) == {"test_add": "failed", "test_sub": "passed", "test_mul": "passed"}


def test_skipped_ids_are_listed_but_the_suites_own_filter_is_not(project):
    project.write({"tests/test_other.py": "import absent"})
    direct = Direct(project, args=("-k", "not mul"))

    report = direct.run(skip=frozenset({f"{CALC}::test_add"}), exclude=frozenset({"tests/test_other.py"}))

    assert outcomes(report) == {"test_sub": "passed"}
    assert report.listed == {CALC: [f"{CALC}::test_add", f"{CALC}::test_sub"]}
    assert direct.progress[-1] == (1, 0, 1)


def test_first_ids_and_files_run_first_and_are_listed_in_place(project):
    project.write({"tests/test_last.py": "def test_last(): pass"})

    report = Direct(project).run(first=(f"{CALC}::test_mul", "gone", "tests/test_last.py"))

    assert [name for _, name in project.witnessed()] == ["test_mul", "test_last", "test_add", "test_sub"]
    assert report.listed[CALC][-1] == f"{CALC}::test_mul"


def test_ids_that_do_not_exist_are_passed_over(project):
    report = Direct(project).run(files=frozenset({CALC}), only=frozenset({f"{CALC}::test_gone"}))

    assert (report.results, report.abort) == ([], None)


def test_another_commit_may_lack_what_the_arguments_name(project):
    worktree = project.at(project.top / "worktree")
    worktree.write({CALC: "", "tests/test_new.py": ""})
    args = ("tests/test_new.py", f"{CALC}::test_new", f"{CALC}::test_sub")

    report = Direct(project).run(worktree=worktree.root, files=frozenset({CALC}), args=args)

    assert (outcomes(report), report.abort) == ({"test_sub": "passed"}, None)


def test_workers_give_the_results_of_one_process(either):
    now = "import pytest, time\n@pytest.mark.parametrize('now', [time.time()])\ndef test_now(now): pass"
    either.write(
        {"tests/test_many.py": MANY, "tests/test_now.py": now, "tests/test_absent.py": "import absent"}
    )

    one, two = (Direct(either).run(jobs=jobs) for jobs in (1, 2))

    assert [r._replace(duration=0) for r in one.results] == [r._replace(duration=0) for r in two.results]
    assert (two.listed, two.abort) == (one.listed, None)


def test_the_projects_workers_start_only_for_big_runs(plugged):
    plugged.write({"tests/test_where.py": WHERE, "pytest.ini": "[pytest]\npythonpath = .\naddopts = -n 1"})

    big = Direct(plugged).run()
    tiny = Direct(plugged).run(jobs=2, only=frozenset({"tests/test_where.py::test_in_worker"}))

    assert (outcomes(big)["test_in_worker"], outcomes(tiny)["test_in_worker"]) == ("passed", "failed")


def test_jobs_without_xdist_is_one_process_and_a_warning(project):
    direct = Direct(project)

    report = direct.run(jobs=2)

    assert (len(report.results), report.abort) == (3, None)
    assert "pip install pytest-xdist" in direct.warnings[0]


def test_a_nested_pytest_is_neither_narrowed_nor_reported(plugged):
    source = """
        import pytest

        @pytest.mark.parametrize("way", ["runpytest_inprocess", "runpytest_subprocess"])
        def test_outer(pytester, way):
            pytester.makepyfile(test_inner="def test_bad(): assert False\\ndef test_good(): pass")
            inner = getattr(pytester, way)("-x")
            inner.assert_outcomes(failed=1)
            assert inner.ret == 1
    """
    plugged.write({"tests/test_outer.py": source})

    report = Direct(plugged, args=("-p", "pytester")).run(
        files=frozenset({"tests/test_outer.py", "x"}), jobs=2
    )

    assert (list(outcomes(report).values()), report.abort) == (["passed", "passed"], None)


def test_a_command_may_run_pytest_twice_and_go_on_after_a_failure(project):
    project.write({"more/test_more.py": "def test_more(): assert False"})

    report = Direct(
        project,
        command="PYTHONPATH=../witness pytest more && pytest -p no:cacheprovider --strict-config tests",
    ).run()

    assert outcomes(report).keys() == {"test_more", "test_add", "test_sub", "test_mul"}
    assert report.abort is None
