"""Work that the first test pays for, and that only a later test would notice going wrong."""

from support.traps.notation import named

SOURCE = """
    # source.py
    def compute(): return <<1|2>>
"""
USE = f"""{SOURCE}
    # test_a.py
    from PKG import lib
    def test_first(): assert lib.value()
    # test_b.py
    from PKG import lib
    def test_broken(): assert lib.value() == 1
"""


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
    set_up_module=f"""{SOURCE}
    # test_it.py
    from PKG.source import compute
    def setup_module():
        global N
        N = compute()
    def test_first(): assert N
    def test_broken(): assert N == 1
    """,
    fixture_that_sets_a_variable=f"""{SOURCE}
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
    registry_filled_by_another_files_import=f"""{SOURCE}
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
