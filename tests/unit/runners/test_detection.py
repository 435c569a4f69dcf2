"""Which runner a project gets with no settings."""

import json
import tomllib

import pytest

from git_tbase.core.errors import SetupError
from git_tbase.core.settings import Suite
from git_tbase.runners.detection import detect

CASE = "import unittest\nclass It(unittest.TestCase):\n    def test_it(self): pass"
GO = {"go.mod": "module m", "a/a_test.go": ""}


def package(test=None, **rest):
    return {"package.json": json.dumps({"scripts": {"test": test} if test else {}, **rest})}


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


@pytest.fixture
def detected(tmp_path):
    def detected(files, **settings):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text, encoding="utf-8")
        return detect(tmp_path, Suite(**settings), dict.fromkeys(files, ""))

    return detected


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"test_a.py": ""}, "pytest"),
        ({"a/b/c_test.py": ""}, "pytest"),
        ({"tests/pytest.ini": "", "tests/test_a.py": ""}, "pytest"),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "pytest"),
        ({"tests/test_a.py": ""} | package('echo "Error: no test specified" && exit 1'), "pytest"),
        ({"tests/test_a.py": "", "package.json": "not JSON"}, "pytest"),
        ({"tests/test_a.py": ""} | under("web", package("jest")), "pytest"),
        ({"setup.py": "", "tests/test_a.py": CASE}, "unittest"),
        ({"setup.py": "", "tests/test_a.py": CASE, "tests/test_b.py": "def test_b(): pass"}, "pytest"),
        ({"setup.py": "", "tests/test_a.py": CASE, "tests/conftest.py": ""}, "pytest"),
        ({"manage.py": "import django", "shop/tests.py": CASE}, "django"),
        ({"setup.py": "", "tests/settings.py": "INSTALLED_APPS = []", "tests/test_a.py": CASE}, "django"),
        (package("cross-env A=1 jest --ci"), "jest"),
        (package("react-scripts test"), "jest"),
        (package(devDependencies={"jest": "30"}), "jest"),
        ({"package.json": '\ufeff{\r\n"jest": {}}', "deps/gyp/test_a.py": ""}, "jest"),
        (package("vitest", devDependencies={"jest": "30", "vitest": "4"}), "vitest"),
        (package(scripts={"test": "npm run unit", "unit": "vitest run"}), "vitest"),
        (package() | {"vitest.config.ts": "", "pyproject.toml": "[tool.ruff]"}, "vitest"),
        (package("node --import tsx --test"), "node"),
        ({"test/a.mjs": "import test from 'node:test'"}, "node"),
        (package("nyc mocha --recursive", devDependencies={"jest": "30"}), "mocha"),
        (package() | {".mocharc.yml": ""}, "mocha"),
        (package("mocha && jest"), "jest"),
        ({"Cargo.toml": "", "src/lib.rs": "#[test]"}, "cargo"),
        ({"Cargo.toml": "", "pyproject.toml": "", "tests/test_a.py": ""}, "pytest"),
        (GO, "go"),
        ({"phpunit.xml.dist": ""} | package("eslint ."), "phpunit"),
        ({"composer.json": '{"require-dev": {"phpunit/phpunit": "^9"}}'}, "phpunit"),
        ({"composer.json": '{"require-dev": {"pestphp/pest": "^3"}}', "phpunit.xml": ""}, "pest"),
    ],
)
def test_projects_own_files_name_its_runner(detected, files, runner):
    assert detected(files) == runner


@pytest.mark.parametrize(
    ("settings", "runner"),
    [
        ({"command": "pytest --junitxml={report}"}, "junit"),
        ({"command": ("make",), "report": "*.xml"}, "junit"),
        ({"command": "uv run pytest"}, "pytest"),
        ({"command": "python -m unittest discover -s tests"}, "unittest"),
        ({"command": "./manage.py test shop"}, "django"),
        ({"root": "web"}, "jest"),
    ],
)
def test_settings_come_first(detected, settings, runner):
    assert detected(GO | under("web", package("jest")), **settings) == runner


@pytest.mark.parametrize(
    ("files", "suites"),
    [
        (GO | package("jest"), {"jest": {"runner": "jest"}, "go": {"runner": "go"}}),
        (GO | {"tests/test_a.py": ""}, {"pytest": {"runner": "pytest"}, "go": {"runner": "go"}}),
        (
            under("services/api", {"pyproject.toml": "", "test_a.py": ""}) | under('my "cli"', GO),
            {
                "my-cli-": {"runner": "go", "root": 'my "cli"'},
                "services-api": {"runner": "pytest", "root": "services/api"},
            },
        ),
        (
            package("npm test --workspaces", devDependencies={"vitest": "4"})
            | under("packages/app", package("vitest run") | {"vitest.config.js": ""}),
            {"packages-app": {"runner": "vitest", "root": "packages/app"}},
        ),
    ],
)
def test_several_candidates_give_the_settings_to_paste(detected, files, suites):
    with pytest.raises(SetupError) as error:
        detected(files)

    assert tomllib.loads(error.value.cure.partition("\n")[2]) == {"suites": suites}


def test_project_with_no_known_runner_is_told_how_to_name_one(detected):
    with pytest.raises(SetupError) as error:
        detected(package("ava") | {"go.mod": ""})

    assert error.value.code == "no-runner"
    assert "{report}" in error.value.cure
