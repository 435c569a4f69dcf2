"""Which suites and builds a test script comes down to."""

import json
import tomllib

import pytest

from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.npm import NPM_TEST, script_for
from git_tbase.languages.javascript.workspace.builds import builds_for
from git_tbase.languages.javascript.workspace.suites import suites_in
from git_tbase.runners.project_folder import Content
from support import tools


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """With one cache for all these tests, npm is asked once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def content_of(tmp_path, cache):
    def write(files):
        for path, value in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(value if isinstance(value, str) else json.dumps(value))

        def read(paths):
            return {path: (tmp_path / path).read_bytes() for path in paths}

        return Content(tmp_path, dict.fromkeys(files, ""), read, cache)

    return write


def workspace(script, core=(), cli=(), **top):
    tools.need("npm")
    return {
        "package.json": {"workspaces": ["packages/*"], "scripts": ({"test": script} if script else {}) | top},
        "packages/cli/package.json": {
            "name": "@shop/cli",
            "dependencies": {"@shop/core": "*"},
            "scripts": {"test": "vitest run", "build": "tsup", **dict(cli)},
        },
        "packages/core/package.json": {
            "name": "@shop/core",
            "main": "dist/index.js",
            "scripts": {"test": "jest", "build": "tsup", **dict(core)},
        },
        "packages/core/fixtures/package.json": {"name": "no-member", "scripts": {"test": "mocha"}},
    }


def commands(content, *given):
    """Each suite's command, by its name, and the steps that are left out."""
    suites, left_out = suites_in(content, given or [Suite()])

    def command(suite):
        if suite.found.problem:
            return suite.found.problem.code
        package = json.loads((content.worktree / suite.root / "package.json").read_text())
        return suite.runner and script_for(suite.runner, suite.found.script or NPM_TEST, package, suite.found)

    return {suite.name: command(suite) for suite in suites}, [step for _, step in left_out]


@pytest.mark.parametrize(
    ("scripts", "suites", "left_out"),
    [
        (
            {"test": "next lint && node check.js --format && jest"},
            {"default": "node check.js --format && jest"},
            ["next lint"],
        ),
        (
            {"test": "eslint . && tsc --noEmit && jest -c 'a && b.js'"},
            {"default": "jest -c 'a && b.js'", "tsc": "tsc --noEmit"},
            ["eslint ."],
        ),
        (
            {"pretest": "rm -rf lib && npm run build", "build": "tsc", "test": "jest"},
            {"default": "rm -rf lib || exit ; tsc ; jest", "tsc": "rm -rf lib && tsc"},
            [],
        ),
        ({"test": "vue-tsc -p checks && vitest"}, {"default": "vitest", "tsc": "vue-tsc -p checks"}, []),
        (
            {"test": "yarn unit -i && yarn e2e", "unit": "A=1 jest", "e2e": "cypress run"},
            {"default": "A=1 jest -i"},
            ["cypress run"],
        ),
        (
            {"test": "mocha && jest && jest e2e"},
            {"default": "mocha", "step-2": "jest", "step-3": "jest e2e"},
            [],
        ),
        (
            {"test": "run-s test:*", "test:a": "jest", "test:a:watch": "jest --watch", "test:b": "mocha"},
            {"default": "jest", "step-2": "mocha"},
            [],
        ),
        (
            {"test": "concurrently -n a,b 'npm:unit' 'xo src'", "unit": "jest"},
            {"default": "jest"},
            ["xo src"],
        ),
        ({"test": "A=1 nyc bun run unit", "unit": "B=2 mocha"}, {"default": "A=1 B=2 nyc mocha"}, []),
        ({"test": "cd web && npm test"}, {"web": "vitest"}, []),
        ({"test": "npm --prefix web test && jest"}, {"default": "jest", "web": "vitest"}, []),
        ({"test": 'echo "Error: no test specified" && exit 1'}, {"default": None}, []),
        ({"test": "node scripts/test.js"}, {"default": "no-runner"}, []),
    ],
)
def test_script_of_one_package(content_of, scripts, suites, left_out):
    files = {
        "package.json": {"scripts": scripts},
        "checks/tsconfig.json": '\ufeff{\r\n// Only checks.\r\n"extends": "./base",}',
        "checks/base.json": {"compilerOptions": {"noEmit": True}},
        "web/package.json": {"scripts": {"test": "vitest"}},
    }
    assert commands(content_of(files)) == (suites, left_out)


BOTH = {"@shop/core": "jest", "@shop/cli": "vitest run"}


@pytest.mark.parametrize(
    ("script", "suites"),
    [
        (None, BOTH),
        ("npm test --workspaces --if-present", BOTH),
        ("npm run test -w packages/cli -- --silent", {"@shop/cli": "vitest run --silent"}),
        ("pnpm --color -r run test", BOTH),
        ("pnpm --filter '@shop/cli...' test", BOTH),
        (
            "pnpm --filter './packages/**' --filter '!core' test --silent",
            {"@shop/cli": "vitest run --silent"},
        ),
        ("yarn workspaces foreach -Apt -j 2 run test", BOTH),
        ("yarn workspace @shop/core test", {"@shop/core": "jest"}),
        ("bun run --filter '*' test", BOTH),
        ("dotenv -- pnpm turbo run build test --concurrency 1 --filter=...[main]", BOTH),
        ("nx run-many -t build test --exclude cli", {"@shop/core": "jest"}),
        ("lerna run test --stream", BOTH),
        ("pnpm -r build && vitest", {"default": "vitest"}),
        ("turbo run e2e", {"default": "no-runner"}),
    ],
)
def test_script_of_a_workspace(content_of, script, suites):
    found, left_out = commands(content_of(workspace(script)))
    assert (list(found.items()), left_out) == (list(suites.items()), [])


def test_package_that_cannot_be_followed_gives_the_settings_for_the_others(content_of):
    content = content_of(
        workspace("turbo test", core={"test": "ava"}, cli={"test": "tsc --noEmit && vitest"})
    )

    refused = suites_in(content, [Suite()]).suites[-1].found.problem

    assert refused.message == "cannot follow `ava` in packages/core/package.json to a runner that tbase knows"
    assert tomllib.loads(refused.cure.partition("\n")[2])["suites"] == {
        "shop-cli": {"root": "packages/cli", "runner": "vitest"},
        "shop-cli-tsc": {"root": "packages/cli", "runner": "tsc"},
    }
    assert "# [suites.shop-core]" in refused.cure


def test_named_runner_leaves_the_other_steps_out(content_of):
    content = content_of({"package.json": {"scripts": {"test": "tsc --noEmit && mocha && jest"}}})
    assert commands(content, Suite(runner="jest")) == ({"default": "jest"}, ["mocha", "tsc --noEmit"])


@pytest.mark.parametrize(
    ("script", "files", "declared"),
    [
        ("pnpm -r test", {}, []),
        ("pnpm -r build && pnpm -r test", {}, ["core: build", "cli: build"]),
        ("node generate.js && pnpm -r test", {}, [": generate.js"]),
        ("turbo test", {"turbo.json": {"tasks": {"test": {"dependsOn": ["^build"]}}}}, ["core: build"]),
        (
            "turbo test",
            {"turbo.json": {"pipeline": {"@shop/cli#test": {"dependsOn": ["build"]}, "build": {}}}},
            ["cli: build"],
        ),
        (
            "nx run-many -t test",
            {
                "nx.json": {
                    "targetDefaults": {"test": {"dependsOn": [{"target": "build", "dependencies": True}]}}
                }
            },
            ["core: build"],
        ),
    ],
)
def test_builds_that_the_project_runs_before_a_suite(content_of, script, files, declared):
    builds = builds_for(content_of(workspace(script) | files), Suite(root="packages/cli"))

    assert [
        f"{build.folder.removeprefix('packages/')}: {build.command.split()[-1]}"
        for build in builds
        if build.is_declared
    ] == declared
    assert [build.folder for build in builds if build.is_imported] == ["packages/core"]
