"""Following unittest's loader, to know each test's file and to leave unwanted files unloaded."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from types import ModuleType
from typing import TYPE_CHECKING, Any
from unittest import SkipTest, TestLoader
from unittest import loader as _loader

from ..report.scopes import LOADING
from ..watching.watcher import Stopped
from ..wrapping import wrap
from .suites import Place, place_of, set_place, tests_in

if TYPE_CHECKING:
    from .protocols import TestSession

DEFAULT_PATTERN = "test*.py"
PACKAGE = "__init__.py"
loader_module: Any = _loader


class Loading:
    """Wraps the loader.

    A test belongs to the module that the loader found it in, also if that module's `load_tests` took it from
    elsewhere. A package's `load_tests` that only discovers the usual files below it leaves them their tests.
    """

    def __init__(self, session: TestSession) -> None:
        self.session = session
        self.may_skip = True
        """Whether files that the plan does not want may stay unloaded."""
        self.has_skipped = False
        self.pattern = DEFAULT_PATTERN
        self.open: list[str] = []
        """The files that are being loaded, outermost first."""
        self.loaded: dict[str, None] = {}

    def install(self) -> None:
        wrappers: dict[str, Callable[..., Any]] = {
            "discover": self.discover,
            "_find_test_path": self.find_test_path,
            "loadTestsFromName": self.load_name,
            "loadTestsFromModule": self.load_module,
        }
        for method, wrapper in wrappers.items():
            wrap(TestLoader, method, self.session.outside_tests(wrapper))
        wrap(loader_module, "_make_failed_import_test", _keeping_the_error)

    def discover(
        self,
        original: Any,
        loader: Any,
        start_dir: str,
        pattern: str = DEFAULT_PATTERN,
        *rest: Any,
        **named: Any,
    ) -> Any:
        if pattern and not self.open:
            self.pattern = pattern
            self.session.observer.discovering(pattern)
        return original(loader, start_dir, pattern, *rest, **named)

    def find_test_path(
        self, original: Any, loader: Any, path: str, pattern: str, *rest: Any, **named: Any
    ) -> Any:
        """Discovery calls this for each file and folder. It returns their tests, and whether to descend."""
        name = os.path.basename(path)
        if os.path.isdir(path):
            source = os.path.join(path, PACKAGE)
            is_loaded = os.path.isfile(source)
        else:
            source = path
            is_loaded = loader_module.VALID_MODULE_NAME.match(name) and loader._match_path(
                name, path, pattern
            )
        if self.open and (pattern != self.pattern or not _is_package(self.open[-1])):
            self.session.observer.searching(path)
        file = self.own_file(source) if is_loaded else None
        if file is None:
            return original(loader, path, pattern, *rest, **named)
        if self.is_skipped(file):
            self.has_skipped = self.may_skip
            return None, False
        with self.loading(file) as claim:
            tests, descend = original(loader, path, pattern, *rest, **named)
            return claim(tests), descend

    def load_name(self, original: Any, loader: Any, name: str, module: ModuleType | None = None) -> Any:
        file = self.own_file(_source_of(name) if module is None else getattr(module, "__file__", None))
        if file is None:
            return original(loader, name, module)
        if self.is_skipped(file):
            self.has_skipped = self.may_skip
            return loader.suiteClass()
        with self.loading(file) as claim:
            # Unlike discovery, the loader lets these end the run, which would hide all the other files.
            try:
                return claim(original(loader, name, module))
            except SkipTest as skip:
                return claim(loader_module._make_skipped_test(name, skip, loader.suiteClass))
            except (Exception, Stopped) as error:
                return claim(loader.suiteClass([loader_module._FailedTest(name, error)]))

    def load_module(self, original: Any, loader: Any, module: Any, *rest: Any, **named: Any) -> Any:
        file = self.own_file(getattr(module, "__file__", None))
        if file is None:
            return original(loader, module, *rest, **named)
        with self.loading(file) as claim:
            return claim(original(loader, module, *rest, **named))

    def own_file(self, source: str | None) -> str | None:
        """The project's file at `source`, unless its tests belong to a file that is being loaded."""
        file = self.session.project_file(source) if source else None
        if file is None or not self.open:
            return file
        outer = self.open[-1]
        is_below = _is_package(outer) and file != outer and file.startswith(outer.removesuffix(PACKAGE))
        is_usual = _is_package(file) or fnmatch(posixpath.basename(file), self.pattern)
        return file if is_below and is_usual else None

    def is_skipped(self, file: str) -> bool:
        wanted = self.session.wanted
        if wanted.forbids(file):
            return True
        if not self.may_skip:
            return False
        if _is_package(file):
            return wanted.files is not None and posixpath.dirname(file) not in wanted.folders
        return not wanted.wants(file)

    @contextmanager
    def loading(self, file: str) -> Iterator[Callable[[Any], Any]]:
        """Load `file`. Yields a function that gives it the tests of a suite which belong to no other."""
        scopes = self.session.process.scopes

        def claim(suite: Any) -> Any:
            for test in tests_in(suite):
                scopes.caught(load_error(test))
                if place_of(test) is None:
                    set_place(test, Place(file))
            return suite

        self.loaded[file] = None
        self.open.append(file)
        try:
            with scopes.inside(LOADING, file), self.session.observer.loading(file):
                yield claim
        finally:
            self.open.pop()


def _is_package(file: str) -> bool:
    return posixpath.basename(file) == PACKAGE


def _source_of(name: str) -> str | None:
    """The file of the module that a dotted name starts with. Importing would run it."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            stem = os.path.join(folder, *parts[:length])
            for path in (os.path.join(stem, PACKAGE), f"{stem}.py"):
                if os.path.isfile(path):
                    return path
    return None


def _keeping_the_error(original: Any, *args: Any) -> Any:
    """Keep the exception of a failed import, of which the loader keeps only the text."""
    suite, message = original(*args)
    for test in tests_in(suite):
        test._tbase_error = sys.exc_info()[1]
    return suite, message


def load_error(test: Any) -> BaseException | None:
    """The exception, if `test` is the loader's stand-in for something that did not load."""
    if not isinstance(test, loader_module._FailedTest):
        return None
    error: BaseException = vars(test).get("_tbase_error") or test._exception
    return error


def is_skipped_module(test: Any) -> bool:
    """Whether `test` is the loader's stand-in for a module that raised `SkipTest`."""
    return type(test).__name__ == "ModuleSkipped" and type(test).__module__ == "unittest.loader"
