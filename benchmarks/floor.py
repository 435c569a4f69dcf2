"""Finds the share of tests that really run an edit's functions, without tbase. It needs Python 3.12.

As a pytest plugin, it writes the functions that each test ran to the file that $FLOOR names. As a script, it
reads that file, and prints the share that ran a function which the worktree has edited or removed. Imports,
wide fixtures, child processes and edits outside functions do not count, so a safe selection needs more.
"""

import ast
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

TOOL = 4
ROOT = os.getcwd() + os.sep
ran: dict[str, set[str]] = defaultdict(set)
running: list[set[str]] = [set()]


def note_call(code: CodeType, offset: int) -> object:
    if code.co_filename.startswith(ROOT):
        name = code.co_qualname.replace(".<locals>", "")
        running[-1].add(f"{code.co_filename.removeprefix(ROOT)}:{name}")
    return sys.monitoring.DISABLE


def count_for(functions: set[str]) -> Iterator[None]:
    running.append(functions)
    sys.monitoring.restart_events()
    yield
    running.pop()
    sys.monitoring.restart_events()


def pytest_sessionstart() -> None:
    sys.monitoring.use_tool_id(TOOL, "floor")
    sys.monitoring.register_callback(TOOL, sys.monitoring.events.PY_START, note_call)
    sys.monitoring.set_events(TOOL, sys.monitoring.events.PY_START)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    yield from count_for(ran[item.nodeid])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    yield from count_for(running[-1] if fixturedef.scope == "function" else set())


def pytest_sessionfinish() -> None:
    sys.monitoring.set_events(TOOL, 0)
    Path(os.environ["FLOOR"]).write_text(json.dumps([list(functions) for functions in ran.values()]))


def functions_in(source: bytes) -> set[tuple[str, str]]:
    """Return each function's name and syntax, without that of the functions inside it."""
    found = set()

    def visit(node: ast.AST, names: list[str]) -> None:
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        if is_function or isinstance(node, ast.ClassDef):
            names = [*names, node.name]
        for child in ast.iter_child_nodes(node):
            visit(child, names)
        if is_function:
            found.add((".".join(names), ast.dump(node)))
            node.body = []

    try:
        visit(ast.parse(source), [])
    except SyntaxError:
        return set()
    return found


def edited_functions() -> Iterator[str]:
    command = ["git", "diff", "--name-only", "-z", "--no-renames", "--diff-filter=MD", "HEAD", "--", "*.py"]
    for path in subprocess.check_output(command, text=True).split("\0")[:-1]:
        before = functions_in(subprocess.check_output(["git", "show", f"HEAD:{path}"]))
        after = functions_in(Path(path).read_bytes() if os.path.exists(path) else b"")
        yield from (f"{path}:{name}" for name, _ in before - after)


if __name__ == "__main__":
    tests, edited = json.loads(Path(os.environ["FLOOR"]).read_text()), set(edited_functions())
    print(sum(not edited.isdisjoint(functions) for functions in tests) / len(tests))
