"""Work that the first test pays for, and that only a later test would notice going wrong."""

from support.traps.notation import named

SOURCE = """
    # source.py
    def compute(): return <<1|2>>
"""


def twice(afterwards=""):
    """Two tests that ask `lib` for the value, of which only the first computes it."""
    return f"""{SOURCE}
    # test_a.py
    from PKG import lib
    def test_first(): assert lib.value()
    # test_b.py
    from PKG import lib
    def test_broken(): assert lib.value() == 1
    {afterwards}
    """


USE = twice("def test_unrelated(): assert lib.__name__")


def fixture_of(scope):
    return f"""{SOURCE}
    # test_it.py
    import pytest
    from PKG.source import compute
    @pytest.fixture(scope="{scope}")
    def n(): return compute()
    @pytest.fixture
    def indirect(request): return request.getfixturevalue("n")
    class TestIt:
        def test_first(self, n): assert n
        def test_broken(self, indirect): assert indirect == 1
    """


TRAPS = named(
    class_fixture=fixture_of("class"),
    module_fixture=fixture_of("module"),
    session_fixture=fixture_of("session"),
    set_up_class=f"""{SOURCE}
    # test_it.py
    import unittest
    from PKG.source import compute
    class Checks(unittest.TestCase):
        @classmethod
        def setUpClass(cls): cls.n = compute()
        def test_a_first(self): assert self.n
        def test_broken(self): assert self.n == 1
    """,
    set_up_module=f"""
    budget: 3
    {SOURCE}
    # test_it.py
    from PKG.source import compute
    def setup_module():
        global N
        N = compute()
    def test_first(): assert N
    def test_broken(): assert N == 1
    """,
    fixture_that_sets_a_variable=f"""
    budget: 3
    {SOURCE}
    # test_it.py
    import os, pytest
    from PKG.source import compute
    @pytest.fixture(scope="module", autouse=True)
    def variable():
        os.environ["PKG"] = str(compute())
        yield
        del os.environ["PKG"]
    def test_first(): assert os.environ["PKG"]
    def test_broken(): assert os.environ["PKG"] == "1"
    """,
    teardown_of_a_shared_fixture=f"""{SOURCE}
    # test_it.py
    import pytest
    from PKG.source import compute
    @pytest.fixture(scope="module")
    def checked():
        yield
        assert compute() == 1
    def test_first(checked): assert checked is None
    def test_broken(): assert True
    """,
    cache_inside_a_fixture=f"""{SOURCE}
    # test_it.py
    import functools, pytest
    from PKG.source import compute
    class Lazy:
        @functools.cached_property
        def n(self): return compute()
    @pytest.fixture(scope="module")
    def lazy(): return Lazy()
    def test_first(lazy): assert lazy.n
    def test_broken(lazy): assert lazy.n == 1
    """,
    functools_cache=f"""
    # lib.py
    import functools
    from .source import compute
    @functools.cache
    def value(): return compute()
    {USE}""",
    cache_made_by_a_call=f"""
    # lib.py
    import functools
    from .source import compute
    value = functools.lru_cache(maxsize=1)(compute)
    {USE}""",
    cached_method=f"""
    # lib.py
    import functools
    from .source import compute
    class Maker:
        @staticmethod
        @functools.lru_cache
        def make(): return compute()
    def value(): return Maker.make()
    {USE}""",
    cache_behind_a_cache=f"""
    # lib.py
    import functools
    from .source import compute
    inner = functools.cache(compute)
    @functools.cache
    def value(): return inner()
    # test_0.py
    from PKG import lib
    def test_earliest(): assert lib.inner()
    {USE}""",
    cached_object_that_is_filled_later=f"""
    # lib.py
    import functools
    from .source import compute
    @functools.lru_cache
    def shelf(): return dict()
    def value():
        if "n" not in shelf(): shelf()["n"] = compute()
        return shelf()["n"]
    # test_0.py
    from PKG import lib
    def test_earliest(): assert lib.shelf() is not None
    {USE}""",
    weak_dictionary=f"""
    # lib.py
    import weakref
    from .source import compute
    class Key: pass
    KEY, KEPT = Key(), weakref.WeakKeyDictionary()
    def value():
        if KEY not in KEPT: KEPT[KEY] = compute()
        return KEPT[KEY]
    {USE}""",
    dictionary=f"""
    # lib.py
    from .source import compute
    KEPT = dict()
    def value():
        if "n" not in KEPT: KEPT["n"] = compute()
        return KEPT["n"]
    {USE}""",
    dictionary_of_another_module=f"""
    # shelf.py
    KEPT = dict()
    def kept(key, make):
        if key not in KEPT: KEPT[key] = make()
        return KEPT[key]
    # lib.py
    from .shelf import kept
    from .source import compute
    def value(): return kept("n", compute)
    {USE}""",
    memoizing_decorator=f"""
    # lib.py
    from .source import compute
    def memoize(f):
        kept = []
        def wrapper():
            if not kept: kept.append(f())
            return kept[0]
        return wrapper
    @memoize
    def value(): return compute()
    {USE}""",
    mutable_default=f"""
    # lib.py
    from .source import compute
    def value(kept=[]):
        if not kept: kept.append(compute())
        return kept[0]
    {USE}""",
    function_attribute=f"""
    # lib.py
    from .source import compute
    def value():
        if not hasattr(value, "n"): value.n = compute()
        return value.n
    {USE}""",
    lazy_global=f"""
    # lib.py
    from .source import compute
    N = None
    def value():
        global N
        if N is None: N = compute()
        return N
    {USE}""",
    global_behind_a_flag=f"""
    # lib.py
    from .source import compute
    N, STALE = 7, True
    def value():
        global N, STALE
        if STALE: N, STALE = compute(), False
        return N
    {USE}""",
    function_that_replaces_itself=f"""
    # lib.py
    from .source import compute
    def value():
        global value
        n = compute()
        value = lambda: n
        return n
    {USE}""",
    singleton=f"""
    # lib.py
    from .source import compute
    class Only:
        _instance = None
        def __new__(cls):
            if cls._instance is None:
                cls._instance = super().__new__(cls)
                cls._instance.n = compute()
            return cls._instance
    def value(): return Only().n
    {USE}""",
    lazy_attribute=f"""
    # lib.py
    from .source import compute
    class Lazy:
        __slots__ = ("n",)
        def get(self):
            if not hasattr(self, "n"): self.n = compute()
            return self.n
    LAZY = Lazy()
    def value(): return LAZY.get()
    {USE}""",
    thread_local=f"""
    # lib.py
    import threading
    from .source import compute
    LOCAL = threading.local()
    def value():
        if not hasattr(LOCAL, "n"): LOCAL.n = compute()
        return LOCAL.n
    {USE}""",
    cache_in_a_variable=f"""
    # lib.py
    import os
    from .source import compute
    def value():
        if "PKG" not in os.environ: os.environ["PKG"] = str(compute())
        return int(os.environ["PKG"])
    {USE}""",
    cache_in_a_temporary_file=f"""
    # lib.py
    import pathlib, tempfile
    from .source import compute
    FOLDER = tempfile.TemporaryDirectory()
    def value():
        kept = pathlib.Path(FOLDER.name, "n")
        if not kept.exists(): kept.write_text(str(compute()))
        return int(kept.read_text())
    {USE}""",
    lazy_import=f"""
    # heavy.py
    from .source import compute
    N = compute()
    # lib.py
    def value():
        from . import heavy
        return heavy.N
    {USE}""",
    lazy_module_attribute=f"""
    # lib.py
    from .source import compute
    def __getattr__(name):
        if name != "value": raise AttributeError(name)
        n = compute()
        globals()[name] = lambda: n
        return globals()[name]
    {USE}""",
    cache_that_is_handed_its_value=f"""
    # lib.py
    from .source import compute
    KEPT = dict()
    def put(key, n):
        if n is not None: KEPT[key] = str(n)
        return KEPT[key]
    def value(): return int(KEPT["n"] if "n" in KEPT else put("n", compute()))
    {USE}""",
    cache_that_is_filled_by_a_builtin=f"""
    # lib.py
    import heapq
    from .source import compute
    KEPT = []
    def value():
        if not KEPT: heapq.heappush(KEPT, compute())
        return KEPT[0]
    {USE}""",
    cache_in_a_wide_table=f"""
    # lib.py
    from .source import compute
    class Lazy:
        n = None
        def get(self):
            self.n = self.n or compute()
            return self.n
    TABLE = [[Lazy()] for _ in range(3000)]
    def value(): return TABLE[-1][0].get()
    {USE}""",
    cache_far_from_its_name=f"""
    # lib.py
    from .source import compute
    KEPT = [[[[[[[[[[[[]]]]]]]]]]]]
    def value():
        inner = KEPT
        for _ in range(11): inner = inner[0]
        if not inner: inner.append(compute())
        return inner[0]
    {USE}""",
    cache_that_is_refilled_in_place=f"""
    # lib.py
    from .source import compute
    KEPT = dict(n=None)
    def value():
        KEPT["n"] = KEPT["n"] or compute()
        return KEPT["n"]
    {USE}""",
    cache_with_many_misses=f"""
    # lib.py
    import functools
    from .source import compute
    @functools.cache
    def entry(key): return compute() if key == 99 else 0
    def value(): return sum(map(entry, range(100)))
    {USE}""",
    cache_on_a_subclass=f"""
    # lib.py
    from .source import compute
    class Base:
        def get(self):
            if "n" not in vars(type(self)): type(self).n = compute()
            return self.n
    KINDS = dict(only=type("Made", (Base,), dict()))
    def value(): return KINDS["only"]().get()
    {USE}""",
    attribute_that_is_set_when_missed=f"""
    # lib.py
    from .source import compute
    class Settings:
        def __getattr__(self, name):
            if name != "n": raise AttributeError(name)
            setattr(self, name, compute())
            return vars(self)[name]
    SETTINGS = Settings()
    def value(): return SETTINGS.n
    {USE}""",
    dictionary_that_fills_itself=f"""
    # lib.py
    import collections
    from .source import compute
    KEPT = collections.defaultdict(compute)
    def value(): return KEPT["n"]
    {USE}""",
    cache_that_a_coroutine_fills=f"""
    # lib.py
    import asyncio
    from .source import compute
    KEPT = dict()
    async def fetch():
        await asyncio.sleep(0)
        if not KEPT: KEPT["n"] = compute()
        return KEPT["n"]
    def value(): return asyncio.run(fetch())
    {USE}""",
    generator_that_outlives_a_test=f"""
    # lib.py
    from .source import compute
    def numbers():
        n = compute()
        while True:
            yield n
    NUMBERS = numbers()
    def value(): return next(NUMBERS)
    {USE}""",
    logger_that_is_set_up_once=f"""
    # lib.py
    import logging
    from .source import compute
    def value():
        logger = logging.getLogger("PKG")
        if not logger.handlers: logger.addHandler(logging.NullHandler(compute()))
        return logger.handlers[0].level
    {USE}""",
    import_removed_whose_effect_another_file_relied_on="""
    budget: 3
    # registry.py
    HANDLERS = {}
    # plugin.py
    from .registry import HANDLERS
    HANDLERS["a"] = 1
    # app.py
    <<from . import plugin|>>
    NAME = "shop"
    # test_a.py
    from PKG import app
    def test_name(): assert app.NAME
    # test_b.py
    from PKG.registry import HANDLERS
    def test_broken(): assert HANDLERS["a"] == 1
    """,
    file_removed_whose_import_another_file_relied_on="""
    budget: 3
    # registry.py
    HANDLERS = {}
    # plugin.py
    from .registry import HANDLERS
    HANDLERS["a"] = 1
    # test_a.py
    <<from PKG import plugin
    def test_plugin(): assert plugin|>>
    # test_b.py
    from PKG.registry import HANDLERS
    def test_broken(): assert HANDLERS["a"] == 1
    """,
    cache_beside_other_work="""
    # lib.py
    import functools
    KEPT, LOG = dict(), []
    def rare(): return <<1|2>>
    @functools.cache
    def first(): return 5
    def second():
        if "n" not in KEPT: KEPT["n"] = 5
        return KEPT["n"]
    def common():
        LOG.append(0)
        return first() + second()
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.rare() == 1 and lib.common()
    def test_unrelated(): assert lib.common()
    """,
    registry_filled_by_another_files_import=f"""
    budget: 2
    {SOURCE}
    # lib.py
    HANDLERS = dict()
    def register(n): HANDLERS["n"] = n
    def value(): return HANDLERS["n"]
    # plugin.py
    from . import lib, source
    lib.register(source.compute())
    # test_it.py
    from PKG import lib, plugin
    def test_broken(): assert lib.value() == 1
    """,
)
