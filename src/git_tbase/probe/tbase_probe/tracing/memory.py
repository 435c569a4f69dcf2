"""Caches: a test that finds a value ready depends on all that went into it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from .functions import Function, Functions, words_in
from .heap import Heap, Root
from .project_paths import ProjectPaths
from .unpatched_os import os

if TYPE_CHECKING:
    from .recorder import Scope

VARIABLES: dict[bytes, bytes] = vars(os.environ)["_data"]


class Memory:
    def __init__(
        self,
        project_paths: ProjectPaths,
        functions: Functions,
        store: Callable[[Iterable[str]], str],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.heap = Heap(project_paths, functions)
        self.store = store
        self.on_fault = on_fault
        self.needs: dict[Root, set[str]] = {}
        self.labels: dict[Root, str] = {}
        self.by_name: dict[str, list[Root]] = {}
        self.asked: set[Function] = set()
        self.readers: dict[Function, list[Root]] = {}
        self.made: dict[str, str] = {}
        """A file outside the project -> the label for the work that first wrote it."""
        self.is_blind = False

    def watch(self, look: Callable[..., None], *args: object) -> None:
        """An odd object or another thread can upset a look at the heap. That must not reach the test."""
        try:
            look(*args)
        except Exception as error:
            self.is_blind = True
            self.on_fault(error)

    def exchange(self, scope: Scope) -> None:
        """Gives `scope` the needs of the caches that it may have read, and its own to those it filled."""
        if self.by_name:
            scope.needs.update(self.labels[root] for root in self._read_by(scope.functions))
        self.watch(self._note_filled, scope)
        if self.is_blind:
            scope.needs.add("opaque:")

    def _note_filled(self, scope: Scope) -> None:
        for root in self.heap.changed(self.heap.reach(scope.watches)):
            self.leave(root, scope)

    def keep_leavings(self, scope: Scope) -> None:
        """The files and variables that `scope` leaves behind may serve as caches too."""
        for name in scope.written.copy():
            self.leave(Root("file", name), scope)
        if made := [path for path in scope.made.copy() if path not in self.made and os.access(path, os.F_OK)]:
            self.made.update(dict.fromkeys(made, self.store(scope.needs - scope.own)))
        if scope.variables != VARIABLES:
            for variable, _ in VARIABLES.copy().items() - scope.variables.items():
                if variable != b"PYTEST_CURRENT_TEST":
                    self.leave(Root("variable", os.fsdecode(variable)), scope)

    def leave(self, root: Root, scope: Scope) -> None:
        if root not in self.needs:
            self.needs[root] = set()
            if root.name:
                self.by_name.setdefault(root.name, []).append(root)
                self.asked.clear()
        known = self.needs[root]
        new = scope.needs - known
        # A test's own code counts for the state of its own file alone.
        if not any(need.startswith(f"fn:{root.home}:") for need in scope.own):
            new -= scope.own
        if new:
            known |= new
            self.labels[root] = self.store([*new, *filter(None, [self.labels.get(root)])])
            known.add(self.labels[root])
        elif root not in self.labels:
            self.labels[root] = self.store(())

    def _read_by(self, functions: set[Function]) -> set[Root]:
        for function in functions - self.asked:
            self.asked.add(function)
            words = (words_in(function.code) | {function.qualname}).intersection(self.by_name)
            roots = [root for word in words for root in self.by_name[word] if self._reaches(function, root)]
            if roots:
                self.readers[function] = roots
        return {root for function in functions.intersection(self.readers) for root in self.readers[function]}

    def _reaches(self, function: Function, root: Root) -> bool:
        if root.kind == "member" or root.home == function.file:
            return True
        # By the module's name too, which a function may import for itself.
        module = root.home.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        imported = {part for name in function.code.co_names for part in name.split(".")}
        return root.kind == "global" and (module in imported or root.home in self.heap.reach([function.file]))
