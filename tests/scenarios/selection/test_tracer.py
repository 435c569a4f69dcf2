"""The tracer changes no outcome."""

from support import tools


def test_a_child_has_the_modules_that_it_would_have_untraced(empty, python):
    test = """
        import os, subprocess, sys

        def modules(**variables):
            code = "import sys, lazy; list(lazy.numbers()); print(sorted(sys.modules))"
            return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)

        def test_modules():
            untraced = [path for path in os.environ["PYTHONPATH"].split(":") if not path.endswith("/boot")]
            assert modules() == modules(PYTHONPATH=":".join(untraced))
    """
    project = empty.init({"lazy.py": "def numbers():\n    yield 1", "test_child.py": test})

    assert project.baseline().counts["passed"] == 1


def test_a_child_that_imports_what_the_tracer_hid_is_still_followed(empty, python):
    test = """
        import subprocess, sys

        def test_grandchild():
            code = "import subprocess, sys; subprocess.run([sys.executable, 'script.py'], check=True)"
            subprocess.run([sys.executable, "-c", code], check=True)

        def test_other():
            pass
    """
    project = empty.init({"script.py": "N = 1", "test_child.py": test})
    project.baseline()
    project.write({"script.py": "N = 2"})

    assert project.delta().executed == ["test_grandchild"]


def test_a_module_that_a_library_has_imported_is_pickled_as_without_the_tracer(empty):
    empty.activate(tools.shared_venv("cloudpickle"))
    test = """
        import cloudpickle, pickle, pytest, shop

        def test_pickles():
            assert pickle.loads(cloudpickle.dumps(shop)) is shop
            assert pickle.loads(cloudpickle.dumps(shop)) is shop
            with pytest.raises(TypeError, match="cannot pickle 'module'"):
                pickle.dumps(shop)
    """
    run = empty.init({"shop.py": "N = 1", "test_shop.py": test}).baseline()

    assert (run.counts["passed"], run.executed) == (1, ["test_pickles"])
