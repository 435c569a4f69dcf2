"""`a.b` works in any file that imports `a`, but only for as long as some other file imports `a.b`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from itertools import pairwise

from git_tbase.languages.python.analysis.outline import Imported, Outline, Part
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.sources import Sources


def borrowers(
    sources: Sources, record: RecordView, path: str, removed: Imported
) -> Iterator[tuple[str, list[tuple[Outline, Part]]]]:
    """Yield each submodule that `path` may no longer load, with the code that uses it unimported."""
    kept = cache(lambda: _loaded(sources, _imports(sources, path, surely=True), surely=True))
    is_there = partial(record.is_loaded_before, importer=path)
    for package, name in sorted(_loaded(sources, [(path, removed)], False, is_there, record.attributes)):
        found = list(_users(sources, package, name))
        if found and (package, name) not in kept():
            yield f"{package}.{name}", found


def _imports(sources: Sources, path: str, surely: bool) -> list[tuple[str, Imported]]:
    """Return the top-level imports of a file. `surely` leaves out the conditional and the lazy ones."""
    parts = outline.parts if (outline := sources.outline(path)) else ()
    wanted = (part for part in parts if not (surely and part.guards))
    imports = (part.detail for part in wanted if isinstance(part.detail, Imported))
    return [(path, imported) for imported in imports if not (surely and imported.is_lazy)]


def _loaded(
    sources: Sources,
    queue: list[tuple[str, Imported]],
    surely: bool,
    is_there: Callable[[str], bool] = lambda file: False,
    attributes: Collection[str] = (),
) -> set[tuple[str, str]]:
    """Return each package and submodule that these imports load, other than through a file that `is_there`.

    A library's member may be a submodule, unless it is among the `attributes`.
    """
    pairs: set[tuple[str, str]] = set()
    seen = {path for path, _ in queue}
    for path, imported in queue:
        files = set(sources.loaded_by(path, imported))
        if (files and not sources.modules(path, imported)) or ".".join(imported.dotted) in attributes:
            imported = imported._replace(member=None)
        above = path.split("/")[:-1][-imported.level :][:1] if imported.level else []
        pairs.update(pairwise([*above, *imported.dotted]))
        new = (file for file in files - seen if not is_there(file))
        queue += (found for file in new for found in _imports(sources, file, surely))
        seen |= files
    return {(package, name) for package, name in pairs if not name[0].isupper()}


def _users(sources: Sources, package: str, name: str) -> Iterator[tuple[Outline, Part]]:
    for outline in filter(None, map(sources.outline, sources.holding(f".{name}"))):
        if any(_names(found, name) for found in outline.imports.values()):
            continue
        for part in outline.parts:
            bases = part.mentions.attributes.get(name, ())
            is_chained = "" in bases and package in part.mentions.attributes
            if is_chained or any(_names(outline.imports.get(base, ()), package) for base in bases):
                yield outline, part


def _names(imports: Iterable[Imported], word: str) -> bool:
    return any(word in imported.dotted for imported in imports)
