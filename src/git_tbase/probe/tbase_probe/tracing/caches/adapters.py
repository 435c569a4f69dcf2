"""Showing which tests use the entries in Django's and Jinja's caches.

Without this, a template that one test loads would count for all the later ones.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from ...wrapping import after_import, as_import_machinery
from ..recorder import Call, Provenance, Recorder

Naming = Callable[..., object]
"""Given a method's arguments, returns the name of the entry that it works on, or None for no entry."""


class Adapters:
    """Wraps the methods that load a named entry, and those that may find it ready."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.templates: dict[str, Provenance | None] = {}
        self.entries: dict[str, Provenance | None] = {}
        """Those of Django's in-memory cache."""

    def install(self) -> None:
        for name, patch in {
            "django.template.loaders.base": self._django_loader,
            "django.template.loaders.cached": self._django_cached_loader,
            "django.core.cache.backends.locmem": self._django_cache,
            "jinja2": self._jinja,
        }.items():
            after_import(name, partial(self._patch, patch))

    def _patch(self, patch: Callable[[Any], None], module: Any) -> None:
        recorder = self.recorder
        if not (recorder.flat or recorder.project_paths.source(vars(module).get("__file__"))):
            recorder.guard(patch, module)

    def _django_loader(self, module: Any) -> None:
        self._wrap(module.Loader, "get_template", _django_template, self._load)

    def _django_cached_loader(self, module: Any) -> None:
        self._wrap(module.Loader, "get_template", _django_template, self._use)

    def _django_cache(self, module: Any) -> None:
        for method in ("set", "add"):
            self._wrap(module.LocMemCache, method, _django_key, self._set)
        for method in ("get", "has_key", "incr"):
            self._wrap(module.LocMemCache, method, _django_key, self._get)
        self._wrap(module.LocMemCache, "clear", _django_key, lambda _: self.entries.clear())

    def _jinja(self, jinja: Any) -> None:
        self._wrap(jinja.Environment, "_load_template", _jinja_template, self._use)
        for loader in (jinja.BaseLoader, jinja.PrefixLoader):
            self._wrap(loader, "load", lambda _, *args, **named: _jinja_template(*args, **named), self._load)
        for method in {"_get_default_module", "_get_default_module_async"}.intersection(vars(jinja.Template)):
            self._wrap(jinja.Template, method, _jinja_module, self._load)

    def _wrap(self, owner: type, method: str, naming: Naming, begin: Callable[[str], Call | None]) -> None:
        original, recorder = getattr(owner, method), self.recorder

        def start(*args: Any, **named: Any) -> Call | None:
            name = naming(*args, **named)
            return begin(name) if type(name) is str else None

        @wraps(original)
        @as_import_machinery
        def wrapper(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            call = recorder.guard(partial(start, *args, **named))
            try:
                return original(*args, **named)
            finally:
                if call:
                    recorder.guard(recorder.end, call, None)

        @wraps(original)
        async def awaiting(*args: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            call = recorder.guard(partial(start, *args, **named))
            try:
                return await original(*args, **named)
            finally:
                if call:
                    recorder.guard(recorder.end, call, None)

        setattr(owner, method, awaiting if method.endswith("_async") else wrapper)

    def _use(self, name: str, is_load: bool = False) -> Call:
        recorder = self.recorder
        if work := self.templates.get(name):
            recorder.depend(work.label)

        def end(call: Call, _: object) -> None:
            dependencies = recorder.watcher.work_of(call, f"the loading of {name}")
            origin = f"the {name}, stored by its loading"
            self.templates[name] = recorder.extend(self.templates.get(name), dependencies, origin)

        call = recorder.begin(name, rearm=is_load, shows_users=True)
        call.on_end.append(end)
        return call

    def _load(self, name: str) -> Call:
        return self._use(name, is_load=True)

    def _get(self, key: str) -> None:
        self.recorder.depend(f"cached:entry:Django's cache entry {key}")
        if work := self.entries.get(key):
            self.recorder.depend(work.label)

    def _set(self, key: str) -> None:
        """The value was computed before the call, so it may come from anywhere in the test."""
        recorder, scope = self.recorder, self.recorder.scopes[-1]
        scope.dependencies.add(f"left:entry:Django's cache entry {key}")
        origin = f"Django's cache, left by {scope.name}"
        self.entries[key] = recorder.extend(self.entries.get(key), {recorder.whole(scope)}, origin)


def _django_template(loader: object, template_name: object = None, *_: object, **__: object) -> str:
    return f"template {template_name}"


def _django_key(cache: object, key: object = None, *_: object, **__: object) -> str:
    return str(key)


def _jinja_template(environment: Any, name: object = None, *_: object, **__: object) -> str:
    return f"template {name}"


def _jinja_module(template: Any, *_: object, **__: object) -> str | None:
    """A template that another imports runs once, and loads its own imports only then."""
    return f"template {template.name}" if template._module is None else None
