"""A JavaScript workspace with no settings: a suite for each package, and builds for their neighbours."""

import json
import os

import pytest

from git_tbase.languages.javascript.workspace.managers import members
from support import tools
from support.stacks import link_package, npm_installation

TOOLS = ("esbuild@0.25", "pnpm@10", "@yarnpkg/cli-dist@4")
TEST = """
import fs from "node:fs";
import assert from "node:assert";
import test from "node:test";
{imports}
test("{name}", () => {{
  fs.appendFileSync(process.env.JOURNAL, `${{process.cwd()}}\\t'{name}'\\n`);
  assert.equal({value}, 1);
}});
"""
BUILD = (
    "printf \"$PWD\\t'build $npm_package_name'\\n\" >> $JOURNAL"
    " && esbuild src/index.js --bundle --minify --format=esm --sourcemap --outdir=dist"
)


def package(name, **more):
    manifest = {"name": name, "type": "module", "scripts": {"test": "node --test", "build": BUILD}, **more}
    return {f"packages/{name}/package.json": json.dumps(manifest)}


def check(folder, name, value, imports=""):
    return {f"packages/{folder}/{name}.test.js": TEST.format(name=name, value=value, imports=imports)}


def shop(project, script, **top):
    """`cli` imports the bundle of `core`, and `docs` imports nothing."""
    tools.need("node")
    project.env["JOURNAL"] = str(project.journal)
    manifest = {"private": True, "workspaces": ["packages/*"], "scripts": {"test": script}, **top}
    files = {
        "package.json": json.dumps(manifest),
        ".gitignore": "node_modules\ndist\n.yarn\n.pnp.*\n",
        ".tbase.toml": "retries = 0\n",
        "packages/core/src/index.js": 'export { one } from "./one.js";\nexport function two() { return 2 }\n',
        "packages/core/src/one.js": "export function one() { return 1 }\n",
        "packages/cli/src/index.js": "export const own = 1\n",
        "packages/cli/rate.txt": "1",
        "packages/docs/src/index.js": "",
    }
    files |= package("core", exports="./dist/index.js") | package("docs")
    files |= package("cli", dependencies={"core": "*"})
    files |= check("cli", "one", 'one() * fs.readFileSync("rate.txt")', 'import { one } from "core";')
    files |= check("cli", "also", "one() / one()", 'import { one } from "core";')
    files |= check("cli", "two", "two() - 1", 'import { two } from "core";')
    return files | check("cli", "idle", "1") | check("docs", "page", "1")


def link_neighbours(project):
    link_package(project.root, "esbuild", TOOLS)
    (project.root / "node_modules/core").symlink_to("../packages/core")


def test_break_in_a_neighbours_build_blocks_and_runs_only_what_it_reaches(empty):
    link_neighbours(empty)
    empty.init(shop(empty, "npm test --workspaces"))
    empty.add_remote()
    empty.baseline()
    empty.tbase("install")
    empty.switch("feature", new=True)

    empty.edit("packages/cli/two.test.js", "two() - 1", "3 - two()")
    assert empty.delta().executed == ["two"]
    empty.git("checkout", ".")

    # Beside the function's own test, the quickest that loads the bundle shows that it still builds.
    empty.edit("packages/core/src/index.js", "return 2", "return 1 + 1")
    executed = set(empty.delta().executed)
    assert executed - {"one", "also"} == {"build core", "two"}
    assert not executed >= {"one", "also"}

    empty.edit("packages/core/src/one.js", "return 1", "return 2")
    empty.commit()
    push = empty.push("origin", "feature")

    assert push.status == 1
    assert "[cli] packages/cli/one.test.js::one" in push.output
    assert "Reproduce: (cd ./packages/core && npm run --workspaces=false build) && (cd " in push.output
    assert (push.executed.count("build core"), set(push.executed) - {"two"}) == (
        1,
        {"build core", "one", "also"},
    )
    assert not (empty.root / "packages/core/dist").exists()


def test_declared_build_is_spared_until_a_test_reads_it(empty):
    link_neighbours(empty)
    empty.init(shop(empty, "npm run build -w cli && npm test -w cli"))
    assert empty.baseline().executed.count("build cli") == 1
    empty.switch("feature", new=True)

    empty.edit("packages/cli/src/index.js", "1", "2")
    empty.edit("packages/cli/idle.test.js", "(1, 1)", "(2 - 1, 1)")
    assert empty.delta().executed == ["idle"]

    empty.write(check("cli", "own", "own", 'import { own } from "./dist/index.js";'))
    assert empty.delta().verdicts == {"new": ["own"]}


def test_old_failure_is_not_checked_in_a_worktree_that_lacks_part_of_a_build(empty):
    link_neighbours(empty)
    files = shop(empty, "npm run build -w core && npm test -w cli")
    files |= package(
        "core", exports="./dist/index.js", scripts={"build": f"{BUILD} && touch ../../node_modules/log"}
    )
    empty.init(files | check("cli", "two", "two()", 'import { two } from "core";'))
    empty.switch("feature", new=True)
    empty.edit("packages/core/src/index.js", "return 2", "return 1 + 1")

    run = empty.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": ["two"]})
    assert run.executed_in_scratch == run.executed


def test_old_failure_is_not_blamed_on_the_checkout_if_the_worktrees_build_is_stale(empty):
    link_neighbours(empty)
    files = shop(empty, "npm run build -w core && npm test -w cli")
    files = {
        path: text for path, text in files.items() if not path.endswith(("also.test.js", "idle.test.js"))
    }
    empty.init(files | check("cli", "two", "two()", 'import { two } from "core";'))
    empty.write({"packages/core/dist/index.js": "export const one = () => 1, two = () => 1"})
    empty.switch("feature", new=True)
    empty.edit("packages/core/src/index.js", "return 2", "return 1 + 1")

    run = empty.delta()

    assert (run.status, run.verdicts) == (0, {"unchanged": ["two"]})
    assert any("your worktree cannot confirm" in line for line in run.json["warnings"])


def test_plug_and_play_needs_no_settings(empty):
    programs = npm_installation(TOOLS) / ".bin"
    empty.env["PATH"] = os.pathsep.join([str(programs), empty.env["PATH"]])
    empty.env |= {
        "YARN_ENABLE_NETWORK": "0",
        "YARN_ENABLE_TELEMETRY": "0",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "0",
    }
    files = shop(empty, "yarn workspace cli test")
    files["packages/core/package.json"] = json.dumps(
        json.loads(files["packages/core/package.json"]) | {"scripts": {"build": "cp -r src dist"}}
    )
    empty.write(files | package("cli", dependencies={"core": "workspace:*"}) | {"yarn.lock": ""})
    assert empty.run("yarn", "install").status == 0
    empty.init({})
    empty.switch("feature", new=True)
    empty.edit("packages/core/src/one.js", "return 1", "return 2")

    assert empty.delta().verdicts == {"new": ["one"]}


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "bun"])
def test_manager_is_asked_once_for_the_packages(tmp_path, monkeypatch, manager):
    patterns = ["packages/**"]
    top = {"package.json": json.dumps({"name": "top", "private": True, "workspaces": patterns})}
    top |= {"pnpm-workspace.yaml": f"packages: {patterns}"} if manager == "pnpm" else {}
    programs = (
        os.path.dirname(tools.tool("bun", "bun")) if manager == "bun" else npm_installation(TOOLS) / ".bin"
    )
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    folders = ["other", "packages/a", "packages/deep/b"]

    assert sorted(members(manager, top, folders, tmp_path, tmp_path)) == ["packages/a", "packages/deep/b"]
    monkeypatch.setenv("PATH", "")
    assert sorted(members(manager, top, folders, tmp_path, tmp_path)) == ["packages/a", "packages/deep/b"]
