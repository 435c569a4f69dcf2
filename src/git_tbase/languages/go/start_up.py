"""Working out from the source what a package may read as a test program starts.

Go's test log begins at `m.Run`, so it has nothing of initialisers, of `init` or of the rest of `TestMain`.
Calls are followed by name, which finds too many rather than too few.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from git_tbase.languages.go.listing import Graph, Listed, closure
from git_tbase.languages.go.source import Declaration, Source

_STRING = r'"(?:\\.|[^"\\\n])*"|`[^`]*`'
# A comment, a literal, a selector with what it selects from, or a name.
_TOKEN = re.compile(rf"//.*|/\*[\s\S]*?\*/|'(?:\\.|[^'\\])+'|({_STRING})|(\w*)\s*\.\s*(\w+)|(\w+)")
_PLAIN = r'"[^"\\\n]*"'
_JOINED = rf"(?:file)?path\.Join\(\s*{_PLAIN}(?:\s*,\s*{_PLAIN})*,?\s*\)"
_FIRST_ARGUMENT = re.compile(rf"\(\s*({_PLAIN}|{_JOINED})\s*[,)]")
# The standard library calls these through its interfaces, so that no name in the project shows it.
_CALLED_BY_LIBRARIES = re.compile(
    r"(?:Go)?String|Error|Format|Set|Len|Less|Swap|Close|Open|Stat|Glob|ServeHTTP|RoundTrip"
    r"|(?:Read|Write|Marshal|Unmarshal)\w*"
)
_HARMLESS_IN_OS = re.compile(
    r"Exit|Args|Std\w+|Err\w+|Is\w+|Mode\w+|O_\w+|Path\w+|File\w*|DirEntry|Signal|Interrupt|Kill|DevNull"
    r"|(?:Set|Unset|Clear)env|Mkdir\w*|Create\w*|WriteFile|Remove\w*|Chmod|(?:Temp|User\w+)Dir"
    r"|Get\w*id|Getwd|Hostname"
)
_READS_VARIABLE = re.compile(r"(?:os|syscall)\.(?:Getenv|LookupEnv|ExpandEnv|Environ)")
_READS_FILE = re.compile(
    r"(?:os|io/ioutil)\.(?:ReadFile|Open|OpenFile|Stat|Lstat)|archive/zip\.OpenReader|debug/\w+\.(?:Open|ReadFile)"
    r"|path/filepath\.EvalSymlinks"
)
_READS_FOLDER = re.compile(
    r"(?:os|io/ioutil)\.(?:ReadDir|DirFS|OpenRoot)|path/filepath\.(?:Walk|WalkDir|Glob)|net/http\.Dir"
)
_READS_SEVERAL = re.compile(r"ParseFiles|ParseGlob|LoadX509KeyPair|ServeFile|(?:ListenAnd)?ServeTLS")
_RUNS_OR_PARSES = ("os/exec", "go/build", "go/parser", "go/importer", "plugin")
_REACHES_FILES = ("os", "io/ioutil", "path/filepath", "syscall", "text/template", "html/template", "net/http")
SYSTEM_CALL = re.compile(
    r"\b(?:syscall|unix)\.(?:Open|Stat\b|Lstat|Access|Exec|ForkExec|StartProcess|(?:Raw)?Syscall)"
)
"""These go past the `os` package, so the test log never has them."""


@dataclass
class Effects:
    """What start-up code may read."""

    paths: set[str] = field(default_factory=set)
    """Files, folders and globs that the source spells out, from the folder of the tests."""
    variables: set[str] = field(default_factory=set)
    any_variable: bool = False
    any_data: set[str] = field(default_factory=set)
    """The calls that may read any file but Go source."""
    anything: set[str] = field(default_factory=set)
    """Those that may read Go source as well."""


class _Code(NamedTuple):
    package: Listed
    source: Source
    text: str


class StartUp:
    """Finds the effects of the packages of one graph. `sources` gives a package's files."""

    def __init__(self, graph: Graph, sources: Callable[[Listed], list[Source]]) -> None:
        self.graph = graph
        self.sources = sources
        self._effects: dict[tuple[str, tuple[str, ...]], Effects] = {}
        self._declared: dict[str, dict[str, list[tuple[Source, Declaration]]]] = {}
        self._library_imports: dict[str, set[str]] = {}

    def effects(self, package: Listed) -> Effects:
        """Return what this package's own start-up code may read, with all that it calls."""
        key = (package.folder, package.go_files)
        if key not in self._effects:
            self._effects[key] = _Search(self, package).run()
        return self._effects[key]

    def declared(self, package: Listed, name: str) -> list[tuple[Source, Declaration]]:
        """Return what the package declares under this name, and the methods of the type that has it."""
        if package.path not in self._declared:
            by_name = self._declared[package.path] = {}
            for source in self.sources(package):
                for each in source.declarations:
                    by_name.setdefault(each.receiver or each.name, []).append((source, each))
        return self._declared[package.path].get(name, [])

    def imported_by(self, library: Listed) -> set[str]:
        """Return all that a library imports, itself or through other libraries."""
        if library.path not in self._library_imports:
            packages = closure(self.graph, [library])
            self._library_imports[library.path] = {path for each in packages for path in each.imports}
        return self._library_imports[library.path]


class _Search:
    """Follows one package's start-up code. A method counts once both its type and its name have come up."""

    def __init__(self, start_up: StartUp, package: Listed) -> None:
        self._start_up = start_up
        self._package = package
        self._effects = Effects()
        self._queue: list[_Code] = []
        self._named: set[tuple[str, str]] = set()
        self._selected: set[str] = set()
        self._waiting: dict[str, list[_Code]] = {}
        self._names_go_file = False

    def run(self) -> Effects:
        package, effects = self._package, self._effects
        for source in self._start_up.sources(package):
            self._queue += (_Code(package, source, text) for text in source.start_up)
            # Such an import is there for what its `init` does, such as loading a .env file.
            for name, imported in self._imports(package, source):
                is_library = not (imported.is_local or imported.is_standard)
                if name == "_" and is_library and self._reaches(imported, _REACHES_FILES):
                    effects.any_data.add(imported.path)
        for code in self._queue:
            self._scan(code)
        if self._names_go_file:
            effects.anything |= effects.any_data
        return effects

    def _imports(self, package: Listed, source: Source) -> Iterator[tuple[str, Listed]]:
        for name, path in source.imports:
            if imported := self._start_up.graph.get(package.imports.get(path, "")):
                yield name or imported.name, imported

    def _reaches(self, library: Listed, packages: Iterable[str]) -> bool:
        return not self._start_up.imported_by(library).isdisjoint(packages)

    def _scan(self, code: _Code) -> None:
        imports = list(self._imports(code.package, code.source))
        by_name = dict(imports)
        in_scope = [code.package, *(imported for name, imported in imports if name == ".")]
        for match in _TOKEN.finditer(code.text):
            literal, operand, selected, name = match.groups()
            if literal and re.search(r"\.go\b", literal):
                self._names_go_file = True
            if selected:
                # Even after the name of an import, which a variable may hide.
                self._select(selected)
            if operand in by_name:
                self._use(by_name[operand], selected, code.text, match.end())
            if name or operand:
                for package in in_scope:
                    if package is code.package or (name or operand)[0].isupper():
                        self._use(package, name or operand, code.text, match.end())

    def _select(self, name: str) -> None:
        self._selected.add(name)
        self._queue += self._waiting.pop(name, ())
        if _READS_SEVERAL.fullmatch(name):
            self._effects.any_data.add(name)

    def _use(self, package: Listed, name: str, text: str, end: int) -> None:
        """Follow a mention of the package's `name`, which ends at `end` in `text`."""
        if package.is_standard:
            self._use_standard(package.path, name, text, end)
        elif package.is_local:
            self._reach(package, name)
        elif self._reaches(package, _RUNS_OR_PARSES):
            self._effects.anything.add(package.path)
        elif self._reaches(package, _REACHES_FILES):
            self._effects.any_data.add(package.path)

    def _reach(self, package: Listed, name: str) -> None:
        if (package.path, name) in self._named:
            return
        self._named.add((package.path, name))
        for source, declaration in self._start_up.declared(package, name):
            code, own = _Code(package, source, declaration.text), declaration.name
            if not declaration.receiver or own in self._selected or _CALLED_BY_LIBRARIES.fullmatch(own):
                self._queue.append(code)
            else:
                self._waiting.setdefault(own, []).append(code)

    def _use_standard(self, package: str, name: str, text: str, end: int) -> None:
        effects, call = self._effects, f"{package}.{name}"
        first = _FIRST_ARGUMENT.match(text, end)
        spelled_out = "/".join(part[1:-1] for part in re.findall(_PLAIN, first[1])) if first else None
        if _READS_VARIABLE.fullmatch(call):
            if spelled_out and name != "ExpandEnv":
                effects.variables.add(spelled_out)
            else:
                effects.any_variable = True
        elif _READS_FILE.fullmatch(call) or _READS_FOLDER.fullmatch(call):
            if spelled_out:
                effects.paths.add(spelled_out)
            else:
                (effects.any_data if _READS_FILE.fullmatch(call) else effects.anything).add(call)
        elif package in _RUNS_OR_PARSES or (package == "os" and not _HARMLESS_IN_OS.fullmatch(name)):
            effects.anything.add(call)
