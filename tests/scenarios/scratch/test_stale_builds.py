"""An ignored build that is older than the change: tests that load it do not run what is judged."""

import os

import pytest

from support.stacks import Go, Node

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
    assert "dist/, which may be built from lib.js and is older" in run.json["error"]["message"]
    assert empty.status()["branches"] == {}


@pytest.mark.parametrize("settings", [f'setup = "{BUILD}"', f'command = "{BUILD} && node --test"'])
def test_a_suite_that_builds_tests_the_change(empty, settings):
    run = change_without_building(empty, "../dist/lib.js", settings)

    assert (run.status, run.verdicts) == (1, {"new": ["TestAdd"]})


def test_a_leftover_build_changes_no_verdict(empty):
    run = change_without_building(empty, "../lib.js", extra='\nif (false) require("../dist/lib.js");')

    assert (run.status, run.verdicts) == (1, {"new": ["TestAdd"]})


GENERATOR = """
    import os
    os.makedirs("gen", exist_ok=True)
    open("gen/limits.py", "w").write("N = " + open("n.txt").read())
"""
GENERATED = {
    ".gitignore": "gen/\n__pycache__/\n",
    "n.txt": "10",
    "generate.py": GENERATOR,
    "gen/limits.py": "N = 10",
    "tests/test_limits.py": "from gen.limits import N\ndef test_limit(): assert N == 10",
}


@pytest.mark.parametrize("edit", [("n.txt", "10", "20"), ("generate.py", "N = ", "N = 1")])
def test_setup_builds_again_after_a_change_to_a_generator_or_its_data(project, edit):
    project.start_feature(GENERATED | {".tbase.toml": 'setup = "python generate.py"'})
    project.edit(*edit)

    run = project.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_limit"]})


def test_without_setup_a_build_that_is_older_than_changed_data_measures_nothing(project):
    project.start_feature(GENERATED)
    project.edit("n.txt", "10", "20")

    error = project.delta().json["error"]

    assert error["code"] == "stale-build"
    assert "gen/, which may be built from n.txt and is older" in error["message"]


def test_an_ignored_module_of_ones_own_lets_through_what_the_tests_load_themselves(project):
    uses = {"tests/test_local.py": "import local\ndef test_local(): pass", "local.py": "", "page.html": ""}
    project.start_feature(uses | {".gitignore": "local.py\n__pycache__/\n"})
    project.edit("calc.py", "a * b", "b * a")
    project.write({"page.html": "that no test reads"})

    run = project.delta()

    assert (run.status, run.verdicts, run.counts["passed"]) == (0, {}, 4)


def test_setup_builds_again_after_a_change_to_a_go_generator(empty):
    go = Go(empty)
    go.install(empty.root)
    code = "package limits; const N = 10"
    write = f'os.WriteFile("limits/n_gen.go", []byte("{code}"), 0644)'
    test = "func TestN(t *testing.T) { if N != 10 { t.Fail() } }"
    files = {
        ".gitignore": "*_gen.go",
        ".tbase.toml": 'retries = 0\nsetup = "go run ./generate"',
        "generate/main.go": f'package main; import "os"; func main() {{ {write} }}',
        "limits/n_gen.go": code,
        "limits/n_test.go": f'package limits; import "testing"; {test}',
    }
    empty.init(go.files() | files)
    empty.baseline()
    empty.switch("feature", new=True)
    empty.edit("generate/main.go", "10", "20")

    run = empty.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["TestN"]})


def test_what_only_the_worktree_has_reruns_nothing_in_a_scratch_checkout(project):
    optional = "import os\ndef test_optional(): assert os.listdir('tests') or os.path.exists('tests/own.cfg')"
    optional += "\ndef test_looks(): os.path.exists('tests/own.cfg')"
    files = {
        ".gitignore": "gen/\n*.cfg\n__pycache__/\n",
        "tests/own.cfg": "",
        "tests/test_optional.py": optional,
    }
    project.start_feature(
        GENERATED | files | {".tbase.toml": 'setup = "python generate.py"', "gen/limits.py": "N = 0"}
    )
    project.commit({"README.md": "prose"})

    run = project.delta("--rev", "HEAD")

    assert (run.status, run.executed) == (0, [])
