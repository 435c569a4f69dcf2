"""Importing a module, or no longer doing so, has all the side effects of that module."""

import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from posixpath import basename, dirname

from git_tbase.core.paths import is_under
from git_tbase.languages.python.analysis import facts, submodules
from git_tbase.languages.python.analysis.edits import Edit
from git_tbase.languages.python.analysis.outline import Imported, Outline
from git_tbase.languages.python.analysis.propagation import Project, Propagation
from git_tbase.languages.python.analysis.sources import module_of
from git_tbase.selection.dependencies import CHILD_PROCESS, DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule


def import_edited(run: Propagation, edit: Edit, imported: Imported, other: Outline, why: Explanation) -> None:
    """Follow an import that was added, moved or removed. `other` is the other version of its file."""
    project, outline, path = run.project, edit.outline, edit.outline.path
    run.invalidated.imports.setdefault(path, why)
    is_added = outline is project.sources.outline(path)
    if not is_added:
        run.add(facts.ImportRemoved(path, imported), why)
    importers = facts.Used(DependencyKind.MODULE.of(path))
    step = why.then(
        Rule.CHILD_IMPORT, f"a new process imports {path} with other modules, or in another order"
    )
    run.add_pair(Rule.CHILD_IMPORT, facts.Used(CHILD_PROCESS), importers, step)

    differing = _differing_files(project, path, imported, other, is_added)
    if differing:
        run.add(facts.SubclassesChanged(), why)
    if not is_added:
        modules_lost(run, differing, why)
    if _is_for_effect(project, edit, imported) or not all(map(project.effects.only_defines, differing)):
        step = why.then(Rule.SIDE_EFFECT, f"importing {'.'.join(imported.dotted)} may have a side effect")
        run.add(importers, step)
    elif shifted := _shifted_side_effect(project, edit, imported, other, is_added):
        step = why.then(Rule.SIDE_EFFECT, f"{shifted} has a side effect, and may be imported at another time")
        run.add(importers, step)


def modules_lost(run: Propagation, paths: Iterable[str], why: Explanation) -> None:
    """Reach the tests that rely on what importing these files did, whoever imported them."""
    for path in paths:
        if not run.project.effects.only_defines(path):
            step = f"{path} has a side effect on import, and may no longer be imported"
            run.hit(DependencyKind.MODULE, path, explanation=why.then(Rule.SIDE_EFFECT, step))


def _differing_files(
    project: Project, path: str, imported: Imported, other: Outline, is_added: bool
) -> list[str]:
    """Return the files that `path` loads only with this import. If it moved, all load in another order."""
    record = project.record
    others = _sure_imports(other)
    if imported in others:
        return _loaded(project, path, [imported], lambda file: record.is_loaded_before(file, path))
    if is_added:
        return _loaded(
            project,
            path,
            [imported],
            lambda file: record.is_collected(file) or record.already_loads(path, file),
        )
    is_imported_anyway = cache(partial(_is_still_collected, project))
    lost = _loaded(project, path, [imported], is_imported_anyway)
    kept = _loaded(project, path, others, is_imported_anyway) if lost else []
    return [file for file in lost if file not in kept]


def _shifted_side_effect(
    project: Project, edit: Edit, imported: Imported, other: Outline, is_added: bool
) -> str | None:
    """Return a file with a side effect that this import may be the first to load.

    That a test file imports it too does not help code that reads a registry on import, in between.
    """
    record, effects, path = project.record, project.effects, edit.outline.path
    others = _sure_imports(other)
    beside = {file for one in others for file in project.every_module.loaded_by(path, one)}

    def is_earlier(file: str) -> bool:
        is_own_package = basename(file) == "__init__.py" and is_under(path, dirname(file))
        return is_own_package or record.is_loaded_before(file, path)

    def is_there(file: str) -> bool:
        return file in beside or is_earlier(file) or (is_added and record.already_loads(path, file))

    # A name that nothing uses may be imported for what a library then keeps, such as a model's table.
    is_used = edit.outline.uses(edit.part.names[0])
    shifted = [
        file
        for file in _loaded(project, path, [imported], is_there)
        if (effects.changes_other_modules(file) if is_used else not effects.only_defines(file))
    ]
    kept = _loaded(project, path, others, is_earlier) if shifted else []
    return next((file for file in shifted if file not in kept), None)


def _is_still_collected(project: Project, path: str) -> bool:
    """Return whether a test file, or a library as it starts, still imports `path` before any test runs."""
    record, sources = project.record, project.sources
    queue = [path] if record.is_collected(path) else []
    for file in queue:
        if file in record.fact("started") or (file in record.record.groups and record.is_test_file(file)):
            return True
        name = basename(module_of(file))
        near = (one for one in sources.naming(name) if one not in queue and record.is_collected(one))
        for importer in sorted(near, key=lambda one: not record.is_test_file(one)):
            imports = _sure_imports(sources.outline(importer))
            if any(file in sources.loaded_by(importer, found) for found in imports):
                if record.is_test_file(importer) and importer in record.record.groups:
                    return True
                queue.append(importer)
    return False


def _sure_imports(outline: Outline | None) -> list[Imported]:
    """Return the imports that loading a file always carries out."""
    details = (part.detail for part in (outline.parts if outline else ()) if not part.guards)
    return [detail for detail in details if isinstance(detail, Imported) and not detail.is_lazy]


def _loaded(
    project: Project, path: str, imports: list[Imported], is_there: Callable[[str], bool]
) -> list[str]:
    """Return the files that these imports in `path` load, directly or not, but for those that are there."""
    found = {path: None}
    queue = [(path, imported) for imported in imports]
    for importer, imported in queue:
        for file in project.every_module.loaded_by(importer, imported):
            if file not in found and not is_there(file):
                found[file] = None
                outline = project.sources.outline(file)
                details = (part.detail for part in outline.parts if not part.never_runs) if outline else ()
                queue += ((file, detail) for detail in details if isinstance(detail, Imported))
    return list(found)[1:]


def _is_for_effect(project: Project, edit: Edit, imported: Imported) -> bool:
    """Return whether an import does more than give its file a name, apart from what its modules do."""
    outline, (name,) = edit.outline, edit.part.names
    package = imported.module.partition(".")[0]
    if name == "*" or package == "__future__":
        return True
    if outline.uses(name):
        return False
    if imported.level or any(project.sources.loaded_by(outline.path, imported)):
        return project.record.is_read_by_pytest(outline.path) and imported.member is not None  # A fixture?
    return package not in sys.stdlib_module_names


def import_removed(run: Propagation, fact: facts.ImportRemoved, why: Explanation) -> None:
    for name, users in submodules.borrowers(
        run.project.sources, run.project.record, fact.path, fact.imported
    ):
        run.add_users(users, Rule.SUBMODULE, f"uses {name} without importing it", why)
