"""What a test passes on by storing into a lasting object, and what it does not."""

from support.traps.notation import named
from support.traps.shared_work import SOURCE, USE


def beside(first, later):
    """A test that the change breaks does `first` as well. That must not tie the `later` test to it."""
    return f"""{SOURCE}
    # test_it.py
    from PKG import lib
    from PKG.source import compute
    def test_broken():
        {first}
        assert compute() == 1
    def test_later():
        {later}
    """


def after(first, later):
    """A test does `first` with the value, and the change breaks only the `later` one."""
    return f"""{SOURCE}
    # test_a.py
    from PKG import lib
    from PKG.source import compute
    def test_first():
        {first}
    # test_b.py
    from PKG import lib
    def test_broken():
        {later}
    """


APP = """
    # lib.py
    class App:
        mode = None
        def __init__(self): self._log = []
        def get(self): return self.mode
        def note(self, entry): self._log.append(entry)
        def last(self, kind): return getattr(self, "_" + kind)[-1]
    APP = App()
"""
POOL = """
    # lib.py
    import threading, time
    from concurrent.futures import ThreadPoolExecutor
    from . import source
    LOCAL, POOL = threading.local(), ThreadPoolExecutor(1)
    def connection(make):
        if not hasattr(LOCAL, "n"): LOCAL.n = make()
        return LOCAL.n
    def value(make=source.compute): return POOL.submit(connection, make).result()
    def rest(): time.sleep(0.5)  # On a busy machine, the thread would end its work during the next test.
    # test_z.py
    from PKG import lib
    def test_stop(): lib.POOL.shutdown()
"""
MANY_HITS = "[lib.connection(int) for _ in range(60)]; lib.value(int); lib.rest()"
HOOK = """
    # conftest.py
    import contextvars, pytest
    MARKS = contextvars.ContextVar("marks")
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(item):
        MARKS.set([mark.args for mark in item.iter_markers()])
        yield
    def pytest_runtest_teardown(): MARKS.set(None)
    @pytest.fixture(scope="module")
    def wide(): return MARKS.get()
"""
SERVER = """
    # lib.py
    import functools, queue, threading
    ASKED, ANSWERED = queue.Queue(), queue.Queue()
    def serve():
        while ASKED.get(): ANSWERED.put(<<1|2>>)
    def ask(): return ASKED.put(True) or ANSWERED.get()
    value, THREAD = functools.cache(ask), threading.Thread(target=serve, daemon=True)
    # test_0.py
    from PKG import lib
    def test_start(): lib.THREAD.start() or lib.ask()
"""

TRAPS = named(
    cache_in_a_worker_thread=f"""
    budget: 2{POOL}{USE}""",
    cache_in_a_worker_thread_beside_other_work=f"""
    budget: 1{POOL}{beside("lib.value(int)", "lib.value(int)")}""",
    cache_in_another_thread=f"""
    budget: 1{POOL}{beside("lib.value(); lib.rest()", "assert lib.connection(int) == 0")}""",
    cache_in_a_new_thread_after_many_hits=f"""
    budget: 1{POOL}{beside(MANY_HITS, "assert lib.connection(int) == 0")}""",
    cache_in_a_new_thread_after_many_hits_that_is_read=POOL
    + after("[lib.connection(int) for _ in range(60)]; lib.value(compute)", "assert lib.value(int) == 1"),
    value_of_a_hook_that_a_wide_fixture_reads=f"""
    budget: 1{HOOK}
    # test_it.py
    def test_broken(wide): assert <<1|2>> == 1
    def test_later(wide): pass
    """,
    mark_that_a_hook_hands_to_a_wide_fixture=f"""{HOOK}
    # base.py
    import pytest
    class Base:
        @pytest.mark.filterwarnings("<<default|ignore>>")
        def test_first(self, wide): pass
    # test_it.py
    from PKG.base import Base
    class TestIt(Base): pass
    def test_broken(wide): assert wide == [("default",)]
    """,
    value_that_a_test_stores_before_it_asks_for_a_wide_fixture=f"""{HOOK}
    # test_it.py
    from PKG.conftest import MARKS
    def test_first(request):
        MARKS.set([<<1|2>>])
        request.getfixturevalue("wide")
    def test_broken(wide): assert wide == [1]
    """,
    cache_of_a_coroutine_beside_other_work=f"""
    budget: 1
    # lib.py
    import asyncio
    KEPT = dict()
    async def fetch():
        await asyncio.sleep(0)
        if not KEPT: KEPT["n"] = 5
        return KEPT["n"]
    def value(): return asyncio.run(fetch())
    {beside("lib.value()", "assert lib.value()")}""",
    cache_that_a_waiting_thread_fills=f"""
    budget: 4{SERVER}
    # test_a.py
    from PKG import lib
    def test_first(): assert lib.value()
    # test_b.py
    from PKG import lib
    def test_broken(): assert lib.value() == 1
    # test_c.py
    from PKG import lib
    def test_stop(): lib.ASKED.put(False) or lib.THREAD.join()
    """,
    cache_behind_a_built_in_method=f"""
    # lib.py
    from .source import compute
    class Table(dict):
        def __missing__(self, key): return self.setdefault(key, compute())
    look_up = Table().__getitem__
    def value(): return look_up("n")
    {USE}""",
    cache_that_is_hit_and_then_reset=f"""
    # lib.py
    from .source import compute
    N = None
    def value():
        global N
        if N is None: N = compute()
        return N
    def reset():
        global N
        N = None
    {after("lib.value()", "n = lib.value(); lib.reset(); assert n == 1")}""",
    cache_of_a_value_that_was_put_back=f"""{APP}
    KEPT = dict()
    def value():
        if not KEPT: KEPT["n"] = APP.get()
        return KEPT["n"]
    {after("lib.APP.mode = compute(); lib.value(); del lib.APP.mode", "assert lib.value() == 1")}""",
    cache_of_a_context_variable="""
    # lib.py
    import contextvars
    MODE, KEPT = contextvars.ContextVar("mode"), dict()
    def value():
        if not KEPT: KEPT["n"] = MODE.get()
        return KEPT["n"]
    """
    + after("token = lib.MODE.set(compute()); lib.value(); lib.MODE.reset(token)", "assert lib.value() == 1"),
    value_that_is_overwritten_before_it_is_read=f"""
    budget: 1{APP}
    {beside("lib.APP.mode = 'a'", "lib.APP.mode = 'b'; assert lib.APP.get() == lib.APP.mode")}""",
    value_that_is_read_before_it_is_overwritten=APP
    + after("lib.APP.mode = compute()", "n = lib.APP.get(); lib.APP.mode = 5; assert lib.APP.get() * n == 5"),
    list_that_is_emptied_before_it_is_read=f"""
    budget: 1
    # lib.py
    LOG = []
    def reset(): LOG.clear()
    def count(): return len(LOG)
    {beside("lib.LOG.append(0)", "lib.reset(); lib.LOG.append(1); assert lib.count() == 1")}""",
    private_log_that_is_not_read=f"\n    budget: 1{APP}{beside('lib.APP.note(0)', 'lib.APP.get()')}",
    log_that_is_read=APP + after("lib.APP.note(compute())", "lib.APP.note(0); assert lib.APP._log == [1, 0]"),
    log_that_is_read_by_a_computed_name=APP
    + after("lib.APP.note(compute())", "assert lib.APP.last('log') == 1"),
    cache_on_a_class_in_a_large_registry=f"""
    # lib.py
    from .source import compute
    KINDS = dict()
    def register(name, kind): KINDS.setdefault(name, []).append(kind)
    for n in range(30): register(n, type("Made", (), dict(kept=[])))
    def value():
        register(30, int)
        if not KINDS[7][0].kept: KINDS[7][0].kept.append(compute())
        return KINDS[7][0].kept[0]
    {USE}""",
    row_of_a_large_table="""
    # lib.py
    ROWS = [[] for _ in range(30)]
    """
    + after("lib.ROWS[7].append(compute())", "assert lib.ROWS[7] == [1]"),
    object_that_only_a_library_holds=f"""
    # lib.py
    import logging
    class Level(logging.Filter):
        def __init__(self, n): self.n = n
        def filter(self, record): return self.n == 1
    def add(n): logging.getLogger("PKG").addFilter(Level(n))
    def value(): return logging.getLogger("PKG").filter(logging.makeLogRecord(dict()))
    {after("lib.add(compute())", "assert lib.value()")}""",
)
