"""A changed top-level name reaches the code that uses it."""

import ast
from posixpath import basename

from git_tbase.core.paths import parents_of
from git_tbase.languages.python.analysis import conventions, facts, libraries
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.propagation import Project, Propagation, Side
from git_tbase.languages.python.analysis.sources import module_of
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.rules import Rule


def name_changed(run: Propagation, fact: facts.NameChanged, why: Explanation) -> None:
    path, name, project = fact.path, fact.name, run.project
    outline = project.sources.outline(path)
    versions = filter(None, [outline, project.old_outlines.get(path)])
    definitions = [(version, part) for version in versions for part in version.definitions.get(name, ())]
    hit_outside_users(run, path, name, why)
    if not definitions or not all(_is_of_no_use_to_libraries(project, *found) for found in definitions):
        hit_libraries(run, path, name, why)
    _follow_into_pytest(run, path, name, why)

    is_import = bool(definitions) and all(part.aspect is Aspect.IMPORT for _, part in definitions)
    users = project.references.of_name(path, name, is_import)
    if fact.in_place:
        users = [(home, part) for home, part in users if not _only_stores_into(part, name)]
    if outline is None or name not in outline.definitions:  # Importing it now fails.
        for importer, part in users:
            if part.aspect is Aspect.IMPORT:
                run.invalidated.imports.setdefault(importer.path, why)
    run.add_users(users, Rule.NAME, f"uses {name}", why)
    computed = project.references.of_computed_name(path, name)
    run.add_users(computed, Rule.COMPUTED_NAME, f"uses a computed name that may be {name}", why)
    run.add(facts.ModuleChanged(path), why)
    run.add(facts.ExportsChanged(path, frozenset([name])), why)


def hit_outside_users(run: Propagation, path: str, name: str, why: Explanation) -> None:
    """Invalidate the uses of a top-level name that no source shows: by pytest, a doctest or import_module."""
    run.hit(DependencyKind.NAME, path, name, explanation=why)
    run.hit(DependencyKind.NAMES, path, explanation=why)
    run.hit(DependencyKind.CODE, path, explanation=why)


def hit_libraries(run: Propagation, path: str, name: str, why: Explanation) -> None:
    """Invalidate the libraries that imported the module, or that may reach the name from its package."""
    record = run.project.record
    if path in record.taken:
        step = f"a library imports {path}, and may use {name}"
        run.hit(DependencyKind.TAKEN, path, explanation=why.then(Rule.LIBRARY, step))
    if any(f"{folder}/__init__.py" in record.taken for folder in parents_of(path)):
        dotted = f"{basename(module_of(path))}.{name}"
        for file in run.project.sources.data_holding(dotted):
            run.hit(DependencyKind.FILE, file, explanation=why.then(Rule.LIBRARY, f"{file} names {dotted}"))


def _is_of_no_use_to_libraries(project: Project, outline: Outline, definition: Part) -> bool:
    """Return whether this is an import for its file's own use, a test, a version or a private function."""
    path, name = outline.path, definition.names[0]
    if definition.aspect is Aspect.IMPORT:
        # What a module passes on stays as it was, while what it needs for itself comes and goes.
        versions = filter(None, [project.sources.outline(path), project.old_outlines.get(path)])
        has_come_or_gone = any(name not in version.definitions for version in versions)
        is_own = (
            has_come_or_gone or project.record.is_read_by_pytest(path) or name in conventions.VERSION_NAMES
        )
        return is_own and outline.uses(name)
    if definition.aspect is Aspect.CLASS:
        is_test = name.startswith("Test") or ClassView(project.sources, outline, name).is_test_case
        # Libraries look for classes by convention in models.py and the like, but not among tests.
        is_new = path in project.old_outlines and name not in project.old_outlines[path].definitions
        return (is_test or is_new) and project.record.is_test_file(path)
    if name in conventions.VERSION_NAMES:
        return basename(path) == "__init__.py"
    is_private = name.startswith("_") and not name.endswith("_")
    return definition.aspect is Aspect.FUNCTION and (is_private or project.record.is_test(path, name))


def _follow_into_pytest(run: Propagation, path: str, name: str, why: Explanation) -> None:
    """Follow the names that pytest and Python look for by convention."""
    record = run.project.record
    if conventions.is_hook(name) and not record.is_test_file(path) and record.is_collected(path):
        why = why.then(Rule.CONVENTION, f"{name} can change how any test is collected or run")
        raise Everything(why, f"runs under {path}:{name}, which your change reaches")
    if conventions.governs_its_module(name, record.is_read_by_pytest(path), record.version):
        step = f"{name} governs the whole of {path}"
        run.hit(DependencyKind.MODULE, path, explanation=why.then(Rule.CONVENTION, step))
    if record.is_read_by_pytest(path):
        follow_fixture(run, path, name, why)
    if record.may_hold_tests(path):
        run.invalidated.files.setdefault(path, why)


def follow_fixture(run: Propagation, path: str, name: str, why: Explanation) -> None:
    """Reach the tests that ask for a fixture called `name`, and that can get it from `path`."""
    record, asked = run.project.record, DependencyKind.FIXTURE.of(name)
    if asked not in record.dependencies:
        return
    why = why.then(Rule.FIXTURE, f"{path} may provide the fixture {name}")
    if record.is_test_file(path):
        importers = facts.Used(DependencyKind.MODULE.of(path))
        run.add_pair(Rule.FIXTURE, facts.Used(asked), importers, why, narrower=Side.READERS)
    else:
        run.invalidated.hit(asked, why)


def _only_stores_into(part: Part, name: str) -> bool:
    """Return whether `part` at most adds to the container `name`, and so cannot notice its contents."""
    if part.aspect is Aspect.IMPORT or name in part.mentions.words:
        return False
    for node in part.reads.get(name, ()):
        match part.parents.get(node):
            case ast.Subscript(value=container, ctx=ast.Store()) as target if container is node:
                if isinstance(part.parents.get(target), ast.AugAssign):
                    return False
            case ast.Attribute(attr=method) if method in libraries.STORING_METHODS:
                pass
            case _:
                return False
    return True


def module_changed(run: Propagation, fact: facts.ModuleChanged, why: Explanation) -> None:
    path, references = fact.path, run.project.references
    run.add_users(references.of_module(path), Rule.COMPUTED_NAME, f"may use any name in {path}", why)
    of_tests = run.project.record.is_test_file(path)
    if references.of_any_module or (of_tests and references.of_any_test_module):
        importers = facts.Used(DependencyKind.MODULE.of(path))
        narrower = Side.HOLDERS if of_tests else Side.READERS
        run.add_pair(Rule.COMPUTED_NAME, facts.AnyModuleRead(of_tests), importers, why, narrower)


def any_module_read(run: Propagation, fact: facts.AnyModuleRead, why: Explanation) -> None:
    references = run.project.references
    users = [*references.of_any_module, *(references.of_any_test_module if fact.of_tests else ())]
    run.add_users(users, Rule.COMPUTED_NAME, "may use any name of any module", why)


def exports_changed(run: Propagation, fact: facts.ExportsChanged, why: Explanation) -> None:
    for importer in run.project.references.of_all_names(fact.path):
        run.invalidated.imports.setdefault(importer, why)
        step = why.then(Rule.NAME, f"{importer} imports * from {fact.path}")
        for name in sorted(fact.names):
            run.add(facts.NameChanged(importer, name), step)
