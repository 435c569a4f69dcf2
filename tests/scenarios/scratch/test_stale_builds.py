"""An ignored build that is older than the change: tests that load it do not run what is judged."""

import os

import pytest

from support.stacks import Node

BUILD = "mkdir -p dist && cp lib.js dist/"


def change_without_building(empty, loads, settings="", extra=""):
    stack = Node(empty)
    stack.install(empty.root)
    files = stack.files()
    files[stack.path("calc")] = files[stack.path("calc")].replace("../lib.js", loads) + extra
    empty.init(
        files
        | {"dist/lib.js": files["lib.js"], ".gitignore": "dist/", ".tbase.toml": f"retries = 0\n{settings}"}
    )
    os.utime(empty.root / "dist/lib.js", (1, 1))
    empty.switch("feature", new=True)
    empty.commit(stack.library(["TestAdd"]))
    return empty.delta()


@pytest.mark.parametrize("settings", ["", 'copy = ["dist"]'])
def test_tests_of_an_old_build_measure_nothing(empty, settings):
    run = change_without_building(empty, "../dist/lib.js", settings)

    assert (run.status, run.json["error"]["code"]) == (3, "stale-build")
    assert "dist/ was built before your change to lib.js" in run.json["error"]["message"]
    assert empty.status()["branches"] == {}


@pytest.mark.parametrize("settings", [f'setup = "{BUILD}"', f'command = "{BUILD} && node --test"'])
def test_a_suite_that_builds_tests_the_change(empty, settings):
    run = change_without_building(empty, "../dist/lib.js", settings)

    assert (run.status, run.verdicts) == (1, {"new": ["TestAdd"]})


@pytest.mark.parametrize("extra", ["", '\nif (false) require("../dist/lib.js");'])
def test_a_leftover_build_changes_no_verdict(empty, extra):
    run = change_without_building(empty, "../lib.js", extra=extra)

    assert (run.status, run.verdicts) == (1, {"new": ["TestAdd"]})
    assert ("also ran without it" in run.output) == bool(extra)
