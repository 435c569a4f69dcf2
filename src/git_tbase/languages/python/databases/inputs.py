"""What went into a migrated database, going by its trace, and whether all of that is still the same."""

import ast
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from posixpath import basename, dirname
from typing import Any, NamedTuple

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import digest
from git_tbase.languages.python.pytest.config_files import CONFIG_FILES
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.variables import environment
from git_tbase.selection import external_state
from git_tbase.selection.dependencies import CHILD_PROCESS, EXTERNAL, DependencyKind, split
from git_tbase.system import disk

_WHOLE_FILE = (DependencyKind.FILE, DependencyKind.CODE)


class Inputs(NamedTuple):
    """Made of lists and dictionaries alone, so that it can be kept as JSON."""

    files: dict[str, str]
    """The project's paths, each with its `external_state.of_file`."""
    outlines: dict[str, tuple[list[str], str]]
    """For a module among them that was only run: the names that were used, and its `_outline`."""
    folders: list[str]
    """Those that were listed."""
    modules: list[str]
    """The paths, without a suffix, at which a module was looked for."""
    layout: str
    """A digest of what was found in those places."""
    external: list[str]
    """The dependencies on variables and on ignored files."""
    libraries: dict[str, Any]
    """The `_stamp` of each module outside the project that was loaded."""

    def hold(self, context: RunContext) -> bool:
        """Return whether migrating under `context` would do the same again."""
        for path, recorded in self.files.items():
            if external_state.of_file(context.root / path) != recorded:
                used, outline = self.outlines.get(path, ([], ""))
                if not outline or _outline(context.root / path, used) != outline:
                    return False
        env = context.task.applied(environment(os.environ))
        return (
            _layout(self.folders, self.modules, context) == self.layout
            and not external_state.stale(self.external, context.root, env)
            and all(_stamp(path) == stamp for path, stamp in self.libraries.items())
        )


def inputs_of(
    dependencies: Collection[str],
    import_paths: Collection[str],
    libraries: Collection[str],
    context: RunContext,
    started: int,
) -> Inputs | None:
    """Return None if the inputs are not all known, or one has changed since the run `started`."""
    # pytest reads its settings unseen.
    whole = {path for path in context.files if basename(path) in CONFIG_FILES}
    used: dict[str, set[str]] = {}
    modules: list[str] = []
    folders, external = [], []
    for dependency in sorted(dependencies):
        kind, what = split(dependency)
        path, _, name = (what, "", "") if what in context.files else what.partition(":")
        if kind == DependencyKind.OPAQUE or dependency == CHILD_PROCESS:
            return None
        if kind in EXTERNAL:
            external.append(dependency)
        elif kind == DependencyKind.FOLDER:
            folders.append(what)
        elif kind == DependencyKind.IMPORT:
            modules += (os.path.join(top, *what.split(".")) for top in import_paths)
        elif path in context.files and (kind in _WHOLE_FILE or not path.endswith(".py")):
            whole.add(path)
        elif path in context.files:
            used.setdefault(path, set()).add(name)
    paths = sorted({*whole, *used})
    stamps = {path: _stamp(path) for path in libraries}
    files = {path: external_state.of_file(context.root / path) for path in paths}
    outlines = {
        path: (sorted(names), _outline(context.root / path, names))
        for path, names in used.items()
        if path not in whole
    }
    if any(_changed_since(context.root / path, started) for path in (*paths, *libraries)):
        return None
    return Inputs(files, outlines, folders, modules, _layout(folders, modules, context), external, stamps)


def _outline(file: Path, used: Collection[str]) -> str:
    """Return a digest of a module without the bodies of the functions that were not `used`, or nothing."""
    with suppress_and_log(OSError, SyntaxError, ValueError, RecursionError):
        tree = ast.parse(file.read_bytes())
        for name, function in _functions(tree, ""):
            if not any(f"{one}.".startswith(f"{name}.") for one in used):
                function.body = []
        return digest(ast.dump(tree))
    return ""


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """Yield the outermost functions, with the names that traces give them."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, child
        elif not isinstance(child, ast.expr):
            yield from _functions(
                child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            )


def _layout(folders: Collection[str], modules: Iterable[str], context: RunContext) -> str:
    """A new conftest.py counts too: pytest looks for those unseen."""
    listed = (path for path in context.files if dirname(path) in folders or basename(path) == "conftest.py")
    sources = (f"{module}{suffix}" for module in modules for suffix in (".py", "/__init__.py"))
    found = (path for path in sources if os.path.exists(f"{context.root}/{path}"))
    return digest("\0".join(sorted({*listed, *found})))


def _stamp(path: str) -> list[int] | None:
    with suppress_and_log(OSError):
        status = os.stat(path)
        return [status.st_mtime_ns, status.st_size]
    return None


def _changed_since(file: Path, started: int) -> bool:
    with suppress_and_log(OSError):
        return disk.change_time(file) > started
    return False
