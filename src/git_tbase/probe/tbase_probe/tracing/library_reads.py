"""Seeing which names of the project's modules a library reads."""

from __future__ import annotations

import sys
from types import FrameType, ModuleType
from typing import Any

from ..wrapping import after_import, as_import_machinery
from .functions import identity
from .library_code import LibraryCode
from .project_paths import Caller, variables_of
from .recorder import Recorder

_getframe = sys._getframe
_OF_THE_IMPORT = frozenset(
    {"__class__", "__file__", "__loader__", "__name__", "__package__", "__path__", "__spec__"}
)
_DJANGO_SETTINGS = "django.conf"
_OVERRIDES = "django.test.utils"
"""`override_settings` reads a setting only to announce that it has put it back."""


class LibraryReads:
    """Watches each module that a library has imported. Django's settings count when they are used."""

    def __init__(self, recorder: Recorder, code: LibraryCode) -> None:
        self.recorder, self.code = recorder, code
        self.settings_files: set[str] = set()
        self.conf: dict[str, Any] = {}
        """The globals of `django.conf`."""
        self.seen: set[tuple[str, int]] = set()
        """Each setting, with the code that has read it."""
        reads = self

        class Watched(ModuleType):
            @as_import_machinery
            def __getattribute__(self, name: str) -> Any:
                __tracebackhide__ = True
                if name in _OF_THE_IMPORT:
                    return ModuleType if name == "__class__" else super().__getattribute__(name)
                reads.on_read(self, name, _getframe().f_back)
                return super().__getattribute__(name)

            def __dir__(self) -> Any:
                reads.on_read(self, "", _getframe().f_back)
                names = variables_of(self)
                return names["__dir__"]() if "__dir__" in names else list(names)

            def __reduce_ex__(self, protocol: Any) -> Any:
                # A pickler that can pickle modules, such as cloudpickle's, looks up their exact type.
                pickler = _getframe(1).f_locals.get("self")
                reduce = getattr(pickler, "dispatch_table", {}).get(ModuleType)
                return reduce(self) if reduce else super().__reduce_ex__(protocol)

        Watched.__name__ = Watched.__qualname__ = ModuleType.__name__
        self.watched_type = Watched

    def install(self) -> None:
        after_import(_DJANGO_SETTINGS, self._watch_settings)

    def watch(self, module: object, frame: FrameType | None) -> None:
        """Watch a module that a library holds. Of one with a class of its own, any name counts as read."""
        if type(module) is ModuleType:
            module.__class__ = self.watched_type
        elif type(module) is not self.watched_type and (file := self._file_of(module)):
            self._depend(f"taken:{file}", file, frame)

    def _file_of(self, module: object) -> str | None:
        return self.recorder.project_paths.source(variables_of(module).get("__file__"))

    def on_read(self, module: ModuleType, name: str, frame: FrameType | None) -> None:
        """Record that `name` is read or, with no name, that the module is listed."""
        paths = self.recorder.project_paths
        while frame is not None and paths.owner(frame.f_globals) is None:
            frame = frame.f_back
        if frame is None or paths.owner(frame.f_globals) is not Caller.LIBRARY:
            return
        if self._file_of(value := variables_of(module).get(name)):
            self.watch(value, frame)
        if not (file := self._file_of(module)):
            return
        if frame.f_globals.get("__name__") == _DJANGO_SETTINGS:
            self.settings_files.add(file)
        elif name == "__dict__":
            self._depend(f"taken:{file}", f"all of {file}", frame)
        elif name:
            self._depend(f"name:{file}:{name}", f"{name} from {file}", frame)
        else:
            self._depend(f"listed:{file}", f"the names in {file}", frame)

    def _depend(self, dependency: str, what: str, frame: FrameType | None) -> None:
        self.recorder.depend(dependency)
        self.code.keep({dependency}, what, frame)

    def _watch_settings(self, conf: Any) -> None:
        if self.recorder.project_paths.source(conf.__file__):
            return
        self.conf = vars(conf)
        for holder in (conf.LazySettings, conf.Settings):
            holder.__getattribute__ = self._reading_settings(holder.__getattribute__)
        on_setting, is_overridden = self._on_setting, conf.Settings.is_overridden

        def __dir__(this: object) -> Any:
            for file in self.settings_files:
                self._depend(f"listed:{file}", "the names of the settings", _getframe().f_back)
            return object.__dir__(this)

        def asks(this: object, setting: str) -> Any:
            on_setting(setting, _getframe().f_back)
            return is_overridden(this, setting)

        conf.Settings.__dir__, conf.Settings.is_overridden = __dir__, asks

    def _reading_settings(self, read: Any) -> Any:
        on_setting = self._on_setting

        @as_import_machinery
        def __getattribute__(this: object, name: str) -> Any:
            __tracebackhide__ = True
            if name.isupper():
                on_setting(name, _getframe().f_back)
            return read(this, name)

        return __getattribute__

    def _on_setting(self, name: str, frame: FrameType | None) -> None:
        while frame is not None and (frame.f_code.co_filename is _STAND_IN or frame.f_globals is self.conf):
            frame = frame.f_back
        for file in self.settings_files:
            self.recorder.depend(dependency := f"name:{file}:{name}")
            if frame is not None and (key := (dependency, identity(frame.f_code))) not in self.seen:
                self.seen.add(key)
                if frame.f_globals.get("__name__") != _OVERRIDES:
                    self.code.keep({dependency}, f"the setting {name}", frame)


_STAND_IN = as_import_machinery(lambda: None).__code__.co_filename
"""The file name of the probe's stand-ins, such as that for `getattr`."""
