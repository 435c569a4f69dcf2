"""Traps for the unittest runner. `notation.py` says how they are written; `Case` is `unittest.TestCase`."""

from support.traps.notation import named_cases

TRAPS = named_cases(
    function_body="""
        budget: 1
        # lib.py
        def value(): return <<1|2>>
        def other(): return 1
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            def test_broken(self): assert lib.value() == 1
            def test_other(self): assert lib.other() == 1
    """,
    constant_in_a_subtest="""
        budget: 1
        # lib.py
        RATES = [1, <<2|-2>>]
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            def test_broken(self):
                for rate in lib.RATES:
                    with self.subTest(rate): assert rate > 0
            def test_other(self): pass
    """,
    cleanup="""
        budget: 1
        # lib.py
        def close(): <<pass|raise OSError>>
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            def test_broken(self): self.addCleanup(lib.close)
            def test_other(self): pass
    """,
    class_set_up_serves_the_later_tests="""
        budget: 2
        # lib.py
        def value(): return <<1|2>>
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            @classmethod
            def setUpClass(cls): cls.value = lib.value()
            def test_a(self): pass
            def test_broken(self): assert self.value == 1
        class Other(Case):
            def test_other(self): pass
    """,
    module_set_up="""
        budget: 2
        # lib.py
        def value(): return <<1|2>>
        # test_it.py
        from cases import Case
        from PKG import lib
        def setUpModule():
            global VALUE
            VALUE = lib.value()
        class A(Case):
            def test_a(self): pass
        class It(Case):
            def test_broken(self): assert VALUE == 1
        # test_other.py
        from cases import Case
        class Other(Case):
            def test_other(self): pass
    """,
    new_module_set_up="""
        budget: 1
        # test_it.py
        from cases import Case
        <<|def setUpModule(): raise OSError>>
        class It(Case):
            def test_broken(self): pass
    """,
    new_set_up_in_a_base_class="""
        budget: 1
        # base.py
        from cases import Case
        class Base(Case):
            limit = 1
            <<|def setUp(self): raise OSError>>
        # test_it.py
        from cases import Case
        from PKG.base import Base
        class It(Base):
            def test_broken(self): pass
        class Other(Case):
            def test_other(self): pass
    """,
    class_teardown="""
        budget: 1
        # lib.py
        def close(): <<pass|raise OSError>>
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            @classmethod
            def tearDownClass(cls): lib.close()
            def test_it(self): pass
        class Other(Case):
            def test_other(self): pass
    """,
    module_cleanup="""
        budget: 1
        # lib.py
        def close(): <<pass|raise OSError>>
        # test_it.py
        import unittest
        from PKG import lib
        def setUpModule(): unittest.addModuleCleanup(lib.close)
        class It(unittest.TestCase):
            def test_it(self): pass
    """,
    value_kept_on_the_class="""
        budget: 2
        # lib.py
        def value(): return <<1|2>>
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case):
            kept = None
            def value(self):
                if type(self).kept is None: type(self).kept = lib.value()
                return self.kept
            def test_a(self): self.value()
            def test_broken(self): assert self.value() == 1
        class Other(Case):
            def test_other(self): pass
    """,
    inherited_test="""
        budget: 1
        # checks.py
        class Checks:
            def test_broken(self): assert <<1|0>>
            def test_other(self): pass
        # test_it.py
        from cases import Case
        from PKG.checks import Checks
        class It(Checks, Case): pass
    """,
    new_inherited_test="""
        # checks.py
        class Checks:
            def test_other(self): pass
            <<|def test_broken(self): assert 0>>
        # test_it.py
        from cases import Case
        from PKG.checks import Checks
        class It(Checks, Case): pass
    """,
    generated_test="""
        # lib.py
        NAMES = ["other"<<|, "broken">>]
        # test_it.py
        from cases import Case
        from PKG import lib
        class It(Case): pass
        for name in lib.NAMES:
            setattr(It, f"test_{name}", lambda self, name=name: self.assertEqual(name, "other"))
    """,
    skip_lifted="""
        budget: 1
        # lib.py
        READY = <<False|True>>
        # test_it.py
        import unittest
        from PKG import lib
        class It(unittest.TestCase):
            @unittest.skipUnless(lib.READY, "not yet")
            def test_broken(self): assert 0
            def test_other(self): pass
    """,
    class_skip_lifted="""
        budget: 1
        # lib.py
        def is_ready(): return <<False|True>>
        # test_it.py
        import unittest
        from PKG import lib
        class It(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                if not lib.is_ready(): raise unittest.SkipTest
            def test_broken(self): assert 0
    """,
    expected_failure_that_passes="""
        budget: 1
        # lib.py
        def value(): return <<1|2>>
        # test_it.py
        import unittest
        from PKG import lib
        class It(unittest.TestCase):
            @unittest.expectedFailure
            def test_broken(self): assert lib.value() == 2
            def test_other(self): pass
    """,
    coroutine="""
        budget: 1
        # lib.py
        async def value(): return <<1|2>>
        # test_it.py
        import unittest
        from PKG import lib
        class It(unittest.IsolatedAsyncioTestCase):
            async def test_broken(self): assert await lib.value() == 1
            async def test_other(self): pass
    """,
    file_that_no_longer_loads="""
        # lib.py
        <<VALUE|OTHER>> = 1
        # test_it.py
        from cases import Case
        from PKG.lib import VALUE
        class It(Case):
            def test_it(self): pass
    """,
    new_file="""
        budget: 0
        # test_old.py
        from cases import Case
        class Old(Case):
            def test_other(self): pass
        # tests.py
        <<|from cases import Case
        class It(Case):
            def test_broken(self): assert 0>>
    """,
    folder_that_becomes_a_package="""
        # deep/__init__.py
        <<|"Now it is searched.">>
        # deep/test_it.py
        from cases import Case
        class It(Case):
            def test_broken(self): assert 0
    """,
    new_package_that_does_not_load="""
        # deep/__init__.py
        <<|from PKG import missing>>
    """,
    new_test_in_a_package="""
        # __init__.py
        from cases import Case
        <<|class It(Case):
            def test_broken(self): assert 0>>
    """,
    doctest_of_a_function="""
        budget: 1
        # lib.py
        def broken():
            '''
            >>> broken()
            1
            '''
            return <<1|2>>
        def other():
            '''
            >>> other()
            1
            '''
            return 1
        # test_it.py
        from doctest import DocTestSuite
        def load_tests(loader, tests, pattern): return DocTestSuite("PKG.lib")
    """,
    doctest_of_a_constant="""
        budget: 1
        # lib.py
        LIMIT = <<1|2>>
        def broken():
            '''
            >>> LIMIT
            1
            '''
        # test_it.py
        from doctest import DocTestSuite
        def load_tests(loader, tests, pattern): return DocTestSuite("PKG.lib")
    """,
    doctest_of_an_attribute_elsewhere="""
        budget: 1
        # things.py
        class Thing:
            size = <<1|2>>
        # lib.py
        from PKG import things
        def broken():
            '''
            >>> broken().size
            1
            '''
            return things.Thing()
        # test_it.py
        from doctest import DocTestSuite
        def load_tests(loader, tests, pattern): return DocTestSuite("PKG.lib")
    """,
    edited_doctest="""
        # lib.py
        def broken():
            '''
            >>> broken()
            <<1|2>>
            '''
            return 1
        # test_it.py
        from doctest import DocTestSuite
        def load_tests(loader, tests, pattern): return DocTestSuite("PKG.lib")
    """,
    new_doctest="""
        # lib.py
        def broken():
            <<pass|>>
            '''
            >>> broken()
            2
            '''
            return 1
        # test_it.py
        from doctest import DocTestSuite
        def load_tests(loader, tests, pattern): return DocTestSuite("PKG.lib")
    """,
    doctest_in_prose="""
        budget: 1
        # broken.rst
        >>> 1
        <<1|2>>
        # test_it.py
        from doctest import DocFileSuite
        def load_tests(loader, tests, pattern): return DocFileSuite("broken.rst")
    """,
    load_tests_takes_another_modules_class="""
        budget: 1
        # checks.py
        from cases import Case
        class It(Case):
            def test_broken(self): assert <<1|0>>
            def test_other(self): pass
        # test_all.py
        def load_tests(loader, tests, pattern): return loader.loadTestsFromName("PKG.checks")
    """,
    load_tests_discovers_a_new_file="""
        # check_new.py
        <<|from cases import Case
        class It(Case):
            def test_broken(self): assert 0>>
        # test_all.py
        import os
        def load_tests(loader, tests, pattern):
            return loader.discover(os.path.dirname(__file__), "check_*.py")
    """,
    packages_load_tests_stops_hiding="""
        # __init__.py
        <<def load_tests(loader, tests, pattern): return tests|"All is found.">>
        # test_it.py
        from cases import Case
        class It(Case):
            def test_broken(self): assert 0
    """,
    suite_with_work_of_its_own="""
        # lib.py
        def value(): return <<1|2>>
        # test_it.py
        import unittest
        from PKG import lib
        class Served(unittest.TestSuite):
            def run(self, result):
                It.value = lib.value()
                return super().run(result)
        class It(unittest.TestCase):
            def test_a(self): pass
            def test_broken(self): assert self.value == 1
        def load_tests(loader, tests, pattern): return Served([tests])
    """,
    data_file="""
        budget: 1
        # rate.txt
        <<1|2>>
        # test_it.py
        from pathlib import Path
        from cases import Case
        class It(Case):
            def test_broken(self): assert int(Path(__file__).with_name("rate.txt").read_text()) == 1
            def test_other(self): pass
    """,
    child_process="""
        budget: 1
        # tool.py
        def main(): return <<0|1>>
        raise SystemExit(main())
        # test_it.py
        import subprocess, sys
        from cases import Case
        class It(Case):
            def test_broken(self): subprocess.run([sys.executable, "-m", "PKG.tool"], check=True)
            def test_other(self): pass
    """,
)
