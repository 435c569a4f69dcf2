"""What must not run."""

from textwrap import dedent

from support import in_process, tools
from support.project import CALC, SAMPLE


@tools.on_python("3.9")
def test_changes_that_no_test_can_notice_run_nothing(empty, python):
    project = empty.init(SAMPLE | {"README.md": "Old", "unused.py": "N = 1"})
    project.baseline()
    project.switch("feature", new=True)
    changes = {
        "a comment": {"calc.py": CALC.replace("a + b", "a + b  # sum")},
        "reformatting": {"calc.py": CALC.replace("a - b", "(\n        a-b\n    )").replace("\n\n\n", "\n")},
        "prose": {"README.md": "New"},
        "a function that nothing calls": {"calc.py": CALC + "\ndef div(a, b):\n    return a / b\n"},
        "a module that nothing imports": {"unused.py": "N = 2", "another.py": "print(1)"},
        "an edit that was undone": {"calc.py": CALC},
    }

    for what, files in changes.items():
        project.write(files)
        run = project.delta()
        assert (what, run.status, run.executed, run.counts["replayed"]) == (what, 0, [], 3)


def test_folder_that_the_suite_makes_when_it_is_missing_reruns_nothing(empty):
    makes = "import os\nif not os.path.exists('instance'): os.makedirs('instance')\n"
    project = empty.init(SAMPLE | {"calc.py": makes + dedent(CALC), ".gitignore": "instance/\n__pycache__/"})
    project.baseline()

    for edit in ("a * b", "b * a"), ("b * a", "a * b * 1"):  # The first run makes it in the worktree too.
        project.edit("calc.py", *edit)
        assert project.delta().executed == ["test_mul"]


@tools.on_python("3.13")
def test_new_tests_run_only_themselves(empty, python):
    project = empty.init()
    project.baseline()
    project.edit(
        "tests/test_calc.py", "def test_sub", "def test_zero(): assert not calc.add(0, 0)\ndef test_sub"
    )
    assert project.delta().executed == ["test_zero"]

    project.write({"tests/test_more.py": "import calc\ndef test_more(): assert calc.mul(1, 1)"})

    assert project.delta().executed == ["test_more"]


def test_only_needed_files_are_collected_and_order_is_kept(project):
    marker = project.top / "collected"
    other = f"import calc\nopen({str(marker)!r}, 'w').close()\ndef test_other(): assert calc.sub(1, 0)"
    early = "import calc\ndef test_z(): assert calc.add(1, 0)\ndef test_a(): assert calc.add(0, 1)"
    project.commit({"tests/test_other.py": other, "tests/test_before.py": early})
    project.baseline()
    marker.unlink()
    project.edit("calc.py", "a + b", "b + a")

    assert project.delta().executed == ["test_z", "test_a", "test_add"]
    assert not marker.exists()


def test_a_baseline_costs_only_what_the_pull_changed(project):
    project.baseline()
    project.edit("calc.py", "a * b", "b * a")
    project.commit()

    assert project.baseline().executed == ["test_mul"]
    assert len(project.baseline("--all").executed) == 3


def test_settings_place_the_files_that_no_trace_names(project):
    settings = 'ignore = ["assets/**"]\nalways = ["tests/e2e/**"]\nwatch = {"schema/**" = ["tests/db/**"]}'
    tests = {"tests/e2e/test_e.py": "def test_e2e(): pass", "tests/db/test_d.py": "def test_db(): pass"}
    project.commit({".tbase.toml": settings, **tests})
    project.baseline()

    project.write({"assets/logo.svg": "<svg/>"})
    assert project.delta().executed == ["test_e2e"]
    project.write({"schema/1.sql": "--"})
    assert project.delta().executed == ["test_db", "test_e2e"]
    project.write({"mystery.c": "int n;"})
    run = project.delta()
    assert run.counts["replayed"] == 0
    assert any("mystery.c" in line and "ignore" in line for line in run.json["warnings"])


def test_an_attribute_that_is_called_like_a_module_is_not_that_module(project):
    holder = "class Holder:\n    def __init__(self):\n        self.limits = self.globals = []\nN = 1"
    test = "from holder import Holder\nimport limits\ndef test_holder(): assert Holder()"
    project.commit({"holder.py": holder, "limits.py": "LOW = 1", "tests/test_holder.py": test})
    project.baseline()
    project.write({"limits.py": "LOW = 2", "holder.py": holder.replace("N = 1", "N = 2")})

    assert project.delta().executed == []


def test_a_weak_cache_of_one_tests_objects_ties_no_other_test_to_it(project):
    cache = (
        "import weakref\nKEPT = weakref.WeakKeyDictionary()\ndef keep(key): return KEPT.setdefault(key, key)"
    )
    tests = (
        "import io, cache, calc\n"
        "def test_first(): assert cache.keep(io.StringIO()) and calc.mul(1, 1)\n"
        "def test_second(): assert cache.keep(io.StringIO())"
    )
    project.commit({"cache.py": cache, "tests/test_cache.py": tests})
    project.baseline()
    project.edit("calc.py", "a * b", "b * a")

    assert project.delta().executed == ["test_first", "test_mul"]


def test_a_class_is_not_reached_through_annotations_that_nothing_reads(project):
    shapes = (
        "class Size:\n    LIMIT = 1\n"
        "class Box:\n    size: Size\n    def __init__(self):\n        self.sizes: list[Size] = []"
    )
    project.commit(
        {"shapes.py": shapes, "tests/test_box.py": "import shapes\ndef test_box(): assert shapes.Box()"}
    )
    project.baseline()
    project.edit("shapes.py", "LIMIT = 1", "LIMIT = 2")

    assert project.delta().executed == []


def test_a_list_that_a_plugin_keeps_for_each_test_ties_no_test_to_another(project):
    plugin = """
        import contextvars, calc, pytest
        OPEN = contextvars.ContextVar("open")

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_protocol():
            token = OPEN.set([])
            yield
            OPEN.reset(token)

        @pytest.fixture(autouse=True)
        def noted():
            OPEN.get().append(len(OPEN.get()))
    """
    project.commit({"plugin.py": plugin, "pytest.ini": "[pytest]\npythonpath = .\naddopts = -p plugin"})
    project.baseline()
    project.edit("calc.py", "a + b", "b + a")

    assert project.delta().executed == ["test_add"]
    project.edit("plugin.py", "OPEN =", "def pytest_runtest_call(): raise OSError\nOPEN =")
    assert in_process.selection(project).whole_suite


def test_configuring_the_loggers_reruns_no_other_test(project):
    configures = """
        import logging.config
        logging.getLogger("shop.cart.prices")
        def test_it(): logging.config.dictConfig({"version": 1})
    """
    project.commit({"tests/test_a.py": configures})
    project.baseline()
    project.edit("calc.py", "a * b", "b * a")

    run = project.delta()

    assert (run.executed, run.json["warnings"]) == (["test_mul"], [])


def test_dropping_the_import_of_a_librarys_function_reaches_no_other_user_of_it(project):
    project.commit(
        {
            "tests/test_a.py": "from json import dumps\ndef test_a(): pass",
            "tests/test_b.py": "import json\ndef test_b(): assert json.dumps(1)",
        }
    )
    project.baseline()
    project.edit("tests/test_a.py", "from json import dumps\n", "")

    assert "test_b" not in project.delta().executed


def test_script_that_each_test_loads_anew_ties_no_test_to_another(project):
    tests = """
        import importlib.util, calc
        def load(work):
            spec = importlib.util.spec_from_file_location("script", "script.py")
            module = importlib.util.module_from_spec(spec)
            module.work = work
            spec.loader.exec_module(module)
        def test_first(): load(calc.add)
        def test_second(): load(calc.mul)
        def test_third(): load(calc.add)
    """
    project.commit({"script.py": "work(2, 3)", "tests/test_script.py": tests})
    project.baseline()
    project.edit("calc.py", "a * b", "b * a")

    assert project.delta().executed == ["test_mul", "test_second"]
