"""A test runner that starts twenty times faster than pytest, for scenarios to which the runner is all one.

tbase drives it as any command that writes JUnit XML, so it is not traced and always runs every test. It calls
each `test_` function in `tests/test_*.py`, and notes that in the project's journal, as the witness does.
`Project.use_tiny_runner` installs it.
"""

import os
import sys


def cases(journal):
    for file in sorted(f"tests/{name}" for name in os.listdir("tests") if name.startswith("test_")):
        module = {}
        with open(file, "rb") as source:
            exec(compile(source.read(), file, "exec"), module)
        for name in [name for name in module if name.startswith("test_")]:
            os.write(journal, f"{os.getcwd()}\t'{file}::{name}'\n".encode())
            yield f'<testcase classname="{file}" name="{name}">{failure_of(module[name])}</testcase>'


def failure_of(test):
    try:
        test()
    except Exception as error:
        return f'<failure type="{type(error).__name__}" message="it fails"/>'
    return ""


def main(journal, target):
    sys.path.insert(0, os.getcwd())
    report = "".join(cases(os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)))
    with open(target, "w", encoding="utf-8") as file:
        file.write(f"<testsuite>{report}</testsuite>")
    sys.exit("<failure" in report)
