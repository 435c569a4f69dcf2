"""Code that copies or lists the variables depends on those that it goes on to use."""

from support import in_process, tools

TESTS = """
import os, subprocess, sys
import dotenv, pydantic_settings

class Part(pydantic_settings.BaseSettings):
    size: int = 1

class Settings(pydantic_settings.BaseSettings, env_nested_delimiter="__"):
    rate: int = 20
    part: Part | None = None

def test_settings(): assert Settings().rate
def test_file(): assert dotenv.dotenv_values("values.env")["URL"]
def test_prefix(): assert {k: v for k, v in os.environ.items() if k.startswith("SHOP_")}
def test_sorted(): assert [os.environ[k] for k in sorted(os.environ) if k.lower().endswith("_name")]
def test_copy(): assert os.environ.copy().get("MODE") != "off"
def test_child():
    subprocess.check_call([sys.executable, "-c", "import os; os.getenv('MODE')"], env=os.environ | {})
def test_put_back():
    saved = os.environ.copy()
    os.environ.clear()
    os.environ.update(saved)
def test_all(): assert dict(os.environ)
def test_all_but_some(): assert [v for k, v in os.environ.items() if not k.startswith("SHOP_")]
def test_all_of_a_copy(): assert type(copy := os.environ.copy())(copy.items())
"""


def test_a_variable_reaches_the_listings_that_would_use_it(empty):
    empty.activate(tools.shared_venv("pydantic-settings"))
    empty.env["SHOP_NAME"] = "old"
    empty.init({"test_it.py": TESTS, "values.env": "URL=${SERVER}/shop"})
    assert empty.baseline().counts["passed"] == 10
    recorded = dict(empty.env)

    def reached(name):
        empty.env = recorded | {name: "7"}
        tests = {id.removeprefix("test_it.py::test_") for id in in_process.selection(empty).tests}
        assert tests >= {"all", "all_but_some", "all_of_a_copy"}
        return sorted(test for test in tests if not test.startswith("all"))

    names = ["JOB_NUMBER", "RATE", "PART__SIZE", "SERVER", "SHOP_ID", "SHOP_NAME", "MODE"]
    assert {name: reached(name) for name in names} == {
        "JOB_NUMBER": [],
        "RATE": ["settings"],
        "PART__SIZE": ["settings"],
        "SERVER": ["file"],
        "SHOP_ID": ["prefix"],
        "SHOP_NAME": ["prefix", "sorted"],
        "MODE": ["child", "copy"],
    }
