"""Whom a change to a module's declarations reaches."""

import pytest

from git_tbase.languages.javascript.selection.declarations import changed_names
from git_tbase.languages.javascript.selection.grammar import JAVASCRIPT
from git_tbase.languages.javascript.selection.name_users import NameUsers
from git_tbase.languages.javascript.selection.typed_imports import Resolver
from git_tbase.selection.outline import outline_of

ESM = "import { a } from './a';\nconst LIMIT = 1;\nstart();\nexport function one() { return LIMIT; }\n"
COMMON_JS = "function one() { return 1; }\nfunction two() {}\nmodule.exports = { one, two };\n"
ADDED = "export function added() {}\n"


def names(old, new, drops_unused_imports=False):
    return changed_names(
        *(outline_of(text.encode(), JAVASCRIPT) for text in (old, new)), drops_unused_imports
    )


@pytest.mark.parametrize(
    ("source", "old", "new", "changed"),
    [
        (ESM, "start();", f"{ADDED}start();", ["added"]),
        (ESM, "start();", "export const added = { list: [-1, `a`], f: () => g() };start();", ["added"]),
        (ESM, "start();", "class Added { static n = 1; m = g(); f() {} }\nstart();", ["Added"]),
        (ESM, "start();", "export { LIMIT };start();", ["LIMIT"]),
        (ESM, "{ a }", "{ a, b as c }", ["c"]),
        (ESM, "LIMIT = 1", "LIMIT = 2", ["LIMIT"]),
        (ESM, "const LIMIT", "let LIMIT", ["LIMIT"]),
        (ESM, "const LIMIT = 1;\nstart();", "start();\nconst LIMIT = 1;", ["LIMIT"]),
        (ESM, "function one()", "async function one(x)", ["one"]),
        (ESM, "export function", "function", ["one"]),
        (ESM, "start();", "/** @param {any} x */ // @ts-check\nstart();", []),
        (COMMON_JS, "{ one,", "{ added() {}, one,", ["added"]),
        (COMMON_JS, "two };", "two };\nmodule.exports.added = () => 1;", ["added"]),
    ],
)
def test_plain_declarations_are_told_by_name(source, old, new, changed):
    assert names(source, source.replace(old, new)).changed == changed


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (ESM, "start();", "const added = make();start();"),
        (ESM, "start();", "const added = [a];start();"),
        (ESM, "start();", "const added = `${a}`;start();"),
        (ESM, "start();", "const added = { [a]() {} };start();"),
        (ESM, "start();", "const { added } = null;start();"),
        (ESM, "start();", "class Added { static n = g(); }\nstart();"),
        (ESM, "start();", "class Added { static { g(); } }\nstart();"),
        (ESM, "start();", "class Added { @logged f() {} }\nstart();"),
        (ESM, "start();", "@logged class Added {}\nstart();"),
        (ESM, "start();", "class Added extends a {}\nstart();"),
        (ESM, "start();", "export default function added() {}\nstart();"),
        (ESM, "start();", "export function then() {}\nstart();"),
        (ESM, "start();", "import { b } from './b';start();"),
        (ESM, "start();", "export { b } from './b';start();"),
        (ESM, "start();", "// @preval\nstart();"),
        (ESM, "'./a'", "'./b'"),
        (f"{ESM}const f = (code) => eval(code);", "LIMIT = 1", "LIMIT = 2"),
        (f"{ESM}const f = () => <b />;", "{ a }", "{ b }"),
        (COMMON_JS, "one, two", "two, one"),
        (COMMON_JS, "{ one,", "{ ...more, one,"),
        (f"{COMMON_JS}register(module.exports);", "{ one,", "{ added() {}, one,"),
        (f"{COMMON_JS}function f(name) {{ return this[name]; }}", "{ one,", "{ added() {}, one,"),
    ],
)
def test_anything_else_reaches_all_who_load_the_module(source, old, new):
    assert old in source
    assert names(source, source.replace(old, new)) is None


def test_first_use_of_an_import_loads_its_module_where_the_compiler_drops_unused_ones():
    assert names(ESM, ESM.replace("return LIMIT", "return a"), drops_unused_imports=True) is None


def reasons(user, new, ran=(), source=ESM):
    """Why a test runs that loads `user`, a barrel and the module behind it."""
    sources = {"lib/cart.js": source, "lib/index.js": "export * from './cart';", "user.js": user}
    trace = {*(f"mod:{path}" for path in sources), *ran}
    users = NameUsers(
        {path: text.encode() for path, text in sources.items()}, {"t": trace}, Resolver(sources, [])
    )
    return [reason.summary for _, reason in users.of("lib/cart.js", names(source, new))]


@pytest.mark.parametrize(
    ("user", "is_reached"),
    [
        ("import { one } from './lib'; one(); // added", False),
        ("import { one } from 'an-alias'; one();", False),
        ("import * as lib from './lib'; lib.one();", False),
        ("const { one } = await import('./lib/index.js');", False),
        ("import * as lib from './lib'; const unrun = () => lib.added();", False),
        ("import * as lib from './lib'; lib.added?.();", True),
        ("import { added } from './lib';", True),
        ("import * as lib from './lib'; Object.keys(lib);", True),
        ("import * as lib from 'an-alias'; lib[name]();", True),
        ("import * as lib from './lib'; make({ lib });", True),
        ("export * as lib from './lib';", True),
        ("const { one, ...rest } = require('./lib');", True),
        ("import('./lib').then(use);", True),
        ("import { one } from './lib'; load(join(here, 'cart.js'));", True),
        ("loadPlugins();", True),
    ],
)
def test_added_export_reaches_those_who_name_it_or_take_all(user, is_reached):
    assert bool(reasons(user, ESM + ADDED)) == is_reached


def test_default_import_of_common_js_is_all_its_exports():
    new = COMMON_JS.replace("{ one,", "{ added() {}, one,")

    assert not reasons("import cart from './lib'; cart.one();", new, source=COMMON_JS)
    assert reasons("import cart from './lib'; use(cart);", new, source=COMMON_JS)


def test_changed_constant_reaches_those_who_ran_a_function_that_names_it():
    user, new = "import { one } from './lib';", ESM.replace("LIMIT = 1", "LIMIT = 2")

    assert reasons(user, new) == []
    assert reasons(user, new, ["fn:lib/cart.js:one"]) == [
        "runs lib/cart.js:one, which names lib/cart.js:LIMIT, which you changed"
    ]
