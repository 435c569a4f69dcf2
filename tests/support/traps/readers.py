"""A changed value reaches its readers, wherever they hide, and not the other users of its class or module."""

from support.traps.notation import named

PLUGIN = """
    # registry.py
    PLUGINS = []
    # plugin.py
    from .registry import PLUGINS
    NAME = "plugin"
    PLUGINS.append(NAME)
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.COUNT == 1
    # test_plugin.py
    from PKG import plugin
    def test_plugin(): assert plugin.NAME
"""

TRAPS = named(
    attribute_that_one_method_reads="""
    budget: 1
    # lib.py
    class Client:
        RETRIES = <<3|4>>
        def get(self): return 1
        def retry(self): return self.RETRIES
    # test_it.py
    from PKG.lib import Client
    def test_other(): assert Client().get()
    def test_broken(): assert Client().retry() == 3
    """,
    attribute_with_a_namesake_in_another_class="""
    budget: 1
    # lib.py
    class Pipe:
        width = <<3|4>>
        def size(self): return self.width
    class Door:
        width = 1
        def size(self): return self.width
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.Door().size()
    def test_broken(): assert lib.Pipe().size() == 3
    """,
    attribute_that_a_library_reads_from_a_holder="""
    # lib.py
    class Limits:
        depth = <<3|4>>
        def describe(self): return self.depth
    class Holder:
        def __init__(self): self.limits = Limits()
    # test_it.py
    import string
    from PKG.lib import Holder
    def test_broken():
        text = "{0.limits." + "DEPTH".lower() + "}"
        assert string.Formatter().format(text, Holder()) == "3"
    """,
    method_added_to_a_dataclass="""
    budget: 1
    # lib.py
    import dataclasses
    @dataclasses.dataclass
    class Order:
        n: int = 1
        def total(self): return self.n
        <<|def refund(self): pass>>
    # test_it.py
    from PKG.lib import Order
    def test_other(): assert Order().total()
    def test_broken(): assert not hasattr(Order(), "refund")
    """,
    method_added_that_a_librarys_object_looks_for="""
    # lib.py
    import urllib.request
    class Handler:
        handler_order = 1
        def add_parent(self, parent): pass
        <<|def gopher_open(self, request): pass>>
    def schemes():
        opener = urllib.request.OpenerDirector()
        opener.add_handler(Handler())
        return list(opener.handle_open)
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.schemes() == []
    """,
    parameter_added_to_a_method_of_a_librarys_subclass="""
    budget: 1
    # lib.py
    import json
    class Encoder(json.JSONEncoder):
        def shout(self<<|, loudly=False>>): pass
    # test_it.py
    import pytest
    from PKG.lib import Encoder
    def test_other(): assert Encoder().encode(1)
    def test_broken():
        with pytest.raises(TypeError): Encoder().shout(True)
    """,
    parameter_added_to_an_inherited_constructor="""
    # lib.py
    class Shape:
        def __init__(self<<|, sides=0>>): pass
    class Square(Shape): pass
    SHAPES = dict(square=Square)
    # test_it.py
    import pytest
    from PKG.lib import SHAPES
    def test_broken():
        with pytest.raises(TypeError): SHAPES["square"](4)
    """,
    function_called_once_on_import="""
    budget: 1
    # lib.py
    def build(): return <<1|2>>
    def other(): return 1
    TABLE = build()
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.other()
    def test_broken(): assert lib.TABLE == 1
    """,
    function_called_on_import_that_fills_a_table="""
    budget: 2
    # lib.py
    SIZES = {}
    def fill(): SIZES["a"] = <<1|2>>
    DONE = fill()
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.SIZES["a"] == 1
    """,
    entry_in_a_table_of_another_module="""
    # lib.py
    QUOTAS = {}
    # plugin.py
    from .lib import QUOTAS
    QUOTAS["a"] = <<1|2>>
    # test_it.py
    from PKG import lib, plugin
    def test_broken(): assert lib.QUOTAS["a"] == 1
    """,
    constant_made_by_a_library_call="""
    # lib.py
    import hashlib
    SALT = hashlib.sha256(b"<<a|b>>").hexdigest()
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.SALT.startswith("ca97")
    """,
    import_with_a_common_name="""
    budget: 1
    # lib.py
    <<|import json>>
    def dump(): return <<"1"|json.dumps(2)>>
    # test_it.py
    import types
    from PKG import lib
    def test_other(): assert types.SimpleNamespace(**{"json": 1}).json
    def test_broken(): assert lib.dump() == "1"
    """,
    import_removed_that_a_test_patches="""
    # lib.py
    <<import shlex|>>
    def quoted(): return <<shlex.quote("a")|"a">>
    # test_it.py
    from unittest import mock
    import PKG.lib
    TARGET = "PKG.LIB".lower()
    @mock.patch(f"{TARGET}.shlex")
    def test_broken(replaced): assert replaced
    """,
    class_named_in_a_quoted_annotation="""
    # items.py
    class Item:
        __match_args__ = <<("a",)|("b",)>>
    # lib.py
    import dataclasses
    from .items import Item
    @dataclasses.dataclass
    class Basket:
        things: "list[Item]"
    # test_it.py
    import typing
    from PKG.lib import Basket
    def test_broken():
        (kind,) = typing.get_args(typing.get_type_hints(Basket)["things"])
        assert "'a'" in repr(vars(kind))
    """,
    class_imported_only_for_type_checkers="""
    # parts.py
    class Part:
        __match_args__ = <<("a",)|("b",)>>
    # lib.py
    from __future__ import annotations
    import dataclasses, typing
    if typing.TYPE_CHECKING:
        from .parts import Part
    @dataclasses.dataclass
    class Machine:
        piece: Part
    # test_it.py
    from PKG.lib import Machine
    def test_broken():
        from PKG import parts
        assert "'a'" in repr(vars(eval(Machine.__annotations__["piece"], vars(parts))))
    """,
    constant_that_a_fixture_takes_from_the_test_module="""
    # conftest.py
    import pytest
    @pytest.fixture
    def options(request): return [value for name, value in vars(request.module).items() if name.isupper()]
    # test_it.py
    SPEED = <<1|2>>
    def test_broken(options): assert options == [1]
    """,
    constant_of_a_module_taken_by_a_computed_name="""
    # limits.py
    CEILING = <<1|2>>
    # lib.py
    import sys
    def limit(module, kind): return getattr(sys.modules[module], kind.upper())
    # test_it.py
    import PKG.limits
    from PKG.lib import limit
    def test_broken(): assert limit("PKG.LIMITS".lower(), "ceiling") == 1
    """,
    fixture_overridden_in_one_file="""
    budget: 1
    # conftest.py
    import pytest
    @pytest.fixture
    def colour(): return "red"
    # test_it.py
    import pytest
    <<|@pytest.fixture
    def colour(): return "blue">>
    def test_broken(colour): assert colour == "red"
    # test_other.py
    def test_other(colour): assert colour == "red"
    """,
    docstring_of_a_registered_function="""
    budget: 1
    # lib.py
    ROUTES = {}
    def route(f):
        ROUTES[f.__name__] = f
        return f
    @route
    def page():
        "<<Old|New>>"
    def other(): return 1
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.other()
    def test_broken(): assert lib.ROUTES["page"].__doc__ == "Old"
    """,
    docstring_of_a_method_that_a_library_reads="""
    # lib.py
    class Shell:
        def greet(self):
            "<<Old|New>>"
    # test_it.py
    from PKG.lib import Shell
    def test_broken():
        import xmlrpc.server
        server = xmlrpc.server.SimpleXMLRPCDispatcher()
        server.register_instance(Shell())
        assert server.system_methodHelp("GREET".lower()) == "Old"
    """,
    docstring_that_a_standard_base_prints="""
    budget: 1
    # lib.py
    import cmd
    class Prompt(cmd.Cmd):
        def do_add(self, arg):
            '<<Add an item.|Add one.>>'
    def other(): return 1
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.other()
    def test_broken(capsys):
        lib.Prompt().onecmd("help add")
        assert "an item" in capsys.readouterr().out
    """,
    method_that_a_protocol_asks_for="""
    budget: 1
    # lib.py
    from typing import Protocol, runtime_checkable
    @runtime_checkable
    class Exportable(Protocol):
        def export_rows(self): ...
    class Report:
        <<def export_rows(self): return []|pass>>
    def can_export(value): return isinstance(value, Exportable)
    # test_it.py
    from PKG import lib
    def test_other(): assert not lib.can_export(1)
    def test_broken(): assert lib.can_export(lib.Report())
    """,
    method_added_to_a_protocol="""
    budget: 1
    # lib.py
    from typing import Protocol, runtime_checkable
    class Memory:
        def fetch_row(self): return 1
    @runtime_checkable
    class Store(Protocol):
        def fetch_row(self): ...
        <<|def put_row(self): ...>>
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.Memory()
    def test_broken(): assert isinstance(lib.Memory(), lib.Store)
    """,
    import_removed_that_filled_a_registry_in_time=f"""
    # lib.py
    <<from . import plugin|>>
    from .registry import PLUGINS
    COUNT = len(PLUGINS)
    {PLUGIN}""",
    import_added_that_fills_a_registry_too_soon=f"""
    # lib.py
    <<|from .plugin import NAME>>
    from .registry import PLUGINS
    COUNT = len(PLUGINS) + 1
    <<|def name(): return NAME>>
    {PLUGIN}""",
)
