"""Code can depend on a function, a value or a module without calling it."""

from support.traps.notation import named

USE = """
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.value() == 1
"""

TRAPS = named(
    function_body=f"""
    # lib.py
    def value(): return <<1|2>>
    {USE}""",
    function_beside_one_that_is_unchanged="""
    budget: 1
    # lib.py
    def value(): return <<1|2>>
    def other(): return 1
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.other() == 1
    def test_broken(): assert lib.value() == 1
    """,
    default_argument=f"""
    # lib.py
    def value(*, n=<<1|2>>): return n
    {USE}""",
    default_taken_from_a_constant=f"""
    # lib.py
    N = <<1|2>>
    def value(n=N): return n
    {USE}""",
    decorator_swapped=f"""
    # lib.py
    def keep(f): return f
    def spoil(f): return lambda: 2
    @<<keep|spoil>>
    def value(): return 1
    {USE}""",
    decorator_that_ran_on_import=f"""
    # lib.py
    def wrap(f): return <<f|lambda: 2>>
    @wrap
    def value(): return 1
    {USE}""",
    constant=f"""
    # lib.py
    N = <<1|2>>
    def value(): return N
    {USE}""",
    constant_imported_twice_under_other_names=f"""
    # source.py
    N = <<1|2>>
    # __init__.py
    from .source import N as M
    # lib.py
    from PKG import M as K
    def value(): return K
    {USE}""",
    constant_imported_by_star=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    from .source import *
    def value(): return N
    {USE}""",
    constant_computed_from_another=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    import PKG.source
    M = PKG.source.N * 1
    def value(): return M
    {USE}""",
    constant_computed_by_a_function=f"""
    # lib.py
    def compute(): return <<1|2>>
    N = compute()
    def value(): return N
    {USE}""",
    constant_by_computed_name=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    from . import source
    def value(): return getattr(source, chr(78))
    {USE}""",
    constant_through_globals=f"""
    # lib.py
    N = <<1|2>>
    def value(): return globals()["n".upper()]
    {USE}""",
    constant_through_globals_by_a_prefix="""
    # lib.py
    LIMIT_LOW = <<1|2>>
    def limit(kind): return globals()[f"LIMIT_{kind.upper()}"]
    # test_it.py
    from PKG.lib import limit
    def test_broken(): assert limit("low") == 1
    """,
    constant_of_a_module_taken_from_a_package_in_a_variable="""
    # limits.py
    LOW = <<1|2>>
    # lib.py
    def limit(package, kind): return getattr(package.limits, kind.upper())
    # test_it.py
    import PKG.limits
    from PKG.lib import limit
    def test_broken(): assert limit(PKG, "low") == 1
    """,
    constant_in_evaluated_text=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    from . import source
    def value(): return eval("source.N + 0")
    {USE}""",
    constant_of_a_module_held_by_an_object=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    from . import source
    class Holder:
        def __init__(self): self.settings = source
    HOLDER = Holder()
    def value(): return HOLDER.settings.N
    {USE}""",
    constant_in_a_branch=f"""
    # lib.py
    import sys
    if sys.version_info > (<<3|4>>,):
        N = 1
    else:
        N = 2
    def value(): return N
    {USE}""",
    name_that_hides_a_builtin=f"""
    # lib.py
    <<|def len(text): return 2>>
    def value(): return len("a")
    {USE}""",
    function_defined_twice=f"""
    # lib.py
    def value(): return 1
    <<|def value(): return 2>>
    {USE}""",
    lambda_in_a_table=f"""
    # lib.py
    TABLE = dict(one=lambda: <<1|2>>)
    def value(): return TABLE["one"]()
    {USE}""",
    closure_made_on_import=f"""
    # lib.py
    def make(n):
        def inner(): return n
        return inner
    value = make(<<1|2>>)
    {USE}""",
    class_attribute=f"""
    # lib.py
    class Base:
        n = <<1|2>>
    class Child(Base): pass
    ONE = Child()
    def value(): return ONE.n
    {USE}""",
    dataclass_field=f"""
    # lib.py
    import dataclasses
    @dataclasses.dataclass
    class Point:
        x: int = 0
        <<|y: int = 0>>
    def value(): return len(dataclasses.asdict(Point()))
    {USE}""",
    class_named_only_by_a_fields_annotation="""
    # lib.py
    import dataclasses
    class Size:
        LIMIT = <<1|2>>
    @dataclasses.dataclass
    class Box:
        size: Size
    # test_it.py
    import dataclasses
    from PKG.lib import Box
    def test_broken(): assert dataclasses.fields(Box)[0].type.LIMIT == 1
    """,
    field_without_a_default="""
    # lib.py
    import typing
    class Box(typing.NamedTuple):
        size: int
        <<|weight: int>>
    # test_it.py
    from PKG.lib import Box
    def test_broken(): assert Box(1)
    """,
    enum_member=f"""
    # lib.py
    import enum
    class Colour(enum.Enum):
        RED = 1
        <<|BLUE = 2>>
    def value(): return len(Colour)
    {USE}""",
    new_override=f"""
    # base.py
    class Base:
        def run(self): return self.step()
        def step(self): return 1
    # lib.py
    from .base import Base
    class Child(Base):
        def other(self): pass
        <<|def step(self): return 2>>
    ONE = Child()
    def value(): return ONE.run()
    {USE}""",
    new_override_of_a_library_method=f"""
    # lib.py
    import json
    class Encoder(json.JSONEncoder):
        def other(self): pass
        <<|def encode(self, o): return "2">>
    def value(): return int(json.dumps(1, cls=Encoder))
    {USE}""",
    new_special_method=f"""
    # lib.py
    class Box:
        def other(self): pass
        <<|def __bool__(self): return False>>
    BOX = Box()
    def value(): return int(bool(BOX))
    {USE}""",
    new_method_found_by_computed_name=f"""
    # lib.py
    class Visitor:
        def visit(self, kind): return getattr(self, "visit_" + kind, lambda: 1)()
        <<|def visit_leaf(self): return 2>>
    VISITOR = Visitor()
    def value(): return VISITOR.visit("leaf")
    {USE}""",
    new_method_that_a_library_looks_for=f"""
    # lib.py
    import collections, string
    class Names:
        def __getitem__(self, key): return 1
        def __iter__(self): return iter([("a", 1)])
        <<|def keys(self): return "ab">>
    NAMES = Names()
    def value(): return len(dict(NAMES))
    {USE}""",
    base_class_swapped=f"""
    # lib.py
    class One: n = 1
    class Two: n = 2
    class Child(<<One|Two>>): pass
    def value(): return Child.n
    {USE}""",
    new_subclass=f"""
    # lib.py
    class Base: pass
    class First(Base): pass
    <<|class Second(Base): pass>>
    def value(): return len(Base.__subclasses__())
    {USE}""",
    new_subclass_that_registers_itself=f"""
    # lib.py
    KINDS = []
    class Base:
        def __init_subclass__(cls): KINDS.append(cls)
    class First(Base): pass
    <<|class Second(Base): pass>>
    def value(): return len(KINDS)
    {USE}""",
    new_function_that_registers_itself=f"""
    budget: 2
    # lib.py
    import functools
    @functools.singledispatch
    def show(item): return 1
    <<|@show.register(int)
    def _(item): return 2>>
    def value(): return show(0)
    {USE}""",
    annotation=f"""
    # lib.py
    import typing
    def typed(n: <<int|str>>): pass
    def value(): return typing.get_type_hints(typed)["n"](1)
    {USE}""",
    signature=f"""
    # lib.py
    import inspect
    def never_called(a<<|, b>>): pass
    def value(): return len(inspect.signature(never_called).parameters)
    {USE}""",
    source_that_is_read=f"""
    # lib.py
    import inspect
    def never_called():
        pass  # <<todo|done>>
    def value(): return inspect.getsource(never_called).count("to" + "do")
    {USE}""",
    docstring_that_is_read=f"""
    # lib.py
    def never_called():
        "<<1|2>>"
    def value(): return int(never_called.__doc__)
    {USE}""",
    doctest="""
    # lib.py
    def broken():
        '''
        >>> broken()
        <<1|2>>
        '''
        return 1
    """,
    constant_in_a_doctest="""
    # source.py
    N = <<1|2>>
    # lib.py
    def broken():
        '''
        >>> from PKG import source
        >>> source.N
        1
        '''
    """,
    constant_in_a_doctest_of_a_module_that_imports_it="""
    # source.py
    N = <<1|2>>
    # lib.py
    from . import source
    def broken():
        '''
        >>> source.N
        1
        '''
    """,
    import_in_executed_text=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    def value():
        exec("from PKG.source import N as n", globals())
        return n
    {USE}""",
    package_that_hides_a_module=f"""
    budget: 2
    # source.py
    N = 1
    # source/__init__.py
    <<|N = 2>>
    # lib.py
    from . import source
    def value(): return source.N
    {USE}""",
    module_that_was_sought=f"""
    budget: 2
    # local.py
    <<|N = 2>>
    # lib.py
    try:
        from .local import N
    except ImportError:
        N = 1
    def value(): return N
    {USE}""",
    module_deleted=f"""
    # source.py
    <<N = 1|>>
    # lib.py
    def value():
        from . import source
        return source.N
    {USE}""",
    module_renamed=f"""
    budget: 2
    # old.py
    <<N = 1|>>
    # new.py
    <<|N = 1>>
    # lib.py
    from .old import N
    def value(): return N
    {USE}""",
    import_swapped=f"""
    # one.py
    N = 1
    # two.py
    N = 2
    # lib.py
    from .<<one|two>> import N
    def value(): return N
    {USE}""",
    dynamic_import=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    import importlib
    def value(): return vars(importlib.import_module("PKG." + "SOURCE".lower()))[chr(78)]
    {USE}""",
    name_beside_code_run_in_another_namespace="""
    budget: 1
    # lib.py
    import types
    N = <<1|2>>
    def run(text): exec(text, types.ModuleType("made").__dict__)
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.N == 1
    def test_other(): lib.run("n = 1")
    """,
    code_run_in_the_namespace_of_another_module=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    from PKG import source
    def value(): return eval(chr(78), source.__dict__)
    {USE}""",
    code_run_with_a_copy_of_its_own_namespace=f"""
    # lib.py
    N = <<1|2>>
    def value(): return eval(chr(78), {{**globals()}})
    {USE}""",
    module_named_like_a_function_of_a_library="""
    budget: 1
    # dedent.py
    N = <<1|2>>
    # test_it.py
    import textwrap
    from PKG.dedent import N
    def test_broken(): assert N == 1
    def test_other(): textwrap.dedent("")
    """,
    name_of_a_test_file_that_other_code_spells="""
    budget: 1
    # lib.py
    def kind(): return "SPELLED"
    # test_it.py
    SPELLED = <<1|2>>
    def test_broken(): assert SPELLED == 1
    # test_other.py
    from PKG import lib
    def test_other(): lib.kind()
    """,
    name_of_a_test_file_that_other_code_looks_up="""
    # lib.py
    import sys
    def value(module): return getattr(sys.modules[module], "LOOKED_UP")
    # test_it.py
    from PKG import lib
    LOOKED_UP = <<1|2>>
    def test_broken(): assert lib.value(__name__) == 1
    """,
    file_run_by_its_path=f"""
    # source.py
    N = <<1|2>>
    # lib.py
    import runpy
    def value(): return runpy.run_path("PKG/source.py")[chr(78)]
    {USE}""",
    new_module_in_a_listed_package=f"""
    # plugins/__init__.py
    pass
    # plugins/first.py
    pass
    # plugins/second.py
    <<|pass>>
    # lib.py
    import pkgutil
    from . import plugins
    def value(): return len(list(pkgutil.iter_modules(plugins.__path__)))
    {USE}""",
    name_dropped_from_all=f"""
    # source.py
    __all__ = [<<"N"|>>]
    N = 1
    # lib.py
    N = 2
    from .source import *
    def value(): return N
    {USE}""",
    import_that_fails=f"""
    # lib.py
    <<|UNUSED = 1 / 0>>
    def value(): return 1
    {USE}""",
    parameters_from_a_constant="""
    # lib.py
    CASES = [1<<|, 2>>]
    # test_it.py
    import pytest
    from PKG.lib import CASES
    @pytest.mark.parametrize("n", CASES)
    def test_broken(n): assert n == 1
    """,
    parameter_behind_the_same_id="""
    # lib.py
    def cases(): return [dict(n=<<1|2>>)]
    # test_it.py
    import pytest
    from PKG.lib import cases
    @pytest.mark.parametrize("case", cases())
    def test_broken(case): assert case["n"] == 1
    """,
    skip_lifted="""
    budget: 1
    # lib.py
    READY = <<False|True>>
    # test_it.py
    import pytest
    from PKG import lib
    @pytest.mark.skipif(not lib.READY, reason="later")
    def test_broken(): assert False
    """,
    skip_condition_in_text="""
    budget: 1
    # lib.py
    READY = <<False|True>>
    # test_it.py
    import pytest
    from PKG import lib
    @pytest.mark.skipif("not lib.READY", reason="later")
    def test_broken(): assert False
    """,
    inherited_test="""
    # checks.py
    class Checks:
        def test_fine(self): assert self.n
        <<|def test_broken(self): assert self.n == 2>>
    # test_it.py
    from PKG.checks import Checks
    class TestOne(Checks):
        n = 1
    """,
    name_that_is_patched="""
    # lib.py
    <<def unused(): pass|>>
    def other(): pass
    # test_it.py
    from unittest import mock
    @mock.patch("PKG.lib.unused")
    def test_broken(unused): assert unused
    """,
    signature_that_a_mock_copies="""
    # lib.py
    class Client:
        def send(self, text<<|, to>>): pass
    # conftest.py
    import pytest
    from unittest import mock
    from PKG import lib
    DOUBLE = mock.create_autospec(lib.Client, instance=True)
    @pytest.fixture
    def client(): return DOUBLE
    # test_it.py
    def test_broken(client): client.send("hello")
    """,
    import_of_a_submodule_that_another_file_relies_on=f"""
    # sub.py
    N = 1
    # other.py
    <<import PKG.sub|N = 0>>
    # lib.py
    import PKG, PKG.other
    def value(): return PKG.sub.N
    {USE}""",
    import_that_led_to_a_submodule_of_a_library=f"""
    # parser.py
    from wsgiref import headers
    def parse(): pass
    # other.py
    <<from .parser import parse|N = 0>>
    # lib.py
    import wsgiref, PKG.other
    def value(): return len(wsgiref.headers.Headers([("a", "b")]))
    {USE}""",
    import_that_made_a_subclass=f"""
    # base.py
    class Base: pass
    # one.py
    from .base import Base
    class One(Base): pass
    # lib.py
    from .base import Base
    <<from .one import One|>>
    def value(): return len(Base.__subclasses__())
    {USE}""",
    abstract_method_added="""
    # base.py
    import abc
    class Base(abc.ABC):
        <<pass|@abc.abstractmethod
        def needed(self): pass>>
    # lib.py
    from .base import Base
    class One(Base): pass
    KINDS = {"one": One}
    # test_it.py
    from PKG.lib import KINDS
    def test_broken(): KINDS["one"]()
    """,
    method_removed_that_the_base_requires="""
    # lib.py
    import abc
    class Base(abc.ABC):
        @abc.abstractmethod
        def required(self): pass
    class One(Base):
        <<def required(self): pass|pass>>
    # test_it.py
    from PKG.lib import One
    def test_broken(): One()
    """,
)
