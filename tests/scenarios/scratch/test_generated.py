"""Ignored code that tests load: a scratch checkout lacks it, and a copy of it may hold the change."""

import json

import pytest

from support.project import SAMPLE
from support.stacks import Go, Node

BUILD = 'setup = "mkdir -p dist && cp lib.js dist/"'


def built_library(empty, settings="", broken=()):
    """The tests get the library through a package whose code is in the ignored dist/."""
    stack = Node(empty)
    stack.install(empty.root)
    files = stack.files(broken)
    files[stack.path("calc")] = files[stack.path("calc")].replace("../lib.js", "../built")
    empty.init(
        files
        | {
            "built/package.json": json.dumps({"main": "../dist/lib.js"}),
            "test/other.test.js": 'require("node:test").test("other", () => {});',
            "dist/lib.js": files["lib.js"],
            ".gitignore": "dist/",
            ".tbase.toml": f"retries = 0\n{settings}",
        }
    )
    empty.switch("feature", new=True)
    empty.write(stack.library(["TestAdd"]) | {"notes.js": ""})
    empty.commit({"dist/lib.js": stack.library(["TestAdd"])["lib.js"]})


def could_not_measure(run, path):
    error = run.json["error"]
    return (run.status, error["code"]) == (3, "scratch") and path in error["message"]


def test_go_package_that_builds_on_neither_side_excuses_nothing(empty):
    go = Go(empty)
    go.install(empty.root)
    generated = {"calc/k.pb.go": "package calc\nconst K = 0", "calc/use.go": "package calc\nconst L = K"}
    other = {go.path("other"): go.source("other", {"TestOther": "t.Log()"})}
    empty.init(go.files() | generated | other | {".gitignore": "*.pb.go", ".tbase.toml": "retries = 0"})
    empty.switch("feature", new=True)
    empty.commit(go.library(["TestAdd"]))

    assert could_not_measure(empty.delta("--rev", "HEAD"), "calc/k.pb.go")


def test_python_module_that_imports_on_neither_side_excuses_nothing(empty):
    other = {"tests/test_other.py": "def test_other(): pass", ".gitignore": "*_pb2.py", "k_pb2.py": ""}
    empty.init(SAMPLE | other | {"calc.py": f"import k_pb2\n{SAMPLE['calc.py']}"})
    empty.baseline()
    empty.switch("feature", new=True)
    empty.edit("calc.py", "a + b", "a - b")
    empty.commit()

    assert could_not_measure(empty.delta("--rev", "HEAD"), "k_pb2.py")
    assert could_not_measure(empty.delta(), "k_pb2.py")


def test_file_that_loads_only_in_the_worktree_does_not_make_its_old_failure_new(empty):
    built_library(empty, broken=["TestAdd"])

    assert could_not_measure(empty.delta(), "dist/")


def test_file_that_does_not_load_for_a_reason_of_its_own_is_still_old(empty):
    stack = Node(empty)
    stack.install(empty.root)
    extra = {stack.path("other"): stack.unloadable, "dist/a.js": "", ".gitignore": "dist/"}
    empty.init(stack.files() | extra)
    empty.switch("feature", new=True)
    empty.commit({"notes.js": ""})

    run = empty.delta("--rev", "HEAD")

    assert (run.status, run.verdicts) == (0, {"unchanged": [stack.path("other")]})


@pytest.mark.parametrize("settings", [BUILD, 'copy = ["dist"]'])
def test_change_that_is_built_does_not_excuse_itself(empty, settings):
    built_library(empty, settings)

    run = empty.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["TestAdd"]})
