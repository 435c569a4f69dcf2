"""What a project's test task gives the runner. Each Makefile is also run by make itself."""

import json
import subprocess
import sys

import pytest

from git_tbase.core.errors import SetupError
from git_tbase.core.settings import Suite
from git_tbase.runners.tasks.find import find_task
from git_tbase.runners.tasks.pasting import with_variables
from git_tbase.runners.tasks.steps import Project
from support import tools

ENV_FILE = {".env.test": "#\nDB=test\n"}


def task_in(root, files, *, ignored=(), runner="pytest", folder="", env=None):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
        (root / name).chmod(0o755)
    tracked = {name: "" for name in files if name not in ignored}
    project = Project(root, tracked, lambda path: (root / path).read_bytes())
    return find_task(project, Suite(root=folder), runner, env or {})


MAKEFILES = [
    "test:\n\tDB=test pytest -q",
    "test: ; @env DB='test' pytest # all",
    "export DB = test\ntest:\n\t-pytest $(ARGS)",
    "DB ?= test\nexport DB\ntest:\n\tpytest",
    "DB := dev\ntest: DB := test\ntest: unit\nunit:\n\tDB=$(DB) \\\n\t  pytest",
    "test: export DB=test\ntest:\n\t$(MAKE) unit\nunit:\n\tpytest",
    "test:\n\t$(MAKE) -C sub unit DB=test",
    "include .env.test\nexport\ntest:\n\tpytest",
    "-include .env.test .env.local\nexport $(shell sed 's/=.*//' .env.test)\ntest:\n\tpytest",
    "ifneq (,$(wildcard ./.env.test))\n  include .env.test\n  export\nendif\ntest:\n\tpytest",
    "ifeq ($(OS),Windows_NT)\nDB=a\nelse ifdef CI\nDB=b\nelse\nDB=test\nendif\ntest:\n\tDB=${DB} pytest",
    "test:\n\tset -a; . ./.env.test; set +a; OTHER=1; pytest 2>&1 | cat",
    "test:\n\tif [ -f .env.test ]; then export $$(grep -v '^#' .env.test | xargs); fi; pytest",
    "test:\n\tenv $$(cat .env.test | grep -v '^#' | xargs) pytest",
    "test:\n\texport OTHER=1\n\t(export OTHER=2); cd sub && DB=$${DB:-test} pytest",
    ".ONESHELL:\ntest:\n\texport DB=test\n\tpytest",
    "define run\n\tDB=$(1) pytest\nendef\ntest:\n\t$(call run,test)",
    "test: test-test\ntest-%:\n\tDB=$* sh -c 'pytest \"$$@\"' sh",
    "test:\n\t./run.sh pytest",
    "test: env unit\nenv:\n\t$(eval include .env.test)\n\t$(eval export DB)\nunit:\n\tpytest",
    'test:\n\techo running pytest\n\t[ -n "$$DB" ] || export DB=test; pytest',
    "export DB=$(CURDIR)/test.db\ntest:\n\tpytest",
]


@pytest.mark.parametrize("makefile", MAKEFILES)
def test_the_runner_gets_what_make_gives_it(tmp_path, makefile):
    shown = "print(json.dumps({name: os.environ[name] for name in ('DB', 'OTHER') if name in os.environ}))"
    files = {
        **ENV_FILE,
        "Makefile": makefile + "\n",
        "sub/Makefile": "unit:\n\tpytest\n",
        "run.sh": '#!/bin/sh\nset -ea\ncd "$(dirname "$0")"\n. ./.env.test\nexec "$@"\n',
        "bin/pytest": f"#!{sys.executable} -S\nimport json, os\n{shown}\n",
    }
    task = task_in(tmp_path, files)

    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    made = subprocess.run([tools.need("make"), "-s", "test"], cwd=tmp_path, env=env, capture_output=True)

    assert task.applied({}, str(tmp_path)) == json.loads(made.stdout.splitlines()[-1]) != {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "\ufeffexport DB=test\r\ntest:\r\n\tpoetry run coverage run -m pytest\r\n"),
        ("Makefile", "test:\n\tuv run --with pytest --env-file .env.test pytest"),
        ("Makefile", "test:\n\tpip install pytest\n\tpython -m dotenv -f .env.test run pytest"),
        ("Makefile", "PY := $(shell ./find-python)\ntest:\n\tDB=test $(PY) -m pytest"),
        ("Makefile", "export V := $(shell git describe)\ntest:\n\tDB=test tox\n\tDB=web npx jest"),
        (
            "justfile",
            "name := 'te' + \"st\"\nexport DB := name\n\n# Runs them\ntest *args:\n  @pytest {{args}}",
        ),
        ("justfile", "set dotenv-filename := '.env.test'\ntest: unit\nunit:\n    pytest"),
        ("justfile", "test $DB=env('X', 'test'):\n  #!/usr/bin/env bash\n  set -eu\n  pytest"),
        ("justfile", "test: (run 'test')\n\nrun db:\n  DB={{ db }} pytest"),
        ("pyproject.toml", "[tool.pdm.scripts]\ntest = {cmd = 'pytest {args}', env = {DB = 'test'}}"),
        (
            "pyproject.toml",
            "[tool.pdm.scripts]\n_.env_file = '.env.test'\ntest.composite = ['u']\nu = 'pytest'",
        ),
        (
            "pyproject.toml",
            "[tool.hatch.envs.default]\nenv-vars.DB = '{env:X:test}'\nscripts.test = 'pytest'",
        ),
        (
            "hatch.toml",
            "[envs.default.env-vars]\nDB = 'test'\n[envs.ci.scripts]\ntest = 'u'\nu = 'pytest {args}'",
        ),
        (
            "pyproject.toml",
            "[tool.poe.tasks]\ntest = ['unit']\nunit = {cmd = 'pytest', env.DB.default = 'test'}",
        ),
        ("pyproject.toml", "[tool.poe]\nenvfile = '.env.test'\ntasks.test = 'pytest'"),
        ("composer.json", '{"scripts": {"test": ["@putenv DB=test", "@unit"], "unit": "pytest"}}'),
    ],
)
def test_each_kind_of_task_is_read(tmp_path, name, text):
    assert task_in(tmp_path, {**ENV_FILE, name: text}).variables == {"DB": "test"}


@pytest.mark.parametrize(
    "makefile",
    [
        "build:\n\tDB=dev pytest",
        "V := $(shell ./version)\ninclude generated.mk\ntest:\n\tpytest $(V) $(foreach a,b,c)",
        "test:\n\tdocker compose up -d db\n\tDB=dev ./migrate\n\tpytest",
        "test: test\n\t$(MAKE) test\n\tpytest 'unclosed $(",
    ],
)
def test_a_target_that_gives_nothing_needs_no_settings(tmp_path, makefile):
    assert task_in(tmp_path, {"Makefile": makefile}).variables == {}


@pytest.mark.parametrize(
    ("makefile", "cause"),
    [
        ("test:\n\tDB=$(shell ./start-db) pytest", "only running it would give the value of DB"),
        ("test:\n\tDB=pg://$$(id -un)/db pytest", "only running it would give the value of DB"),
        ("test:\n\tif ./up; then export DB=a; fi; pytest", "only running it would give the value of DB"),
        (
            "test:\n\tDB=a pytest\n\tDB=b pytest",
            "it runs the tests several times, with different values of DB",
        ),
        ("test:\n\t. ./.env.ci; pytest", "it loads .env.ci, which is missing"),
        ("include .env.ci\nexport\ntest:\n\tpytest", "it includes .env.ci, which is missing"),
        ('test:\n\teval "$$(./secrets)"; pytest', "it evaluates what a command prints"),
        ("test:\n\tdoppler run -- pytest", "it starts the tests through `doppler`, which may set any"),
        ("test:\n\tenv $$(./secrets) pytest", "only running it would give the start of the runner's line"),
    ],
)
def test_what_cannot_be_told_is_refused(tmp_path, makefile, cause):
    with pytest.raises(SetupError) as raised:
        task_in(tmp_path, {"Makefile": makefile})

    assert raised.value.message == f"cannot tell which variables `make test` gives pytest: {cause}"


def test_a_value_that_only_describes_the_moment_refuses_nothing(tmp_path):
    makefile = """\
export VERSION := $(shell poetry version -s)
export IMAGE := app:$(shell git describe)
export OWNER := $(shell id -u):$(shell id -g)
test:
\tpipx run nox -s test
"""

    assert task_in(tmp_path, {"Makefile": makefile}).variables == {"IMAGE": "app:0", "OWNER": "0:0"}


def test_a_settings_module_reaches_either_runner(tmp_path):
    files = {"Makefile": "test:\n\t./manage.py test --settings site.testing"}

    django, other = (task_in(tmp_path, files, runner=runner) for runner in ("django", "pytest"))

    assert (django.args, other.args) == (("--settings=site.testing",), ())
    assert django.variables == other.variables == {"DJANGO_SETTINGS_MODULE": "site.testing"}


def test_the_target_overrides_and_unsets_the_shells_variables(tmp_path):
    files = {"Makefile": "export KEPT ?= a\ntest:\n\tenv -u URL DB=test pytest tests/install"}

    task = task_in(tmp_path, files, env={"KEPT": "b", "URL": "dev", "DB": "test"})

    assert with_variables("t", Suite(task=task)) == "(unset URL; export DB=test; t)"


@pytest.mark.parametrize(
    ("script", "variables"),
    [("doppler run -- jest", {}), ("cross-env DB=test bash -c 'npm run unit'", {"DB": "test", "TZ": "UTC"})],
)
def test_an_npm_script_is_read_unless_the_runner_starts_it(tmp_path, script, variables):
    files = {"package.json": json.dumps({"scripts": {"test": script, "unit": "TZ=UTC jest"}})}

    assert task_in(tmp_path, files, runner="jest").variables == variables


def test_each_suite_gets_the_variables_of_its_own_step(tmp_path):
    files = {"Makefile": "test:\n\tcd api && DB=api go test ./...\n\tcd cli && DB=cli go test ./..."}

    assert task_in(tmp_path, files, runner="go", folder="cli").variables == {"DB": "cli"}


def test_a_pasted_command_gets_the_variables_but_shows_no_secret(tmp_path):
    shown = task_in(tmp_path, {"Makefile": "test:\n\tDB='$(PWD)/a b' PATH=bin:$$PATH pytest"})
    files = {".env": "KEY=hunter2", "Makefile": "include .env\ntest:\n\tURL=x/$(KEY) DB=test pytest"}
    hidden = task_in(tmp_path, files, ignored=[".env"])

    assert with_variables("t", Suite(task=shown)) == """(export DB="$PWD"'/a b' PATH=bin:"$PATH"; t)"""
    assert hidden.private == {"URL"}
    assert with_variables("t -q", Suite(task=hidden)) == "git tbase exec 't -q'"


@pytest.mark.parametrize(
    ("runner", "recipe", "args"),
    [
        ("go", "go test -v -race -tags 'db slow' ./...", ("-tags=db,slow", "-race")),
        ("go", "go test -short ./... && go test --tags=db ./...", ("-tags=db",)),
        ("go", "go test -short ./...", ("-short",)),
        ("phpunit", "phpunit --exclude-group db", ("--exclude-group=db",)),
        ("go", "go test -tags '$(TAGS)' -race=false ./...", ()),
        ("phpunit", "php -c php.ini vendor/bin/phpunit -c ci.xml", ("--configuration=ci.xml",)),
        ("phpunit", "phpunit && phpunit -c ci.xml", ()),
    ],
)
def test_options_that_decide_which_tests_exist_are_taken(tmp_path, runner, recipe, args):
    task = task_in(tmp_path, {"Makefile": f"test:\n\t{recipe}"}, runner=runner)
    project = Project(tmp_path, {"Makefile": ""}, lambda path: (tmp_path / path).read_bytes())

    assert task.args == args
    assert find_task(project, Suite(args=args, task=task), runner, {}).args == args  # As for the base.
    assert find_task(project, Suite(args=args), runner, {}).args == ()
