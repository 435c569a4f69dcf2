"""Which ignored builds are older than a source, and whether tests may load them."""

import json
import math

import pytest

from git_tbase.core.paths import folders_of
from git_tbase.git.repository import discover
from git_tbase.languages.javascript.environment import NodeEnvironment
from git_tbase.scratch import builds
from git_tbase.scratch.build_users import is_named
from git_tbase.scratch.builds import StaleBuild

SUFFIXES = (".js", ".ts", ".py", ".go")


@pytest.mark.parametrize(
    ("source", "output", "stale"),
    [
        ("src/cart.ts", "dist/bundle.js", ["dist/"]),
        ("core/code/cart.ts", "core/lib/cjs/cart.js", ["core/lib/"]),
        ("src/cart.ts", "src/cart.js", ["src/cart.js"]),
        ("api/shop.proto", "api/shop_pb2.py", ["api/shop_pb2.py"]),
        ("api/shop.proto", "gen/shop.pb.go", ["gen/"]),
        ("src/util.c", "src/_fast.abi3.so", ["src/_fast.abi3.so"]),
        ("src/cart.test.ts", "dist/bundle.js", []),
        ("tools/release.js", "dist/bundle.js", []),
        ("src/cart.ts", "core/dist/cart.js", []),
        ("core/src/cart.ts", "dist/bundle.js", []),
        ("src/settings.py", "src/settings.local.py", []),
        ("src/cart.py", "src/_fast.abi3.so", []),
        ("api/shop.proto", "api/user_pb2.py", []),
    ],
)
def test_a_build_is_stale_only_for_its_own_sources(empty, source, output, stale):
    empty.write({output: ""})
    files = [source, "core/package.json"]

    def find(edited):
        times = dict.fromkeys(builds.sources_among([source], SUFFIXES), edited)
        found = builds.find_stale(empty.root, [output], times, files, folders_of(files), SUFFIXES)
        return [build.path for build in found]

    assert find(math.inf) == stale
    assert find(builds.last_written(empty.root, [output])) == []


def test_a_build_counts_as_loaded_only_where_a_line_leads_into_it(empty):
    manifest = {"name": "@shop/core", "exports": {".": {"require": "./dist/index.js"}}}
    project = empty.init({"core/package.json": json.dumps(manifest)})
    build = StaleBuild("core/dist/", "core/src/a.ts", "core", (), 0)
    expected = {
        ("app/a.test.js", 'import { a } from "@shop/core/a"'): True,
        ("core/test/a.js", 'require("..")'): True,
        ("core/test/a.js", 'require("../dist/a.js")'): True,
        ("core/test/a.js", 'spawn(path.join(top, "dist", "cli.js"))'): True,
        ("pytest.ini", "pythonpath = core/dist"): True,
        ("core/test/a.js", 'require("../src/a.js")'): False,
        ("core/src/b.js", 'require("./dist/a.js")'): False,
        ("core/tsconfig.json", '"outDir": "./dist"'): False,
        ("jest.config.js", 'testPathIgnorePatterns: ["/dist/"]'): False,
        ("examples/a.js", 'require("@shop/core")'): False,
    }
    repo, found = discover(project.root), {}
    for file, line in expected:
        project.write({file: line})
        found[file, line] = is_named(repo, build, SUFFIXES, [NodeEnvironment()])
        project.write({file: None})

    assert found == expected
