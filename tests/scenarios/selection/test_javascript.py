"""What a change selects under Jest, Vitest and node:test. Each project is recorded once."""

from functools import cache
from posixpath import basename

import pytest

from support import in_process
from support.one_run import run_once
from support.project import Project
from support.stacks import Jest, Node, Vitest
from support.traps.javascript import EVERYTHING, JEST, NODE, VITEST

FIELDS = {Jest: JEST, Vitest: VITEST, Node: NODE}
SURROUNDINGS = {".tbase.toml": "retries = 0\n", ".gitignore": "node_modules\n"}
TRAPS = [(kind, name) for kind, field in FIELDS.items() for name in field.budgets]
every_runner = pytest.mark.parametrize("kind", FIELDS, ids=lambda kind: kind.name)


def record(project, kind, files):
    kind(project).install(project.root)
    project.init(SURROUNDINGS | {name: text for name, text in files.items() if text is not None})
    run = project.baseline()
    assert (run.status, run.json["failures"], run.json["warnings"]) == (0, [], []), run.output
    return project


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives a runner's recorded project, with the changes of some traps."""
    projects = cache(
        lambda kind: record(Project(tmp_path_factory.mktemp(kind.name)), kind, FIELDS[kind].files())
    )

    def with_changes(kind, *names):
        project, before = projects(kind), FIELDS[kind].files()
        project.git("reset", "-q", "--hard")
        project.git("clean", "-qfd")
        project.write(
            {path: text for path, text in FIELDS[kind].files(*names).items() if text != before[path]}
        )
        return project

    return with_changes


def selected(project):
    """The test files that would run, by their first names."""
    selection = in_process.selection(project)
    files = {id.partition("::")[0] for id in selection.tests} | selection.collected
    names = {basename(file).partition(".")[0] for file in files if ".test." in file}
    return EVERYTHING if selection.whole_suite else names


@pytest.mark.parametrize(("kind", "name"), TRAPS, ids=[f"{kind.name}-{name}" for kind, name in TRAPS])
def test_trap_selects_its_budget(recorded, kind, name):
    budget = FIELDS[kind].budgets[name]

    assert selected(recorded(kind, name)) == (budget and set(budget.split()))


@every_runner
def test_each_trap_breaks_its_test(recorded, kind):
    budgets = FIELDS[kind].budgets

    run = run_once(kind(recorded(kind, *budgets)), trace=False)

    assert sorted(id.rpartition("::")[2] for id in run.failures) == sorted(budgets)


@every_runner
def test_comment_or_layout_selects_nothing(recorded, kind):
    project = recorded(kind)
    project.edit(
        "lib/cart.js", "function count() { return 5; }", "// Five.\nfunction count() {\n  return 5;\n}"
    )

    assert selected(project) == set()


@every_runner
def test_function_that_nothing_calls_selects_one_file_that_loads_it(recorded, kind):
    project = recorded(kind)
    project.edit("lib/cart.js", "return 0", "return 9")

    assert selected(project) in ({"cart"}, {"count"})


@every_runner
def test_variable_selects_the_file_that_reads_it(recorded, kind):
    project = recorded(kind)
    project = project.at(project.root)
    project.env |= {"SHOP_MODE": "2", "NOBODY_READS_THIS": "1"}

    assert selected(project) == {"count"}


@every_runner
def test_function_added_behind_a_barrel_selects_its_callers(recorded, kind):
    project = recorded(kind)
    project.edit(
        "lib/cart.js", "function count() { return 5;", "const five = 5;\nfunction count() { return five;"
    )
    project.edit("lib/cart.js", "module.exports = {", "function added() {}\nmodule.exports = { added,")

    assert selected(project) == {"count"}


@pytest.mark.parametrize(
    ("old", "new", "files"),
    [
        ("price: number;", "price: number; note?: string;", set()),
        ("export enum", 'export type * from "./mail";\nexport enum', set()),
        ("order?.price", "(order as any)?.price /* @ts-expect-error */", set()),
        ("price: number;", "price: number number;", {"own"}),
        ("class Till {", "class Till {\n  drawer?: number;", {"own"}),
        ("class Till {", "class Till {\n  @logged", {"own"}),
        ("interface Order", "// @inline\ninterface Order", {"own"}),
    ],
)
def test_types_count_only_where_they_reach_the_compiled_code(recorded, old, new, files):
    project = recorded(Vitest)
    project.edit("lib/typed.ts", old, new)

    assert selected(project) == files


def test_file_that_the_grammar_rejects_is_still_followed_by_function(recorded):
    project = recorded(Vitest)
    project.edit("lib/exotic.ts", "return 1", "return 2")

    assert selected(project) == {"exotic"}


def test_cache_of_jest_ends_with_a_file_that_a_transformer_has_read(empty):
    inlines = """const text = () => require("fs").readFileSync("price.txt", "utf8");
        exports.process = (code) => ({ code: code.replace("PRICE", text) });"""
    files = {
        "package.json": '{"jest": {"transform": {"lib.js": "./inlines.js"}}}',
        "inlines.js": inlines,
        "lib.js": "module.exports = PRICE;",
        "price.txt": "1",
        "a.test.js": 'test("price", () => expect(require("./lib.js")).toBe(1));',
    }
    record(empty, Jest, files)
    empty.baseline("--all")  # This trace is made from the cache.
    empty.write({"price.txt": "2"})

    assert empty.delta().verdicts == {"new": ["price"]}


def test_cache_of_jest_ends_with_the_types_that_a_checker_has_read(empty):
    # tbase knows ts-jest by its folder, so this stands in for it.
    checker = """exports.process = (code) => {
        if (!require("fs").readFileSync("globals.d.ts", "utf8").includes("region")) throw Error("TS2339");
        return { code };
    };"""
    files = {
        "package.json": '{"jest": {"transform": {"lib.js": "./tools/node_modules/ts-jest/index.js"}}}',
        "tools/node_modules/ts-jest/index.js": checker,
        "tools/package.json": "{}",
        "globals.d.ts": "interface Settings { region: string }",
        "lib.js": "module.exports = 1;",
        "a.test.js": 'test("one", () => expect(require("./lib.js")).toBe(1));',
    }
    record(empty, Jest, files)
    assert empty.delta("--all").status == 0
    assert empty.delta("--all").status == 0  # This run compiles nothing.
    empty.edit("globals.d.ts", "region", "zone")

    assert empty.delta("--all").verdicts == {"new": ["one"]}


@every_runner
@pytest.mark.parametrize(
    ("old", "new", "files"),
    [
        ('"scripts": {', '"scripts": {"lint": "eslint", ', {"data"}),
        ('"scripts": {', '"scripts": {"pretest": "true", ', EVERYTHING),
        ('"scripts"', '"type": "commonjs", "scripts"', EVERYTHING),
    ],
)
def test_package_json_counts_by_the_keys_that_are_used(recorded, kind, old, new, files):
    project = recorded(kind)
    project.edit("package.json", old, new)

    assert selected(project) == files


def test_what_a_plugin_of_vite_reads_is_an_input(empty):
    plugin = """import { readdirSync, readFileSync } from "node:fs";
        const { description } = JSON.parse(readFileSync("package.json"));
        const size = () => /size: (.)/.exec(readFileSync("props.ts", "utf8"))[1];
        const sum = () => `${readdirSync("pages").length} + ${description} + ${size()}`;
        export default { name: "sum", transform: (code) => code.replace("SUM", sum) };"""
    files = {
        "package.json": '{"version": "1.0.0", "description": "1", "scripts": {"test": "vitest"}}',
        "node_modules/sum/package.json": '{"name": "sum"}',
        "node_modules/sum/index.mjs": plugin,
        "vitest.config.mjs": """import sum from "sum/index.mjs";
            export default { plugins: [sum], test: { globals: true } };""",
        "pages/a.js": "",
        "props.ts": "export interface Props { size: 1 }",
        "a.test.js": r"""import "./props";
            require("fs").existsSync("\0virtual");
            test("sum", () => expect(SUM).toBe(3));""",
    }
    record(empty, Vitest, files)

    def selected_by(path, text):
        empty.git("reset", "-q", "--hard")
        empty.write({path: text})
        return selected(empty)

    assert selected_by("package.json", files["package.json"].replace("1.0.0", "1.0.1")) == set()
    assert selected_by("package.json", files["package.json"].replace('"1"', '"2"')) is EVERYTHING
    assert selected_by("props.ts", "export interface Props { size: 2 }") is EVERYTHING
    assert selected_by("pages/b.js", "") is EVERYTHING


@pytest.mark.parametrize(("use", "files"), [("", set()), ("()", {"a"})], ids=["imported", "called"])
def test_types_count_only_if_a_plugin_starts_the_checker(empty, use, files):
    project = {
        "package.json": '{"scripts": {"test": "vitest --globals"}}',
        "node_modules/typescript/package.json": '{"name": "typescript"}',
        "node_modules/typescript/lib/typescript.js": """function createTypeChecker() {}
            const getters = { createTypeChecker: () => createTypeChecker };
            Object.defineProperty(exports, "createTypeChecker", { get: getters.createTypeChecker });""",
        "vitest.config.mjs": f"""import ts from "typescript/lib/typescript.js";
            ts.createTypeChecker{use};
            export default {{}};""",
        "size.ts": "export type Size = 1",
        "a.test.ts": 'import type { Size } from "./size";\ntest("a", () => {});',
    }
    record(empty, Vitest, project)
    empty.edit("size.ts", "1", "2")

    assert selected(empty) == files


def test_generated_tsconfig_counts_by_its_content(empty):
    generate = """const fs = require("fs");
        fs.mkdirSync("made", { recursive: true });
        const compilerOptions = { useDefineForClassFields: true };
        fs.writeFileSync("made/tsconfig.json", JSON.stringify({ compilerOptions }));"""
    files = {
        ".gitignore": "node_modules\nmade\n",
        "package.json": '{"scripts": {"test": "node generate.js && vitest --globals"}}',
        "generate.js": generate,
        "tsconfig.json": '{"extends": "./made/tsconfig.json"}',
        "a.test.ts": 'class A { x?: 1 }\ntest("field", () => expect("x" in new A()).toBe(true));',
        "b.test.ts": 'test("other", () => {});',
    }
    record(empty, Vitest, files)

    empty.edit("b.test.ts", "{}", "{ 1; }")
    assert empty.delta().counts["ran"] == 1

    empty.edit("b.test.ts", "1;", "2;")
    empty.edit("generate.js", "Fields: true", "Fields: false")
    assert empty.delta().verdicts == {"new": ["field"]}


def test_compiler_that_a_test_calls_reads_for_that_test(empty):
    files = {
        "lib.js": "// 1",
        "a.test.js": """require("./lib.js");
            const babel = require(require.resolve("@babel/core", { paths: [require.resolve("jest")] }));
            test("comment", () => expect(babel.transformFileSync("lib.js").code).toBe("// 1"));""",
        "package.json": '{"scripts": {"test": "jest"}}',
    }
    record(empty, Jest, files)
    empty.write({"lib.js": "// 2"})

    assert selected(empty) == {"a"}
