"""What the newest Python evaluates once, on first use, or out of the tracer's sight."""

from support.traps.notation import named
from support.traps.shared_work import SOURCE, twice

PYTHON = "3.15"

TRAPS = named(
    annotation=f"""
    budget: 2
    # lib.py
    from typing import Annotated, get_type_hints
    from .source import compute
    def order(n: Annotated[int, compute()]): pass
    def value(): return get_type_hints(order, include_extras=True)["n"].__metadata__[0]
    {twice()}""",
    type_alias=f"""
    budget: 3
    # lib.py
    from .source import compute
    type N = compute()
    def value(): return N.__value__
    {twice()}""",
    bound_of_a_type_variable=f"""
    budget: 3
    # lib.py
    from .source import compute
    class Box[T: compute()]: pass
    def value(): return Box.__type_params__[0].__bound__
    {twice()}""",
    lazy_import_of_a_name=f"""
    budget: 2
    # heavy.py
    from .source import compute
    N = compute()
    # lib.py
    __lazy_modules__ = ["PKG.heavy"]
    from PKG.heavy import N
    def value(): return N
    {twice()}""",
    lazy_import_of_a_module=f"""
    budget: 3
    # heavy.py
    from .source import compute
    N = compute()
    # lib.py
    lazy import PKG.heavy as heavy
    def value(): return heavy.N
    {twice()}""",
    subinterpreter=f"""
    budget: 1{SOURCE}
    # test_it.py
    from concurrent.futures import InterpreterPoolExecutor
    from PKG.source import compute
    def test_broken():
        start = "import sys; sys.path.append('.')"
        with InterpreterPoolExecutor(1, initializer=exec, initargs=[start]) as pool:
            assert pool.submit(compute).result() == 1
    def test_unrelated(): pass
    """,
)
