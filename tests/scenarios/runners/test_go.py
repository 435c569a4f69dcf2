"""The ways in which `go test` hides tests."""

import pytest

from support.one_run import run_once
from support.stacks import Go, NewestGo

PANICS = "var none map[int]int; none[1] = 1"


@pytest.fixture(params=[Go, NewestGo], ids=["system", "newest"])
def go(request, empty):
    return request.param(empty)


@pytest.mark.parametrize(
    ("go", "panics"), [(NewestGo, PANICS), (Go, 'go func() { panic("aside") }(); select {}')], indirect=["go"]
)
def test_old_panic_hides_no_later_test(go, empty, panics):
    go.init(TestAdd=panics)
    go.breaks("TestMul")

    run = empty.delta()

    assert run.verdicts == {"new": ["TestMul"], "unchanged": ["TestAdd"]}
    assert run.json["unchanged_failures"][0]["message"].startswith("panic: ")


def test_subtests_after_a_panic_run(go, empty):
    go.init(
        TestAdd=f't.Run("a", func(*testing.T) {{ {PANICS} }}); t.Run("ab", func(*testing.T) {{ note("b") }})'
    )

    assert {result.id: result.outcome for result in run_once(go).results if "/" in result.id} == {
        "calc::TestAdd/a": "failed",
        "calc::TestAdd/ab": "passed",
    }


@pytest.mark.parametrize(("go", "fails"), [(NewestGo, "t.Error(1)"), (Go, "t.Fail()")], indirect=["go"])
def test_parents_own_failure_is_not_excused_by_its_failing_subtest(go, empty, fails):
    check = f'if !lib.Works("TestAdd") {{ {fails} }}'
    go.init(TestAdd=f't.Log("fine")\nt.Run("a", func(t *testing.T) {{ t.Fail() }})\n{check}')
    go.breaks("TestAdd")

    assert empty.delta().verdicts == {"new": ["TestAdd"], "unchanged": ["TestAdd/a"]}


@pytest.mark.parametrize(
    "source",
    [
        {"other/a.go": 'package other\nimport _ "example.com/shop/absent"'},
        {"other/a.go": "package other\nvar wrong int = missing"},
        {"other/a_test.go": 'package other\nfunc init() { panic("at the start") }'},
    ],
    ids=["import", "no tests", "init"],
)
def test_package_that_cannot_start_is_not_hidden_by_an_old_failure(go, empty, source):
    go.init(broken=["TestMul"])
    empty.write(source)

    assert go.failures() == ["TestMul", "other"]


def test_old_complaint_of_vet_hides_no_test(go, empty):
    go.init(TestSub='t.Logf("%d", "text")')
    go.breaks("TestMul")

    assert empty.delta().verdicts == {"new": ["TestMul"], "unchanged": ["calc"]}


@pytest.mark.parametrize("go", [NewestGo], indirect=True)
def test_workspace_runs_each_module_with_the_suites_arguments(go, empty):
    go.install(empty.root)
    files = {f"shop/{path}": text for path, text in go.files().items()}
    files["shop/calc/calc_test.go"] = f"//go:build slow\n\n{files['shop/calc/calc_test.go']}"
    settings = 'args = ["-tags", "slow", "-failfast", "-shuffle=on"]\nretries = 1'
    empty.init(
        files | {"go.work": "go 1.19\n\nuse (\n\t./shop // the only one\n)\n", ".tbase.toml": settings}
    )
    empty.write({"shop/lib.go": go.library(["TestAdd", "TestMul"])["lib.go"]})

    found = sorted(failure["id"] for failure in empty.delta().json["new_failures"])

    assert found == ["shop/calc::TestAdd", "shop/calc::TestMul"]


def test_moved_package_keeps_its_old_failure(empty):
    Go(empty).init(broken=["TestMul"])
    (empty.root / "internal").mkdir()
    empty.git("mv", "calc", "internal/calc")

    run = empty.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": ["TestMul"]})


def test_a_table_whose_every_row_panics_is_not_started_once_for_each(empty):
    row = f't.Run("row", func(*testing.T) {{ note("row"); {PANICS} }})'
    NewestGo(empty).init(TestAdd=f"for i := 0; i < 500; i++ {{ {row} }}")

    run = empty.baseline()

    assert run.executed.count("row") <= 10 and run.counts["failed"] == 5
    assert {"TestSub", "TestMul"} <= set(run.executed)
    assert any("hides the subtests" in line for line in run.json["warnings"])


def test_every_module_of_a_workspace_runs_and_a_sample_module_takes_no_ids(empty):
    go = Go(empty)
    other = 'package other\nimport "testing"\nfunc TestOther(t *testing.T) { t.Fail() }'
    empty.write({"go.work": 'go 1.19\nuse .\n  use "./an other"', "an other/a_test.go": other})
    empty.write({"an other/go.mod": "module example.com/other\ngo 1.19"})
    empty.write({"testdata/go.mod": go.manifest["go.mod"]})

    run = run_once(go.init(broken=["TestAdd"]))

    assert set(run.failures) == {"an other::TestOther", "calc::TestAdd"}


def test_a_parents_own_check_of_a_method_called_log_is_no_log_line(empty):
    body = """t.Run("old", func(t *testing.T) { t.Fail() })
        if (journal{}).Log() { t.Error("no") }"""
    go = Go(empty)
    empty.write(
        {"calc/journal.go": "package calc\ntype journal struct{}\nfunc (journal) Log() bool { return true }"}
    )

    assert set(run_once(go.init(TestAdd=body)).failures) == {"calc::TestAdd", "calc::TestAdd/old"}


def test_a_skip_is_not_replayed_if_a_service_may_have_been_down(empty):
    source = """package db
        import ("net"; "os"; "testing")
        func TestQuery(t *testing.T) {
            if _, err := net.Dial("unix", os.Getenv("SOCKET")); err != nil { t.Skip(err) }
        }"""
    empty.write({"db/db_test.go": source})
    Go(empty).init(TestAdd="t.Skip()")
    empty.baseline()

    assert empty.delta().counts["ran"] == 1


def test_a_package_that_gitignore_swallowed_is_named(empty):
    Go(empty).init()
    empty.write({".gitignore": "build/", "build/build.go": "package build"})
    empty.commit({"uses.go": 'package lib\nimport _ "example.com/shop/build"'})

    assert "looks for the ignored build/: git add -f" in empty.tbase("delta", "--rev", "HEAD").output
