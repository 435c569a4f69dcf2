"""When a result may be believed: each test is a way in which "it fails on both sides" could be no proof."""

import pytest

from support.project import SAMPLE

BREAK_MUL = ("calc.py", "a * b", "a * b + 1")
HARMLESS = ("calc.py", "a * b", "b * a")


def push_apart_from_the_worktree(project, *args):
    """Judges the commit in a scratch checkout, as a push from a dirty worktree does."""
    project.commit()
    project.write({"notes.md": "uncommitted"})
    run = project.delta("--rev", "HEAD", *args)
    project.write({"notes.md": None})
    return run


def test_failure_that_only_scratch_checkouts_have_excuses_nothing(project):
    # No trace and no message shows what this test lacks there.
    test = f"""
        import os, calc
        def test_here():
            assert os.getcwd() == {str(project.root)!r}
            assert calc.mul(2, 3) == 6
    """
    project.start_feature({"tests/test_here.py": test, "tests/test_calc.py": "def test_other(): pass"})
    project.edit(*BREAK_MUL)

    run = push_apart_from_the_worktree(project)

    assert (run.status, run.json["error"]["code"], run.verdicts) == (3, "scratch", {})
    assert "test_here has another result in a scratch checkout" in run.json["error"]["message"]


def test_old_failures_pay_for_their_control_once(project):
    old = "import pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_old(n): assert n < 0"
    project.start_feature({"tests/test_old.py": old})

    project.edit(*HARMLESS)
    first = push_apart_from_the_worktree(project)
    project.edit("calc.py", "a + b", "b + a")
    second = push_apart_from_the_worktree(project)

    names = ["test_old[0]", "test_old[1]", "test_old[2]"]
    assert (first.status, first.verdicts) == (second.status, second.verdicts) == (0, {"unchanged": names})
    assert sorted(first.executed) == sorted([*first.executed_in_scratch, *names])
    assert second.executed == second.executed_in_scratch == ["test_add"]


def test_old_failure_that_the_worktree_cannot_confirm_is_said_to_be_so(project):
    project.start_feature({"tests/test_old.py": "def test_old(): assert 0"})
    project.edit(*HARMLESS)
    project.commit()
    project.write({"tests/test_old.py": None})

    run = project.delta("--rev", "HEAD")

    assert (run.status, run.verdicts) == (0, {"unchanged": ["test_old"]})
    assert any("test_old failed only in scratch checkouts" in line for line in run.json["warnings"])


def test_verdict_names_old_failures_and_every_file_that_ran_on_neither_side(project):
    no_server = (
        "import pytest\n@pytest.fixture\ndef server(): raise OSError('refused')\ndef test_it(server): pass"
    )
    files = {
        "tests/test_old.py": "def test_old(): assert 0",
        "tests/test_plugin.py": "import undeclared_plugin",
        "tests/test_server.py": no_server,
    }
    project.start_feature(files)
    project.edit(*HARMLESS)

    text, run = project.tbase("delta"), project.delta()

    assert (run.status, run.json["unmeasured"]) == (0, ["tests/test_plugin.py", "tests/test_server.py"])
    assert text.stdout.splitlines()[2:-2] == [
        "  3 already failing on main",
        "    tests/test_old.py::test_old",
        "    tests/test_plugin.py",
        "    tests/test_server.py::test_it",
        "    to find the commit that broke one: git tbase blame tests/test_old.py::test_old",
        "",
        "  not measured: tests in 2 files ran on neither side",
        "    tests/test_plugin.py does not load: ModuleNotFoundError: No module named 'undeclared_plugin'",
        "    tests/test_server.py fails in set-up: OSError: refused",
    ]


@pytest.mark.parametrize(
    ("module", "files", "cause"),
    [
        ("shop", {"src/shop/__init__.py": ""}, "they cannot import the project's own src/shop/__init__.py"),
        (
            "yaml",
            {"requirements.txt": "PyYAML"},
            "pyyaml is not installed, though requirements.txt declares it",
        ),
    ],
)
def test_file_that_lacks_own_code_or_a_declared_package_is_a_setup_error(project, module, files, cause):
    project.commit({"tests/test_more.py": f"import {module}", **files})
    project.edit(*HARMLESS)

    run = project.delta()

    assert (run.status, run.json["error"]["code"]) == (2, "missing-module")
    assert run.json["error"]["message"] == f"the tests in tests/test_more.py run on neither side: {cause}"


def test_failure_that_the_tracer_causes_is_neither_stored_nor_excused(project):
    test = """
        import sys, calc
        def test_plain():
            assert not any(name.startswith("tbase_probe.tracing") for name in sys.modules)
            assert calc.sub(1, 1) == 0
    """
    project.commit({"tests/test_plain.py": test})

    recorded = project.baseline()
    project.edit("calc.py", "a - b", "a - b + (a == b)")

    assert recorded.json["failures"] == []
    assert project.delta().verdicts == {"new": ["test_plain"]}


def test_pollution_blocks_again_and_again_until_it_is_mended(project):
    files = {
        "state.py": "SEEN = []\ndef first(): return 1\ndef second(): return len(SEEN)",
        "tests/test_a.py": "import state\ndef test_a(): assert state.first()",
        "tests/test_b.py": "import state\ndef test_b(): assert state.second() == 0",
    }
    project.start_feature(files)
    project.edit("state.py", "return 1", "SEEN.append(1); return 1")
    project.edit("state.py", "len(SEEN)", "len(SEEN) + 0")

    first, repeated = project.delta(), project.delta()
    project.write({"README.md": "unrelated"})
    after_another_edit = project.delta()
    project.edit("state.py", "SEEN.append(1); ", "")

    assert first.verdicts == repeated.verdicts == after_another_edit.verdicts == {"new": ["test_b"]}
    assert project.delta().status == 0


def test_an_xfail_that_passed_and_now_fails_runs_nothing_more(project):
    marked = "import calc, pytest\n@pytest.mark.xfail\ndef test_marked(): assert calc.mul(2, 3) == 6\n"
    project.start_feature({"tests/test_b.py": marked + "def test_other(): pass", "tests/test_calc.py": None})
    project.edit(*BREAK_MUL)

    run = project.delta()

    assert (run.status, run.executed, run.counts["skipped"]) == (0, ["test_marked"], 1)


@pytest.mark.parametrize("prerequisite", ["tests/test_b.py", "tests/test_a.py"])
def test_skip_for_want_of_a_replayed_test_is_tried_again_with_it(project, prerequisite):
    # As a plugin for dependent tests does, this goes by what has run and not by what the tests touch.
    conftest = """
        import pytest
        def pytest_collection_finish(session):
            if "test_first" not in [item.name for item in session.items]:
                for item in session.items:
                    if item.name == "test_second":
                        item.add_marker(pytest.mark.skip)
    """
    files = {"tests/test_b.py": "import calc\n", "tests/test_calc.py": None, "tests/conftest.py": conftest}
    files[prerequisite] = "import calc\ndef test_first(): pass\n"
    files["tests/test_b.py"] += "def test_second(): assert calc.mul(2, 3) == 6"
    project.start_feature(files)
    project.edit(*BREAK_MUL)

    assert project.delta().verdicts == {"new": ["test_second"]}


def test_test_that_vanishes_with_its_source_unchanged_has_failed(project):
    tests = """
        import pytest, features
        if features.FAST:
            def test_fast(): pass
        @pytest.mark.parametrize("kind", features.KINDS)
        def test_kind(kind): pass
    """
    project.start_feature({"features.py": "FAST = True\nKINDS = ['a', 'b']", "tests/test_features.py": tests})
    project.write({"features.py": "FAST = False\nKINDS = ['a']"})
    project.edit("tests/test_calc.py", "def test_sub", "def sub")

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_fast"], "removed": ["test_kind[b]", "test_sub"]})


SLOW = {
    "tests/test_slow.py": """
        import os, time, calc
        def test_slow():
            time.sleep(1.1)
            assert calc.mul(2, 3) == int(os.environ.get("PRODUCT", 6))
    """
}


def test_gate_runs_untraced_where_tracing_would_be_noticed_and_older_traces_go_on_selecting(empty):
    project = empty.init(SAMPLE | SLOW)
    project.start_feature({})
    project.edit(*HARMLESS)
    project.commit()

    first, repeated = project.delta(), project.delta()
    other_variable = project.delta(env={"PRODUCT": "6"})
    project.edit("calc.py", "a + b", "b + a")
    before_tracing = project.tbase("why", "--json").json["counts"]
    traced = project.baseline("HEAD")

    assert (first.executed, repeated.executed) == (["test_mul", "test_slow"], [])
    assert "test_slow" in other_variable.executed
    assert before_tracing == {"run": 3, "replayed": 1}
    assert traced.executed == ["test_mul", "test_slow"]
    assert project.delta().executed == ["test_add"]


def test_skip_that_only_a_scratch_checkout_has_is_named(project):
    tests = """
        import os, pytest
        @pytest.mark.skipif(not os.path.exists("big.db"), reason="no data")
        def test_data(): pass
    """
    skipped = "import pytest\n@pytest.mark.skip\ndef test_never(): pass"
    files = {"tests/test_data.py": tests, "tests/test_never.py": skipped, ".gitignore": "*.db", "big.db": ""}
    project.start_feature(files)
    project.edit(*HARMLESS)

    first, second = push_apart_from_the_worktree(project), project.delta("--rev", "HEAD")

    assert (first.status, first.json["unmeasured"]) == (0, ["tests/test_data.py"])
    assert (second.json["unmeasured"], second.executed) == (
        ["tests/test_data.py"],
        second.executed_in_scratch,
    )


def test_with_no_record_a_test_that_needs_its_neighbour_is_not_taken_for_old(project):
    tests = """
        import calc
        READY = []
        def test_a(): READY.append(1)
        def test_b(): assert calc.mul(2, len(READY) + 2) == 6
    """
    project.commit({"tests/test_pair.py": tests, "tests/test_calc.py": None})
    project.edit(*BREAK_MUL)

    assert project.delta().verdicts == {"new": ["test_b"]}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_path_into_the_worktree_in_an_env_file_leads_into_the_scratch_checkout(project, is_recorded):
    test = """
        from pathlib import Path
        def test_rate():
            data, local = (line.partition("=")[2] for line in Path(".env").read_text().split())
            assert Path(data, "rate").read_text() == Path(local).read_text()
    """
    project.commit({".gitignore": ".env\nlocal/", "data/rate": "20", "tests/test_rate.py": test})
    project.write({".env": f"DATA={project.root}/data\nRATE={project.root}/local/rate", "local/rate": "20"})
    if is_recorded:
        assert project.baseline().json["failures"] == []
    project.switch("feature", new=True)
    project.write({"data/rate": "2"})

    assert project.delta().verdicts == {"new": ["test_rate"]}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_case_that_moves_into_the_id_of_a_removed_old_failure_is_new(project, is_recorded):
    test = """
        import calc, pytest
        @pytest.mark.parametrize("row", [(1, 1, 3), (2, 2, 4)])
        def test_row(row): assert calc.add(*row[:2]) == row[2]
    """
    project.commit({"tests/test_rows.py": test})
    if is_recorded:
        project.baseline()
    project.switch("feature", new=True)
    project.edit("tests/test_rows.py", "(1, 1, 3), ", "")
    project.edit("calc.py", "a + b", "a + b + (a == b == 2)")

    assert project.delta().verdicts["new"] == ["test_row[row0]"]


def test_removing_a_test_file_that_set_up_the_import_path_runs_the_others(project):
    first = "import sys\nsys.path.insert(0, 'tools')\ndef test_a(): pass"
    second = "import helper\ndef test_b(): pass"
    project.start_feature({"tools/helper.py": "", "tests/test_a.py": first, "tests/test_b.py": second})
    project.write({"tests/test_a.py": None})

    assert [failure["id"] for failure in project.delta().json["new_failures"]] == ["tests/test_b.py"]
