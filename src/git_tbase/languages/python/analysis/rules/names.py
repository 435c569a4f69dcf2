"""A changed top-level name reaches the code that uses it."""

import ast
from posixpath import basename

from git_tbase.languages.python.analysis import conventions, facts, libraries
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.propagation import Propagation, Side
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
    before = project.old_outlines.get(path, outline)
    if before is None or name not in before.definitions:  # A library that lists it may go on to read it.
        run.hit(DependencyKind.LISTED, path, explanation=why)
    _follow_into_pytest(run, path, name, why)

    is_import = bool(definitions) and all(part.aspect is Aspect.IMPORT for _, part in definitions)
    users = project.references.of_name(path, name, is_import)
    if fact.in_place:
        users = [(home, part) for home, part in users if not _only_stores_into(part, name)]
    if outline is None or name not in outline.definitions:  # Importing it now fails.
        for importer, part in users:
            if part.aspect is Aspect.IMPORT:
                run.invalidated.imports.setdefault(importer.path, why)
    if project.record.is_test_file(path):
        users = _pair_strangers(run, path, name, users, why)
    run.add_users(users, Rule.NAME, f"uses {name}", why)
    computed = project.references.of_computed_name(path, name)
    run.add_users(computed, Rule.COMPUTED_NAME, f"uses a computed name that may be {name}", why)
    run.add(facts.ModuleChanged(path), why)
    run.add(facts.ExportsChanged(path, frozenset([name])), why)


def _pair_strangers(
    run: Propagation, path: str, name: str, users: list[tuple[Outline, Part]], why: Explanation
) -> list[tuple[Outline, Part]]:
    """Count functions in files that never name a test file only for its importers. Return the other users."""
    naming = {path, *run.project.sources.naming(basename(module_of(path)))}
    strangers = [
        (home, part) for home, part in users if part.aspect is Aspect.BODY and home.path not in naming
    ]
    importers = facts.Used(DependencyKind.MODULE.of(path))
    for home, part in strangers:
        step = why.then(Rule.NAME, f"{home.path}:{part.line}: {part.title} may use {name}")
        run.add_pair(Rule.NAME, facts.PartChanged(home, part), importers, step, Side.HOLDERS)
    return [user for user in users if user not in strangers]


def hit_outside_users(run: Propagation, path: str, name: str, why: Explanation) -> None:
    """Invalidate the uses of a top-level name that no source shows: by a library, pytest or a doctest."""
    run.hit(DependencyKind.TAKEN, path, explanation=why)
    run.hit(DependencyKind.NAME, path, name, explanation=why)
    run.hit(DependencyKind.NAMES, path, explanation=why)
    run.hit(DependencyKind.CODE, path, explanation=why)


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
