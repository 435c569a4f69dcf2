"""The ways in which Jest, Vitest and node:test can look green, or write in the project."""

import json

import pytest

from support import tools
from support.one_run import run_once
from support.stacks import Jest, Node, Vitest, link_package

every_runner = pytest.mark.parametrize("kind", [Jest, Vitest, Node], ids=lambda kind: kind.name)
npm_runners = pytest.mark.parametrize("kind", [Jest, Vitest], ids=lambda kind: kind.name)


def add(stack, code):
    stack.project.write({stack.path("more"): stack.source("more", {}, code)})


def script(project, command):
    package = json.loads((project.root / "package.json").read_text())
    project.write({"package.json": json.dumps(package | {"scripts": {"test": command}})})


@every_runner
def test_failed_hooks_are_failures_even_beside_an_old_one(empty, kind):
    stack = kind(empty).init(broken=["TestMul"])
    add(
        stack,
        """describe("a", () => { beforeAll(() => { throw new Error("up"); }); test("hidden", () => {}); });
        describe("b", () => { afterAll(() => { throw new Error("down"); }); test("passes", () => {}); });""",
    )

    assert stack.failures() == ["TestMul", "hidden", "test/more.test.js"]


@every_runner
def test_tests_of_one_name_are_numbered_and_keep_their_numbers_in_a_rerun(empty, kind):
    stack = kind(empty)
    add(
        stack,
        'for (const n of ["1", "2", "3"]) describe("a::b", () => { test("c", () => assert(works(n))); });',
    )
    stack.init(broken=["3"])

    assert stack.failures() == ["c #3"]


@pytest.mark.parametrize("kind", [Vitest, Node], ids=lambda kind: kind.name)
def test_error_after_a_test_has_passed_is_not_hidden_by_an_old_failure(empty, kind):
    stack = kind(empty).init(broken=["TestMul"])
    add(
        stack,
        """test("leaks", () => { setTimeout(() => Promise.reject(new Error("late")), 1); });
        test("waits", () => new Promise((resolve) => setTimeout(resolve, 200)));""",
    )

    late = "(file) unhandled error" if kind is Vitest else "test/more.test.js"
    assert stack.failures() == sorted([late, "TestMul"])


def test_old_error_after_the_last_test_of_a_file_does_not_block(empty):
    stack = Node(empty)
    add(stack, 'test("leaks", () => { setTimeout(() => { throw new Error("late"); }, 200); });')
    stack.init()
    stack.breaks("nothing")

    run = empty.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": ["test/more.test.js"]})


@every_runner
def test_killed_worker_is_not_hidden_by_an_old_failure(empty, kind):
    stack = kind(empty).init(broken=["TestMul"])
    add(stack, f'test("dies", () => {{ {stack.killed} }});')

    run = empty.delta("--jobs", "2")

    assert run.status == 3
    assert "test/more.test.js" in run.json["error"]["message"]


@npm_runners
def test_script_may_set_variables_but_not_watch_bail_or_write(empty, kind):
    stack = kind(empty).init(broken=["TestAdd"])
    script(empty, f"eslint . && SEEN=yes {stack.name} --watch --bail 1 --coverage -u")
    stack.rewrite(TestSub='assert.equal(process.env.SEEN, "yes");', TestMul="expect(1).toMatchSnapshot();")
    before = empty.bytes_on_disk()

    assert stack.failures() == ["TestAdd", "TestMul"]
    assert empty.bytes_on_disk() == before


@npm_runners
def test_runner_that_is_not_installed_is_never_downloaded(empty, kind):
    empty.init(kind(empty).files())

    run = empty.delta()

    assert run.status == 2
    assert "npm install" in run.json["error"]["cure"]


def test_vitest_configuration_that_needs_bundling_leaves_nothing_behind(empty):
    Vitest(empty).init()
    empty.write({"vitest.config.mjs": "export default { root: __dirname, test: { globals: true } };"})
    before = empty.bytes_on_disk()

    run = empty.delta()

    assert (run.status, run.counts["passed"]) == (0, 3)
    assert empty.bytes_on_disk() == before


def test_base_does_not_reach_the_worktree_through_a_workspace_link(empty):
    stack = Jest(empty)
    link_package(empty.root, "jest")
    (empty.root / "node_modules/lib").symlink_to(empty.root / "packages/lib")
    app = {f"packages/app/{path}": text for path, text in stack.files().items()}
    app["packages/app/lib.js"] = 'module.exports = require("lib/lib.js");'
    settings = {".tbase.toml": 'root = "packages/app"\nretries = 1', ".gitignore": "node_modules"}
    empty.init(app | settings | {"packages/lib/lib.js": stack.library([])["lib.js"]})
    empty.write({"packages/lib/lib.js": stack.library(["TestAdd"])["lib.js"]})

    (failure,) = empty.delta().json["new_failures"]

    assert failure["id"] == "packages/app/test/calc.test.js::TestAdd"
    assert empty.run("sh", "-c", failure["reproduce"]).executed == ["TestAdd"]


def test_trace_names_the_build_that_an_import_did_not_find(empty):
    stack = Node(empty)
    (empty.root / "node_modules").mkdir()
    (empty.root / "node_modules/lib").symlink_to(empty.root / "packages/lib")
    empty.init(
        {
            "packages/lib/package.json": '{"name": "lib", "exports": {".": "./dist/index.js"}}',
            "a.test.mjs": 'import "lib";',
            "b.test.js": 'require("./out/b");',
        }
    )

    found = [{word for word in one.trace.table if "exists:" in word} for one in run_once(stack).results]

    assert found == [{"exists:packages/lib/dist/index.js"}, {"exists:out/b", "exists:out/b.js"}]


def test_node_script_keeps_its_options_and_paths(empty):
    stack = Node(empty).init()
    add(stack, 'test("left out", () => assert.fail());')
    empty.write({"set-up.js": "globalThis.ready = true;"})
    script(empty, "node --test --require ./set-up.js --test-reporter spec test/c*.test.js")
    stack.rewrite(TestAdd="assert(ready);", TestSub="assert(!ready);")

    run = empty.delta()

    assert run.verdicts == {"new": ["TestSub"]}
    assert run.executed[3:] == ["TestSub", "TestSub"]


def test_node_subtest_and_test_from_a_helper_belong_to_the_file_that_ran(empty):
    stack = Node(empty)
    helper = 'exports.declare = (check) => require("node:test").test("outer", (t) => t.test("inner", check));'
    empty.write({"helper.js": helper})
    add(stack, 'require("../helper.js").declare(() => assert(works("inner")));')
    stack.init(broken=["inner"])
    stack.breaks("inner", "nothing")

    run = empty.delta()

    assert run.status == 0
    assert [old["id"] for old in run.json["unchanged_failures"]] == ["test/more.test.js::outer > inner"]


def test_node_file_that_throws_after_declaring_tests_does_not_load(empty):
    stack = Node(empty).init()
    add(stack, 'test("first", () => {}); require("./absent.js");')

    assert empty.delta().verdicts == {"new": ["test/more.test.js"]}


def test_names_too_long_for_a_command_line_run_as_whole_files(empty):
    stack = Node(empty)
    add(stack, 'for (let n = 0; n < 400; n++) test(`${n} ${"x".repeat(500)}`, () => assert(n % 2));')
    stack.init()
    stack.breaks("nothing")

    run = empty.delta()

    assert (run.status, len(run.json["unchanged_failures"])) == (0, 200)


def test_newly_installed_packages_run_the_suite_again(empty):
    Node(empty).init()
    empty.baseline()
    assert empty.delta().executed == []

    empty.write({"node_modules/left-pad/index.js": ""})

    assert len(empty.delta().executed) == 3


def test_each_call_of_the_runner_in_the_test_script_is_checked(empty):
    stack = Node(empty)
    add(stack, 'test("later", () => assert(works("later")));')
    stack.init()
    first = next(path for path in stack.files() if path.endswith(".test.js"))
    script(empty, f"node --test {first} && node --test {stack.path('more')}")
    stack.breaks("later")

    run = empty.delta()

    assert run.verdicts == {"new": ["later"]}
    assert "is not run" not in run.output


def test_a_failing_file_that_the_script_now_takes_in_is_new(empty):
    tools.need("node")
    test = 'require("node:test")("{0}", () => {{ {1} }})'
    script = '{"scripts": {"test": "node --test unit/*.js"}}'
    files = {"unit/a.js": test.format("a", ""), "later/b.js": test.format("b", "throw 1")}
    empty.init(files | {"package.json": script, ".tbase.toml": "retries = 0"})
    empty.switch("feature", new=True)
    empty.edit("package.json", "unit/*.js", "unit/*.js later/*.js")

    assert empty.delta().verdicts == {"new": ["b"]}


@npm_runners
def test_paths_in_the_script_neither_widen_a_narrowed_run_nor_are_widened(empty, kind):
    stack = kind(empty)
    add(stack, 'test("more", () => {});')
    empty.write({"e2e/live.test.js": 'test("live", () => {});'})
    stack.init()
    script(empty, f"{stack.name} test/")

    run = run_once(stack, files=frozenset([stack.path("more"), "e2e/live.test.js"]), trace=False)

    assert [result.id for result in run.results] == ["test/more.test.js::more"]


def test_error_with_an_empty_stack_keeps_its_message(empty):
    stack = Jest(empty).init()
    # As ts-jest throws it, where a test requires a module with a type error.
    error = '{ name: "TSError", stack: "", diagnosticText: "error TS2322: no string" }'
    add(stack, f'test("requires", () => {{ throw Object.assign(new Error(), {error}); }});')

    (failure,) = empty.delta().json["new_failures"]

    assert failure["message"] == "TSError: error TS2322: no string"


@pytest.mark.parametrize(("settings", "status"), [("", 2), ('runner = "jest"', 3)])
def test_invalid_package_json_is_named(empty, settings, status):
    Jest(empty).init()
    empty.write({"package.json": '{"scripts": {"test": "jest"}', ".tbase.toml": settings})

    run = empty.delta()

    assert run.status == status
    assert "package.json is not valid JSON: Expecting" in run.json["error"]["message"]
