"""Standing in for the functions of other modules, without being noticed and without importing them."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Any])


def as_import_machinery(function: F) -> F:
    """Give `function` importlib's file name, whose frames `warnings` leaves out of its stack levels."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def _named_like(wrapper: Any, original: Any) -> Any:
    """Do the work of `functools.update_wrapper`, which is slow to import."""
    vars(wrapper).update(getattr(original, "__dict__", {}), __wrapped__=original)
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        if hasattr(original, name):
            setattr(wrapper, name, getattr(original, name))
    return wrapper


def as_builtin(wrapper: Callable[..., Any], original: Callable[..., Any], module: str) -> Any:
    """Make `wrapper` pass for `original`: it pickles by name, and does not become a method in a class."""

    class Builtin:
        __call__ = staticmethod(wrapper)

        def __reduce__(self) -> str:
            return original.__name__

        def __repr__(self) -> str:
            return repr(original)

    builtin = _named_like(Builtin(), original)
    builtin.__module__ = module
    for supported in (
        os.supports_fd,
        os.supports_dir_fd,
        os.supports_follow_symlinks,
        os.supports_effective_ids,
    ):
        if original in supported:
            supported.add(builtin)
    return builtin


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function of a class or module by `wrapper`, which gets the original before the arguments."""
    original = getattr(owner, name)
    is_class_method = isinstance(owner, type) and getattr(original, "__self__", None) is owner
    if is_class_method:
        original = original.__func__

    def replacement(*args: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        return wrapper(original, *args, **named)

    if type(owner) is type(sys) and type(original) is not type(wrap):
        setattr(owner, name, as_builtin(replacement, original, vars(owner)["__name__"]))
    else:
        _named_like(replacement, original)
        setattr(owner, name, classmethod(replacement) if is_class_method else replacement)


def after_import(name: str, patch: Callable[[Any], None]) -> None:
    """Call `patch` with the module now, if it is loaded, and whenever it is loaded anew."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _FINDER.patches.setdefault(name, []).append(patch)
    if sys.modules.get(name):
        patch(sys.modules[name])


def patches_for(name: str) -> list[Callable[[Any], None]]:
    """Return what `after_import` was given for this module, oldest first."""
    return _FINDER.patches.get(name, [])


class _Finder:
    """Lets the other finders find a module that is to be patched, and steps in as its loader."""

    def __init__(self) -> None:
        self.patches: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.patches:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self.patches[name])
                return spec
        return None


class _Loader:
    """Patches a module after its own loader has run it."""

    def __init__(self, loader: Any, patches: list[Callable[[Any], None]]) -> None:
        self.loader, self.patches = loader, patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    @as_import_machinery
    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for patch in self.patches:
            patch(module)


_FINDER = _Finder()
