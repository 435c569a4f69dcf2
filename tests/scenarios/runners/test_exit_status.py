"""Each cause of a runner's exit status is a result of its own, which no old failure hides."""

import json
import shutil
from pathlib import Path

import pytest

from git_tbase.core.model import WHOLE_RUN
from support.one_run import run_once
from support.php import use_phpunit_11
from support.stacks import Go, Jest, NewestNode, NewestVitest, Node, Phpunit, Vitest

OLD = "test/calc.test.js::TestMul"
HOOK = 'describe("NAME", () => { afterAll(() => { throw new Error("NAME"); }); test("passes", () => {}); });'


def test_jest_teardowns_and_obsolete_snapshots(empty):
    jest = Jest(empty).init(broken=["TestMul"])
    settings = {
        "transform": {},
        "globalTeardown": "./down.js",
        "collectCoverage": True,
        "coverageThreshold": {"global": {"lines": 100}},
    }
    snapshot = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`gone 1`] = `1`;\n"
    empty.write(
        {
            "package.json": json.dumps({"jest": settings}),
            "down.js": 'module.exports = () => { throw new Error("down"); };',
            "test/more.test.js": HOOK.replace("NAME", "a") + "\n" + HOOK.replace("NAME", "b"),
            "test/__snapshots__/more.test.js.snap": snapshot,
            "test/__snapshots__/deleted.test.js.snap": snapshot,
        }
    )

    run = run_once(jest)

    assert sorted(run.failures) == [
        "(run)::global teardown",
        "(run)::obsolete snapshot test/__snapshots__/deleted.test.js.snap",
        OLD,
        "test/more.test.js",
        "test/more.test.js::(file) another failure",
        "test/more.test.js::(file) obsolete snapshot gone 1",
    ]
    assert run.warnings == []
    again = empty.run("sh", "-c", run.runner.reproduce(run.failures["(run)::global teardown"]))
    assert "Got error running globalTeardown" in again.output


@pytest.mark.parametrize(
    ("kind", "teardown"), [(Vitest, []), (NewestVitest, ["(run)::global teardown"])], ids=["4", "5"]
)
def test_vitest_teardown_fails_the_run_where_vitest_says_so_and_nothing_is_left(empty, kind, teardown):
    vitest = kind(empty).init(broken=["TestMul"])
    snapshot = "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n\nexports[`gone 1`] = `1`;\n"
    plugin = '{ async load(id) { if (id.endsWith(".text")) return (await import("node:os")) && ""; } }'
    empty.write(
        {
            "vitest.config.mjs": f"""export default {{
                plugins: [{plugin}], test: {{ globals: true, globalSetup: "./setup.mjs" }} }};""",
            "setup.mjs": 'export const teardown = () => { throw new Error("down"); };',
            "test/a.text": "",
            "test/more.test.js": 'import "./a.text"; test("loads", () => {});',
            "test/__snapshots__/more.test.js.snap": snapshot,
        }
    )
    before = empty.bytes_on_disk()

    run = run_once(vitest)

    assert sorted(run.failures) == [*teardown, OLD, "test/more.test.js::(file) obsolete snapshot gone 1"]
    assert empty.bytes_on_disk() == before


def test_status_that_the_failed_tests_do_not_explain_is_a_failure_of_the_run(empty):
    node = Node(empty).init(broken=["TestMul"])
    empty.write(
        {
            "package.json": json.dumps({"scripts": {"test": "sh checked.sh node --test"}}),
            "checked.sh": '"$@" && exit 4',
        }
    )

    assert sorted(run_once(node).failures) == ["(run)::exit status 4", OLD]
    assert run_once(node, files=frozenset([WHOLE_RUN])).results == ()


def test_second_teardown_of_a_file_is_new_beside_the_first(empty):
    node = NewestNode(empty)
    first = node.source("more", {}, HOOK.replace("NAME", "a"))
    empty.write({"test/more.test.js": first})
    node.init()
    empty.write({"test/more.test.js": first + "\n" + HOOK.replace("NAME", "b")})

    assert empty.delta().verdicts == {"new": ["(file) another failure"], "unchanged": ["test/more.test.js"]}


@pytest.mark.parametrize("kind", [Node, NewestNode], ids=["system", "newest"])
def test_node_finds_a_file_whose_path_looks_like_a_glob(empty, kind):
    node = kind(empty).init()
    path = "test/[id]/+(a){b,c}*.test.js"
    empty.write({path: 'require("node:test")("fails", () => { throw new Error(); });'})

    assert list(run_once(node, files=frozenset([path])).failures) == [f"{path}::fails"]


def test_go_leak_check_is_not_hidden_by_an_old_failure_in_its_package(empty):
    go = Go(empty)
    main = """package calc
        import (lib "example.com/shop"; "os"; "testing")
        func TestMain(m *testing.M) {
            status := m.Run()
            if status == 0 && !lib.Works("leak") { println("a goroutine leaked"); status = 1 }
            os.Exit(status)
        }"""
    empty.write({"calc/main_test.go": main})
    go.init(broken=["TestMul"])
    go.breaks("TestMul", "leak")

    run = empty.delta()

    assert run.verdicts == {"new": ["calc"], "unchanged": ["TestMul"]}
    assert run.json["new_failures"][0]["message"] == "a goroutine leaked"


def test_phpunit_warnings_and_skips_fail_if_the_configuration_says_so(empty):
    php = Phpunit(empty).init(
        broken=["TestMul"],
        TestAdd="$this->addWarning('careful');",
        TestSub="$this->markTestSkipped('later');",
    )
    assert list(run_once(php).failures) == ["tests/CalcTest.php::TestMul"]
    empty.edit("phpunit.xml", "<phpunit", '<phpunit failOnWarning="true" failOnSkipped="true"')

    messages = {id: result.failure.message for id, result in run_once(php).failures.items()}

    assert messages == {
        "tests/CalcTest.php::TestAdd": "warning: careful",
        "tests/CalcTest.php::TestSub": "skipped test: later",
        "tests/CalcTest.php::TestMul": "Failed asserting that false is true.",
    }


def test_phpunit_11_failures_that_are_not_in_its_teamcity_log(empty):
    shutil.copytree(Path(__file__).with_name("phpunit11"), empty.root, dirs_exist_ok=True)
    use_phpunit_11(empty)
    empty.init()
    no_tests = r'PHPUnit test runner warning: No tests found in class "Shop\EmptyTest".'
    undefined = 'Undefined array key "key"'

    run = run_once(Phpunit(empty))

    assert {id: result.failure.message.splitlines()[-1] for id, result in run.failures.items()} == {
        "tests/IssueTest.php::testOld": "Failed asserting that 2 is identical to 1.",
        "tests/ProviderTest.php::testRows": "no rows",
        "tests/SetUpClassTest.php": "RuntimeException: up",
        "tests/SetUpTest.php::testFirst": "RuntimeException: no testFirst",
        "tests/SetUpTest.php::testSecond": "RuntimeException: no testSecond",
        'tests/SetUpTest.php::testRows with data set "a (b)"': "RuntimeException: no testRows",
        "tests/TearDownTest.php": "tearDownAfterClass failed: down",
        f"(run)::PHP warning in tests/IssueTest.php: {undefined}": f"PHP warning: {undefined}",
        "(run)::deprecation in tests/IssueTest.php: use another": "deprecation: use another",
        f"(run)::{no_tests}": no_tests,
    }
    assert [result.id for result in run.results if result.outcome == "skipped"] == [
        "tests/IssueTest.php::testIncomplete",
        "tests/SetUpTest.php::testSkips",
    ]
    assert all(result.trace for result in run.results if result.file != WHOLE_RUN)


def test_a_removed_data_set_does_not_excuse_the_one_that_takes_its_number(empty):
    php = Phpunit(empty)
    table = php.cases.replace("yield $name => ", "yield ")
    php.install(empty.root)
    path, both = php.path("table"), php.source("table", {}, table.replace("CASES", "'old', 'sound'"))
    empty.init(php.files() | php.library(["old"]) | {path: both})
    empty.write(php.library(["sound"]) | {path: both.replace("'old', ", "")})

    assert [one["id"] for one in empty.delta().json["new_failures"]] == [
        f"{path}::testTable with data set #0"
    ]
