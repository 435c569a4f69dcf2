"""Random edits to generated projects: selecting must find the failures that a plain run of pytest has."""

import random
import re
import shutil

import pytest

from support import tools

MODULES, DEFINITIONS, EDITS = 5, 5, 6
# A definition, and the expression that gives its value. # is a literal, and $ the value of an earlier one.
FORMS = [
    ("NAME = # + $", "NAME"),
    ("def NAME():\n    return # + $", "NAME()"),
    ("def NAME(n=#, *, m=$):\n    return n + m", "NAME()"),
    ("NAME = {'f': lambda: # + $}", "NAME['f']()"),
    ("@functools.cache\ndef NAME():\n    return # + $", "NAME()"),
    ("class NAME:\n    n = #\n    def get(self):\n        return self.n + $", "NAME().get()"),
    ("@dataclasses.dataclass\nclass NAME:\n    n: int = # + $", "NAME().n"),
    ("class NAME(enum.IntEnum):\n    ONE = # + $", "sum(NAME)"),
    ("def by_NAME(f):\n    n = #\n    return lambda: f() + n\n@by_NAME\ndef NAME():\n    return $", "NAME()"),
    ("class Of_NAME:\n    def __init__(self):\n        self.n = # + $\nNAME = Of_NAME()", "NAME.n"),
    (
        "kept_NAME = None\ndef NAME():\n    global kept_NAME\n    if kept_NAME is None:\n"
        "        kept_NAME = # + $\n    return kept_NAME",
        "NAME()",
    ),
    ("def NAME():\n    yield #\n    yield $", "sum(NAME())"),
]


def reference(chance, known, module, imports):
    """An expression for one of the `known` values, by any way of importing it."""
    home, name, use = chance.choice(known)
    if home == module:
        return use.replace("NAME", name)
    statement, spelling = chance.choice(
        [
            (f"import app.{home}", f"app.{home}.{name}"),
            (f"from app import {home}", f"{home}.{name}"),
            (f"from app.{home} import {name} as {name}_here", f"{name}_here"),
            (f"from app.{home} import *", name),
            ("import importlib", f"getattr(importlib.import_module('app.{home}'), {name[::-1]!r}[::-1])"),
        ]
    )
    imports.add(statement)
    return use.replace("NAME", spelling)


def generate(chance):
    files, known = {"app/__init__.py": "", "pytest.ini": "[pytest]\npythonpath = ."}, []
    for module in (f"m{number}" for number in range(MODULES)):
        imports, code = {"import dataclasses, enum, functools"}, []
        for name in (f"{module}_{letter}" for letter in "abcdefgh"[:DEFINITIONS]):
            form, use = chance.choice(FORMS)
            earlier = reference(chance, known, module, imports) if known else "0"
            code.append(form.replace("NAME", name).replace("#", "1000").replace("$", earlier))
            known.append((module, name, use))
        files[f"app/{module}.py"] = "\n".join([*sorted(imports), *code, ""])
    for number in range(MODULES):
        imports, code = {"import pytest"}, []
        for test in range(DEFINITIONS):
            own, shared = (reference(chance, known, None, imports) for _ in range(2))
            if test % 2:
                code.append(f"def test_{test}(): assert ({own}) % 1000 == 0")
            else:
                code.append(f"@pytest.fixture(scope='module')\ndef shared_{test}(): return {shared}")
                code.append(f"def test_{test}(shared_{test}): assert shared_{test} is not None")
                code.append(f"def test_{test}_later(shared_{test}): assert shared_{test} % 1000 == 0")
        files[f"tests/test_{number}.py"] = "\n".join([*sorted(imports), *code, ""])
    return files | {".tbase.toml": "retries = 0"}


def mutate(chance, project):
    """Gives a literal another value: a harmless one, or one that tests reject."""
    path = project.root / f"app/m{chance.randrange(MODULES)}.py"
    text = path.read_text()
    found = chance.choice(list(re.finditer(r"\b\d{4}\b", text)))
    path.write_text(text[: found.start()] + chance.choice(["1001", "1002", "2000"]) + text[found.end() :])


def failures_of_a_plain_run(project, folder):
    """It runs in a copy, which has no bytecode that an edit of equal size could leave standing."""
    shutil.copytree(project.root, folder, ignore=shutil.ignore_patterns(".git"))
    bytecode = {"PYTHONPYCACHEPREFIX": str(tools.bytecode_cache())}
    run = project.at(folder).run("python", "-B", "-m", "pytest", "--assert=plain", "--tb=no", env=bytecode)
    assert run.status in (0, 1), run.output
    return sorted(re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", run.stdout))


@pytest.mark.parametrize(("seed", "python"), [(0, "3.9"), (2, "3.13")])
def test_selecting_finds_the_failures_of_running_everything(empty, seed, python):
    chance = random.Random(seed)
    empty.activate(tools.shared_venv(python=python))
    project = empty.init(generate(chance))
    assert project.baseline().json["failures"] == []
    project.switch("feature", new=True)
    runs = []

    for number in range(EDITS):
        if chance.random() < 0.5:
            project.git("restore", ".")
        mutate(chance, project)
        runs.append(selected := project.delta())
        broken = failures_of_a_plain_run(project, project.top / f"plain-{number}")

        found = sorted(failure["id"] for failure in selected.json["new_failures"])
        assert (found, selected.status) == (broken, 1 if broken else 0), project.git("diff")
        assert set(selected.verdicts) <= {"new"}

    assert any(run.counts["replayed"] for run in runs)
    assert any(run.status == 1 for run in runs)
