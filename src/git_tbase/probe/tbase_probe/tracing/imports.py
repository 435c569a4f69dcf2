"""Observing imports. A module runs once, but counts for everyone who imports it."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import _bootstrap, _bootstrap_external
from opcode import opmap
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..wrapping import after_import, as_builtin, as_import_machinery, wrap
from .definitions import holders_in
from .library_code import LibraryCode
from .library_reads import LibraryReads
from .members import Members
from .project_paths import Caller, caller, variables_of
from .recorder import Recorder, Scope, module_label

_ENTRY_POINTS = ("importlib.metadata", "importlib_metadata")


class Imports:
    """Wraps Python's import machinery, and gives each of the project's modules a scope of its own."""

    def __init__(self, recorder: Recorder, library_code: LibraryCode) -> None:
        self.recorder, self.project_paths = recorder, recorder.project_paths
        self.library_code = library_code
        self.reads, self.members = LibraryReads(recorder, library_code), Members(recorder)
        self.starting: dict[str, CodeType | None] = {}
        """The modules that are being run, with their code once it has started."""
        self.known: dict[str, tuple[object, list[str], str | None]] = {}
        self.path: list[str] = []
        self.has_run: set[str] = set()

    def install(self) -> None:
        for name, module in sys.modules.copy().items():
            self.note_package(name)
            # It ran before tracing began.
            if file := self.project_paths.source(variables_of(module).get("__file__")):
                self.recorder.depend(f"code:{file}")
                self.recorder.depend(f"mod:{file}")
        machinery: Any = _bootstrap
        statement, by_name, find = builtins.__import__, machinery._gcd_import, machinery._find_spec

        @as_import_machinery
        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            __tracebackhide__ = True
            try:
                return statement(name, globals, locals, fromlist, level)
            finally:
                self.after_statement(name, globals, fromlist, level)

        @as_import_machinery
        def _gcd_import(name: str, package: str | None = None, level: int = 0) -> Any:
            try:
                return by_name(name, package, level)
            finally:
                self.imported_by(_absolute(name, package, level), caller(2))

        @as_import_machinery
        def _find_spec(name: str, path: Any, target: Any = None) -> Any:
            spec = find(name, path, target)
            self.sought(name, path, spec)
            return spec

        builtins.__import__ = as_builtin(__import__, statement, "builtins")
        machinery._gcd_import = _gcd_import
        machinery._find_spec = _find_spec
        after_import("importlib.util", lambda util: setattr(util, "_find_spec", _find_spec))
        after_import("importlib.util", lambda util: wrap(util, "find_spec", self.find_spec))
        self.wrap_loader(_bootstrap_external.SourceFileLoader)
        self.reads.install()
        self.members.install()

    def find_spec(self, original: Callable[..., Any], name: str, package: str | None = None) -> Any:
        """Stand in for `importlib.util.find_spec`, which does not search for a module that is loaded."""
        __tracebackhide__ = True
        spec = original(name, package)
        if type(spec) is _bootstrap.ModuleSpec and spec.name in sys.modules:
            self.sought(spec.name, None, spec)
        return spec

    def wrap_loader(self, loader: Any) -> None:
        run: Callable[[Any, ModuleType], None] = loader.exec_module

        @as_import_machinery
        def exec_module(this: Any, module: ModuleType) -> None:
            __tracebackhide__ = True
            file = self.project_paths.source(variables_of(module).get("__file__"))
            if not file:
                return run(this, module)
            recorder = self.recorder
            self.use(module, file, caller(1))
            scope = recorder.open(Scope(f"the import of {file}", self.label_for(module, file)))
            recorder.depend(f"mod:{file}")
            recorder.guard(recorder.watcher.start_module, file, module)
            self.starting[file] = None
            try:
                run(this, module)
                self.examine(file, module)
                if type(this) is not loader:
                    recorder.fact("rewritten", file)
            finally:
                code = self.starting.pop(file, None)
                recorder.close(scope)
                recorder.guard(recorder.watcher.end_module, file, module, code)

        loader.exec_module = exec_module

    def label_for(self, module: ModuleType, file: str) -> str:
        """Return the label for running `module` now.

        A script that is run again and again outside `sys.modules`, as Alembic's `env.py` is, works for the
        current scope alone. One label for all its runs would tie their tests together. A module that is
        reloaded stays as the current scope made it.
        """
        is_private = sys.modules.get(variables_of(module).get("__name__", "")) is not module
        if file in self.has_run and is_private and not self.recorder.flat:
            self.recorder.depend(label := self.recorder.label())
            return label
        if file in self.has_run and not is_private:
            self.recorder.depend(f"left:module:{file}")
        self.has_run.add(file)
        return module_label(file)

    def examine(self, file: str, module: ModuleType) -> None:
        """Record what has become of the definitions of a module that has just been imported."""
        recorder = self.recorder
        try:
            self.members.note(file, module)
            if not recorder.flat and (code := self.starting.get(file)):
                for name, holders in holders_in(module, code).items():
                    if type(name) is str and name.isidentifier() and not name.startswith("__"):
                        recorder.fact("holders", " ".join([f"{file}:{name}", *sorted(holders)]))
                recorder.fact("loaded", file)
        except RuntimeError:  # Another thread changed the module, or the stack is full.
            return

    def use(self, module: ModuleType, file: str, loader: FrameType | None) -> None:
        self.recorder.depend(module_label(file))
        if loader and self.project_paths.owner(loader.f_globals) in (Caller.PROJECT, Caller.LIBRARY):
            self.recorder.depend(f"names:{file}")
            self.keep({module_label(file), f"names:{file}"}, file, loader)
        # A link may be pointed at another file.
        for link in self.project_paths.inside(variables_of(module)["__file__"])[:-1]:
            self.recorder.depend(f"file:{link}")

    def on_exec(self, code: object) -> None:
        if type(code) is not CodeType or not (file := self.project_paths.source(code.co_filename)):
            return
        recorder = self.recorder
        is_import = file in self.starting and not self.starting[file]
        if is_import:
            self.starting[file] = code
            # The module's own statements can read a cache, as a function can.
            body = recorder.functions.new(file, "", code)
            body.code, body.dependency = code, ""
            recorder.scopes[-1].functions.add(body)
        if not (recorder.functions.watch(code, file) and is_import):
            recorder.depend(f"code:{file}")
            recorder.depend(f"mod:{file}")
            if not is_import and self.project_paths.caller_kind_from(caller(2)) is not Caller.PROJECT:
                # Another loader imports it, so others may find it ready.
                recorder.stream.write("scope", module_label(file), [f"code:{file}"])

    def after_statement(self, name: str, namespace: object, fromlist: Any, level: int) -> None:
        if type(name) is not str:
            return
        if level and type(namespace) is dict:
            if self.project_paths.owner(namespace) is not Caller.PROJECT:
                return
            name = _absolute(name, namespace.get("__package__"), level)
        if not self.imported(name, fromlist or ()):
            if fromlist and type(namespace) is dict and self.project_paths.owner(namespace) is Caller.PROJECT:
                self.note_attributes(name, fromlist)
            return
        frame = caller(2)
        if frame is None or type(namespace) is not dict:
            self.taken(name, fromlist or (), self.project_paths.caller_kind_from(frame), frame)
            return
        # What the project's own statements use of a module can be read from their source.
        code, caller_kind = frame.f_code, self.project_paths.owner(namespace)
        is_call = type(fromlist) is list or "__import__" in code.co_names
        is_statement = (
            caller_kind is Caller.PROJECT and not is_call and self.project_paths.source(code.co_filename)
        )
        if not is_statement:
            self.taken(name, fromlist or (), caller_kind, frame)
        if (
            sys.version_info >= (3, 15)
            and not is_call
            and code.co_code[frame.f_lasti] != opmap["IMPORT_NAME"]
        ):
            self.resolved_lazily(name, fromlist or (), namespace)

    def note_attributes(self, library: str, members: Iterable[object]) -> None:
        """Record which of the names that the project took from a library are not its submodules."""
        for member in members if library in sys.modules else ():
            if f"{library}.{member}" not in sys.modules:
                self.recorder.fact("attributes", f"{library}.{member}")

    def resolved_lazily(self, name: str, members: Iterable[object], importer: dict[str, Any]) -> None:
        """Count a lazy import for the module that declares it. Only the first use of the name shows."""
        if file := self.project_paths.source(importer.get("__file__")):
            names = (name, *(f"{name}.{member}" for member in members))
            dependencies = [
                dependency for one in names if one in self.known for dependency in self.known[one][1]
            ]
            self.recorder.stream.write("scope", module_label(file), dependencies)

    def imported_by(self, name: str, frame: FrameType | None) -> None:
        """Record an import through a call, such as that of `import_module`."""
        if not self.imported(name, ()):
            return
        # An entry point is loaded for whoever asked.
        while frame is not None and str(frame.f_globals.get("__name__")).startswith(_ENTRY_POINTS):
            frame = frame.f_back
        self.taken(name, (), self.project_paths.caller_kind_from(frame), frame)

    def imported(self, name: str, members: Iterable[object]) -> bool:
        """Record an import of `members` from `name`. Returns whether the module is the project's."""
        if not self.add(name):
            return False
        for member in _members(name, members) if "__path__" in variables_of(sys.modules.get(name)) else ():
            if f"{name}.{member}" in sys.modules:
                self.add(f"{name}.{member}")
        return True

    def taken(self, name: str, members: Iterable[object], by: Caller | None, frame: FrameType | None) -> None:
        """Depend on the names that an importer may use, when its source does not show them."""
        if by is Caller.PROJECT:
            for dependency in self.names(name, _members(name, members)):
                self.recorder.depend(dependency)
        elif by is Caller.LIBRARY:
            _, own, file = self.known[name]
            self.keep(set(own), file or name, frame)
            if file and len(self.recorder.scopes) == 1 and not self.recorder.flat:
                self.recorder.fact("started", file)
            while name:
                self.reads.watch(sys.modules.get(name), frame)
                name = name.rpartition(".")[0]

    def keep(self, dependencies: set[str], module: str, importer: FrameType | None) -> None:
        """Count a module for the later tests of the library that took it, which need not import it again."""
        self.library_code.keep(dependencies, module, importer)

    def add(self, name: str) -> bool:
        """Record a dependency on a module and its packages. Returns whether it is the project's."""
        module, known = sys.modules.get(name), self.known.get(name)
        if known is None or known[0] is not variables_of(module).get("__spec__"):
            known = self.known[name] = self.describe(name, variables_of(module))
        _, dependencies, file = known
        for dependency in dependencies:
            self.recorder.depend(dependency)
        if file:
            for work in self.recorder.current():
                work.files.add(file)
        parent = name.rpartition(".")[0]
        if parent and (dependencies or module is None):
            self.add(parent)
        return bool(dependencies)

    def describe(self, name: str, variables: dict[str, Any]) -> tuple[object, list[str], str | None]:
        """A module's spec, the dependencies that importing it brings, and its source file in the project."""
        spec, origin = variables.get("__spec__"), variables.get("__file__")
        if file := self.project_paths.source(origin):
            if not f"/{file[:-3]}".removesuffix("/__init__").endswith(f"/{name}".replace(".", "/")):
                self.recorder.fact("renamed", file)
            return spec, [f"import:{name}", module_label(file)], file
        if built := self.project_paths.inside(origin):
            return spec, [f"import:{name}", f"file:{built[-1]}"], None
        is_namespace = origin is None and any(map(self.project_paths.inside, _folders(variables)))
        return spec, [f"import:{name}"] if is_namespace else [], None

    def names(self, name: str, members: Iterable[object]) -> Iterator[str]:
        """The dependencies on `members`, or else on every name of the module and of its submodules."""
        file = self.known[name][2]
        if file and members and "__path__" not in variables_of(sys.modules.get(name)):
            yield from (f"name:{file}:{member}" for member in members)
            return
        if file is None or file.endswith("__init__.py"):
            for other, (_, _, below) in self.known.copy().items():
                if below and other.startswith(f"{name}."):
                    yield f"names:{below}"
        if file:
            yield f"names:{file}"

    def sought(self, name: str, path: Any, spec: Any) -> None:
        """Record a search for a module, whether or not it was found."""
        if self.path != sys.path:
            self.path = list(sys.path)
            for folder in self.path:
                for inside in self.project_paths.inside(folder or "."):
                    self.recorder.fact("paths", inside)
        locations = (
            [spec.origin if spec.has_location else None, *(spec.submodule_search_locations or ())]
            if spec
            else []
        )
        in_project = any(map(self.project_paths.inside, locations))
        if in_project or spec is None:
            self.recorder.depend(f"import:{name}")
        # A library looks for an optional module of an app, such as its `admin`, only once.
        if spec is None and any(map(self.project_paths.inside, path or ())):
            self.keep({f"import:{name}"}, name, caller(2))
        if not in_project and "." not in name:
            self.recorder.fact("packages", name)
            if spec is not None:
                self.recorder.fact("modules", name)

    def note_package(self, name: str) -> None:
        if "." not in name and not self.describe(name, variables_of(sys.modules.get(name)))[1]:
            self.recorder.fact("packages", name)
            self.recorder.fact("modules", name)


def _members(name: str, members: Iterable[object]) -> Iterable[object]:
    """The names that `from name import members` takes."""
    return variables_of(sys.modules.get(name)).get("__all__", ()) if "*" in members else members


def _folders(variables: dict[str, Any]) -> list[str]:
    """A package's `__path__`, read directly: iterating over a namespace package's would search again."""
    path = variables.get("__path__")
    folders: list[str] = path if type(path) is list else getattr(path, "_path", [])
    return folders


def _absolute(name: str, package: object, level: int) -> str:
    if not level or type(package) is not str:
        return str(name)
    base = package.rsplit(".", level - 1)[0]
    return f"{base}.{name}" if name else base
