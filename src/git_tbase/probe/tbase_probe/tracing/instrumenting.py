"""Seeing functions run before Python 3.12, through a statement compiled into each one.

The statement is `b"...".isalpha`. As it stands it does nothing, so the code still works wherever it is
cached, pickled or copied to. On loading, the constant is swapped for a `Function`, on which that
attribute is a descriptor that reports the call, and then hides itself until the next `rearm`.
`sys.settrace` stays free.
"""

from __future__ import annotations

import ast
import marshal
import re
import sys
from _thread import _count
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_hash
from io import FileIO
from opcode import opmap
from types import CodeType, FrameType
from typing import Any

from ..unpatched_os import os
from ..wrapping import as_import_machinery
from .functions import CO_COROUTINE, MARK, Function, Functions, children, identity, is_definition, qualify
from .project_paths import ProjectPaths

ATTRIBUTE = "isalpha"
_getframe = sys._getframe
# These translate or inspect a function's bytecode, and would trip over the statement.
_READS_BYTECODE = re.compile(
    rb"^\s*(?:import|from)\s+(?:numba|dis|bytecode|xdis|pony|torch)\b|\bn?jit\b|\.co_(?:code|consts|names)\b",
    re.MULTILINE,
)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)


def instrument(tree: ast.AST, source: bytes) -> None:
    """Add the statement to each function in `tree`, unless the module seems to read bytecode."""
    if not _READS_BYTECODE.search(source):
        _instrument(tree, False, b"yield" in source or b"await" in source)


def _instrument(node: ast.AST, in_function: bool, may_pause: bool) -> None:
    is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    in_function = is_function or (in_function and not isinstance(node, ast.ClassDef))
    for field in _BLOCKS:
        block = getattr(node, field, [])
        for index, child in reversed(list(enumerate(block))):
            if hasattr(child, "body") or hasattr(child, "cases"):
                _instrument(child, in_function, may_pause)
            elif in_function and may_pause and _pauses(child):
                # A generator that one test started may be resumed by the next.
                block.insert(index + 1, _statement(child))
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        start = int(ast.get_docstring(node, clean=False) is not None)
        # On a line that runs anyway, so that coverage and debuggers see no other lines than before.
        running = (step for step in node.body[start:] if not isinstance(step, (ast.Global, ast.Nonlocal)))
        node.body.insert(start, _statement(next(running, node)))


def _pauses(node: ast.AST) -> bool:
    # Not `ast.walk`, which imports a module each time, and a child would see that.
    return isinstance(node, _PAUSES) or any(map(_pauses, ast.iter_child_nodes(node)))


def _statement(beside: ast.stmt) -> ast.stmt:
    at: Any = {"lineno": beside.lineno, "end_lineno": beside.lineno, "col_offset": 0, "end_col_offset": 0}
    return ast.Expr(ast.Attribute(ast.Constant(MARK, **at), ATTRIBUTE, ast.Load(), **at), **at)


def compiled(loader: SourceFileLoader, cache: str) -> CodeType:
    """The module's instrumented code, from the cache if its source is unchanged."""
    source = loader.get_data(loader.path)
    stamp = MAGIC_NUMBER + bytes([sys.flags.optimize]) + source_hash(source)
    kept = f"{cache}/{source_hash(os.fsencode(loader.path) + MAGIC_NUMBER).hex()}"
    # A cache that is missing, damaged or read-only only costs a compilation.
    with suppress(OSError, EOFError, ValueError), FileIO(kept) as file:
        if (data := file.readall()).startswith(stamp):
            code: CodeType = marshal.loads(data[len(stamp) :])
            return code
    tree: Any = compile(source, loader.path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    instrument(tree, source)
    code = compile(tree, loader.path, "exec", dont_inherit=True)
    with suppress(OSError):
        with FileIO(f"{kept}.{os.getpid()}", "w") as file:
            file.write(stamp + marshal.dumps(code))
        os.replace(file.name, kept)
    return code


class _Reporter:
    """The attribute that the statement asks for. An entry in the function's own dictionary hides it."""

    def __init__(self, functions: Instrumented) -> None:
        self.functions = functions

    def __get__(self, function: Function | None, owner: object = None) -> None:
        if function is not None and not self.functions.started(function, _getframe(1)):
            vars(function)[ATTRIBUTE] = None
            self.functions.disarmed.append(function)


class Instrumented(Functions):
    """Compiles the project's modules with the statement in each function."""

    def __init__(self, project_paths: ProjectPaths, cache: str) -> None:
        super().__init__()
        self.project_paths = project_paths
        self.disarmed: list[Function] = []
        setattr(Function, ATTRIBUTE, _Reporter(self))
        load = SourceFileLoader.get_code

        @as_import_machinery
        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            # A subclass may compile in a way of its own.
            file = type(loader) is SourceFileLoader and project_paths.source(loader.path)
            return self.link(compiled(loader, cache), file) if file else load(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]

    def rearm(self) -> None:
        super().rearm()
        while self.disarmed:
            vars(self.disarmed.pop()).pop(ATTRIBUTE, None)

    def await_return(self, frame: FrameType, then: Callable[[FrameType, object], None]) -> bool:
        # Before 3.11, a profile function can undo another thread's assignment to a closure's variable.
        if sys.getprofile() not in (None, self._profile) or (sys.version_info < (3, 11) and _count()):
            return False
        self.returns[identity(frame)] = then
        sys.setprofile(self._profile)
        return True

    def _profile(self, frame: FrameType, event: str, result: object) -> None:
        if event == "return" and (identity(frame) in self.returns or not self.returns):
            # A coroutine also "returns" when it pauses. If it raises, its call lasts until its scope ends.
            code = frame.f_code
            if not code.co_flags & CO_COROUTINE or code.co_code[frame.f_lasti] == opmap["RETURN_VALUE"]:
                self.returned(frame, result)
            if not self.returns:
                sys.setprofile(None)

    def watch(self, module: CodeType, file: str) -> bool:
        return all(
            self.of(code) if is_definition(code) else self.watch(code, file) for code in children(module)
        )

    def link(self, code: CodeType, file: str, qualname: str = "") -> CodeType:
        """Swap the marker constant in each function of `code` for its `Function`."""
        function, constants = None, list(code.co_consts)
        for index, constant in enumerate(constants):
            if type(constant) is CodeType:
                constants[index] = self.link(constant, file, qualify(qualname, constant))
            elif type(constant) is bytes and constant.startswith(MARK):
                constants[index] = function = self.new(file, qualname, code)
        if list(map(identity, constants)) != list(map(identity, code.co_consts)):
            code = code.replace(co_consts=tuple(constants))
        if function is not None:
            self.adopt(function, code)
        return code

    def join_pytest(self, rewrite: Any) -> None:
        """Instrument test modules too, which pytest compiles and caches by itself."""
        rewrite_asserts, rewrite_test, read_pyc = (
            rewrite.rewrite_asserts,
            rewrite._rewrite_test,
            rewrite._read_pyc,
        )
        rewrite.PYC_TAIL = f"{rewrite.PYC_TAIL.removesuffix(rewrite.PYC_EXT)}-tbase{rewrite.PYC_EXT}"

        def linked(code: CodeType | None) -> CodeType | None:
            file = code and self.project_paths.source(code.co_filename)
            return self.link(code, file) if code and file else code

        def instrument_too(
            tree: ast.AST, source: bytes, path: str | None = None, *args: Any, **named: Any
        ) -> None:
            rewrite_asserts(tree, source, path, *args, **named)
            if self.project_paths.source(path):
                instrument(tree, source)

        def compile_test(*args: Any) -> tuple[Any, CodeType | None]:
            status, code = rewrite_test(*args)
            return status, linked(code)

        rewrite.rewrite_asserts, rewrite._rewrite_test = instrument_too, compile_test
        rewrite._read_pyc = lambda *args: linked(read_pyc(*args))
