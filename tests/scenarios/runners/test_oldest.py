"""The oldest version of each runner that docs/setup.md names, read from the page and run."""

import re

import pytest

from git_tbase.core.settings import Suite
from git_tbase.runners.registry import open_runner
from support import php, tools
from support.django_site import site
from support.hooks import script
from support.stacks import Go, Jest, Mocha, Node, Phpunit, Vitest, link_package, use_tool

PAGE = (tools.CHECKOUT / "docs/setup.md").read_text(encoding="utf-8")
OLDEST = dict(re.findall(r"^\| `(\w+)` \| [\w.]+ ([\d.]+)\b", PAGE, re.MULTILINE))
CASES = """
    import calc
    from {} import TestCase

    class Calc(TestCase):
        def testAdd(self): self.assertEqual(calc.ADD, 1)
        def testMul(self): self.assertEqual(calc.MUL, 1)
"""


def use_oldest(project, name, *question):
    """Puts the oldest toolchain first on PATH. `question` asks it for its version."""
    use_tool(project, f"oldest-{name}", name)
    assert re.search(rf"(?<![\d.]){re.escape(OLDEST[name])}\b", project.run(name, *question).stdout)


def assert_gates(project, breaks, new, old):
    """The base has one failure. `breaks` makes another, and tbase needs no warning to tell them apart."""
    recording = project.baseline()
    breaks()

    run = project.delta()

    assert run.verdicts == {"new": [new], "unchanged": [old]}, run.output
    assert recording.json["warnings"] + run.json["warnings"] == []


def assert_gates_stack(stack):
    stack.settings = "retries = 0\n"
    stack.init(broken=["TestMul"])
    assert_gates(stack.project, lambda: stack.breaks("TestAdd", "TestMul"), "TestAdd", "TestMul")


@pytest.mark.parametrize("runner", ["pytest", "unittest", "django"])
def test_python(empty, runner):
    packages = [] if runner == "unittest" else [f"{runner}=={OLDEST[runner]}.*"]
    empty.activate(tools.shared_venv_without_pytest(*packages, python=OLDEST["unittest"]))
    files = {"calc.py": "ADD = 1\nMUL = 0\n", ".tbase.toml": f'retries = 0\nrunner = "{runner}"'}
    files["test_calc.py"] = CASES.format("django.test" if runner == "django" else "unittest")
    empty.init(files | (site([]) if runner == "django" else {}))

    assert_gates(empty, lambda: empty.edit("calc.py", "ADD = 1", "ADD = 0"), "testAdd", "testMul")


@pytest.mark.parametrize("kind", [Jest, Vitest, Mocha], ids=lambda kind: kind.name)
def test_package_of_node(empty, kind):
    stack = kind(empty)
    stack.install = lambda folder: link_package(folder, kind.name, (f"{kind.name}@{OLDEST[kind.name]}",))

    assert_gates_stack(stack)


def test_vitest_3_on_vite_6_which_loads_no_file_from_outside_the_project(empty):
    stack = Vitest(empty)
    stack.install = lambda folder: link_package(folder, "vitest", ("vitest@3", "vite@6"))

    assert_gates_stack(stack)


def test_node(empty):
    use_oldest(empty, "node", "--version")

    assert_gates_stack(Node(empty))


def test_go(empty):
    tools.need("go", f"=={OLDEST['go']}.*")

    assert_gates_stack(Go(empty))


def test_phpunit(empty):
    tools.need("phpunit", f"=={OLDEST['phpunit']}.*")
    php.load_only(empty, "pcov")

    assert_gates_stack(Phpunit(empty))


def test_cargo(empty):
    use_oldest(empty, "cargo", "--version")
    tests = "#[test] fn add() { assert_eq!(1, 1); }\n#[test] fn mul() { panic!(); }"
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2018"'
    empty.init({"Cargo.toml": manifest, "src/lib.rs": tests, ".tbase.toml": "retries = 0"})

    assert_gates(empty, lambda: empty.edit("src/lib.rs", "1, 1", "1, 2"), "add", "mul")


@pytest.mark.parametrize("name", ["jest", "vitest", "node", "mocha", "go", "phpunit", "pest"])
def test_the_page_names_the_version_that_the_error_does(name, tmp_path):
    assert open_runner(name, tmp_path, Suite(), {}).oldest[1] == OLDEST[name]


def test_an_older_version_that_does_not_start_is_named(empty):
    manifest = '{"scripts": {"test": "vitest"}}'
    empty.write({"node_modules/vitest/package.json": '{"version": "0.34.6"}'})
    script(empty.root / "node_modules/.bin/vitest", "exit 1")
    empty.init({"package.json": manifest, ".gitignore": "node_modules", "a.test.js": ""})

    run = empty.tbase("baseline", "--json")

    assert run.status == 3
    assert "vitest 0.34 reported no tests, and tbase needs 1 or later" in run.json["error"]["message"]
