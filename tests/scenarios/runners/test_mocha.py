"""The ways in which Mocha hides tests and failures."""

import json

import pytest

from git_tbase.core.model import Shard
from support.one_run import run_once
from support.stacks import Mocha, link_package

OLD = "test/calc.test.js::TestMul"
THROWS = '() => { throw new Error("no"); }'
HOOKS = f"""
    const pass = () => {{}};
    describe("up", () => {{ before({THROWS}); it("a", pass); describe("in", () => {{ it("b", pass); }}); }});
    describe("each", () => {{ afterEach({THROWS}); it("a", () => {{}}); it("b", () => {{}}); }});
    describe("down", () => {{ after({THROWS}); it("a", () => {{}}); it.skip("b"); }});
    describe("bails", function () {{ this.bail(true); it("a", {THROWS}); it("b", {THROWS}); }});
    describe("again", function () {{
        let tries = 0;
        this.retries(1);
        it("a", () => {{ if (!tries++) throw new Error("first"); }});
    }});
"""


@pytest.fixture
def mocha(empty):
    return Mocha(empty)


def test_new_failure_is_told_from_an_old_one_and_reruns_alone(mocha, empty):
    awkward = "a.b (c+) [d] ^e|f* it's/x"
    empty.write(mocha.table(awkward, f"{awkward}y") | {".mocharc.yml": "bail: true\nwatch: true\n"})
    mocha.init(broken=["TestMul"])
    mocha.breaks("TestMul", awkward)
    before = empty.bytes_on_disk()

    run = empty.delta()

    assert (run.status, run.verdicts) == (1, {"new": [awkward], "unchanged": ["TestMul"]})
    assert (run.executed.count(awkward), run.executed.count(f"{awkward}y")) == (3, 1)
    assert empty.bytes_on_disk() == before
    again = empty.run("sh", "-c", run.json["new_failures"][0]["reproduce"] + " --no-watch")
    assert (again.status, again.executed) == (1, [awkward])


@pytest.mark.parametrize(("version", "parallel"), [("12", False), ("12", True), ("10", False)])
def test_failed_hooks_and_files_that_do_not_load_hide_nothing(mocha, empty, version, parallel):
    mocha.install = lambda folder: link_package(folder, "mocha", (f"mocha@{version}",))
    mocha.init(broken=["TestMul"])
    empty.write(
        {
            ".mocharc.json": json.dumps({"require": "./down.js", "parallel": parallel, "jobs": 2}),
            "down.js": f"exports.mochaGlobalTeardown = {THROWS};",
            "test/a.js": 'describe("half", () => { it("a", () => {}); require("./absent"); });',
            "test/hooks.js": HOOKS,
        }
    )

    run = run_once(mocha)

    assert {id: result.failure.in_setup for id, result in run.failures.items()} == {
        "(run)::global teardown": False,
        "test/a.js": False,
        OLD: False,
        "test/hooks.js::up::a": True,
        "test/hooks.js::up::in::b": True,
        "test/hooks.js::each::b": True,
        'test/hooks.js::(file) "after each" hook in each': False,
        'test/hooks.js::(file) "after all" hook in down': False,
        "test/hooks.js::bails::a": False,
        "test/hooks.js::bails::b": False,
    }
    assert len(run.results) - len(run.failures) == 6


def test_rerun_has_the_hooks_of_other_files_and_the_projects_own_filter(mocha, empty):
    mocha.init(TestAdd="assert.ok(globalThis.ready);")
    empty.write(
        {
            ".mocharc.json": json.dumps({"grep": "TestSub", "invert": True}),
            "test/setup.js": "before(() => { globalThis.ready = true; });",
        }
    )
    add = "test/calc.test.js::TestAdd"

    alone = run_once(mocha, only=frozenset([add]))
    shards = [run_once(mocha, shard=Shard(number, 2)).results for number in (1, 2)]

    assert [(result.id, result.outcome) for result in alone.results] == [(add, "passed")]
    assert [result.id for results in shards for result in results] == [add, OLD]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('it("exits", () => process.exit(0));', "exited with status 0 before it finished its report"),
        (f'it("throws late", () => {{ setImmediate({THROWS}); }});', "mocha stopped before it ran TestAdd"),
    ],
)
def test_run_that_ends_early_is_no_measurement(mocha, empty, source, cause):
    mocha.init()
    empty.write({"test/a.js": source})

    assert cause in run_once(mocha, may_abort=True).abort.cause


def test_error_after_the_run_is_not_hidden_by_an_old_failure(mocha, empty):
    mocha.init(broken=["TestMul"], TestAdd=f'process.once("beforeExit", {THROWS});')

    assert sorted(run_once(mocha).failures) == ["(run)::exit status 7", OLD]


@pytest.mark.parametrize("tool", ["nyc", "c8"])
def test_coverage_tool_writes_nothing_and_its_threshold_is_named(mocha, empty, tool):
    mocha.script = f"{tool} --check-coverage --lines 100 mocha"
    mocha.init(broken=["TestMul"])
    link_package(empty.root, tool, ("nyc@17", "c8@10"))
    before = empty.bytes_on_disk()

    run = run_once(mocha)

    assert (list(run.failures), empty.bytes_on_disk()) == ([OLD], before)
    assert run.warnings == ["coverage is switched off, so its threshold is not checked; check that in CI"]
