"""What follows from an edit to a file, and from a change to each kind of part."""

import ast

from git_tbase.languages.python.analysis import facts
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.definitions import decorators_of, last_name
from git_tbase.languages.python.analysis.edits import edits, exported, only_parameters_differ
from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.languages.python.analysis.rules.imports import import_edited
from git_tbase.languages.python.analysis.rules.names import follow_fixture
from git_tbase.languages.python.analysis.side_effects import ANYTHING
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.selection.rules import Rule

_BESIDE_A_DEFINITION = (Aspect.DEFAULTS, Aspect.ANNOTATIONS, Aspect.DOCSTRING)
_KINDS_OF_METHOD = ("classmethod", "staticmethod", "property", "cached_property", "setter", "deleter")
_UNFOLLOWED = "has a side effect on import that cannot be followed"


def file_edited(run: Propagation, old: Outline, new: Outline) -> None:
    """Start from each part that differs between two versions of a file."""
    path, project = new.path, run.project
    # An import hook may compile annotations into the code, as typeguard's does.
    is_rewritten = path in project.record.fact("rewritten")
    for edit in edits(old, new, local_annotations=is_rewritten):
        outline, part = edit.outline, edit.part
        cause = f"{path}:{part.qualname or edit.line}"
        why = Explanation(cause).then(Rule.EDIT, f"{path}:{edit.line}: {part.title} {edit.verb}")
        is_alike = part.aspect is Aspect.FUNCTION and only_parameters_differ(part.qualname, old, new)
        if isinstance(part.detail, Imported) and not part.never_runs:
            import_edited(run, edit, part.detail, old if outline is new else new, why)
        elif not is_alike:
            _follow_lasting_effect(run, outline, part, why)

        if edit.verb != "changed" and part.aspect in _BESIDE_A_DEFINITION and part.names:
            # The definition itself is new or gone, which says all but whether this still evaluates.
            if not _cannot_fail(outline, part):
                run.add(facts.ImportRunsOtherwise(outline, part), why)
        elif is_alike and part.owner:
            run.add(facts.PartChanged(outline, part, has_users=False), why)
            run.add(facts.ParametersChanged(outline, part), why)
        else:
            has_users = not part.owner or all(part.owner in side.definitions for side in (old, new))
            run.add(facts.PartChanged(outline, part, has_users), why)
        if part.aspect is Aspect.STATEMENT and "__all__" in part.mentions.names:
            run.add(facts.ExportsChanged(path, frozenset(exported(old) ^ exported(new))), why)


def _follow_lasting_effect(run: Propagation, outline: Outline, part: Part, why: Explanation) -> None:
    """End the analysis at an edit whose effect on import may reach tests that do not import its module."""
    project, path = run.project, outline.path
    if not project.record.is_collected(path) and path not in project.loading.base.loaded:
        return  # Only a child process imports it.
    if project.effects.changes_unknown_state(outline, part):
        summary = f"runs after {why.cause}, a statement that you changed and that {_UNFOLLOWED}"
        raise Everything(why.then(Rule.SIDE_EFFECT, f"it {_UNFOLLOWED}"), summary)
    if (
        part.aspect is Aspect.FUNCTION
        and not (part.owner or project.record.is_test(path, part.qualname))
        and project.effects.is_registered(outline, part)
    ):
        why = why.then(Rule.LIBRARY, f"a library may keep {part.qualname}, and call it in any test")
        raise Everything(why, f"runs after {why.cause}, {why.clause} and which a library may keep")


def test_file_came_or_went(run: Propagation, outline: Outline, why: Explanation) -> None:
    """Follow the side effects of loading a test file: in a full run, every test comes after them."""
    for part in outline.parts:
        if part.owner or part.mentions.has("pytest"):
            continue
        place = f"{outline.path}:{part.line}"
        if run.project.effects.changes_unknown_state(outline, part):
            why = why.then(Rule.SIDE_EFFECT, f"{place}: {part.title} {_UNFOLLOWED}")
            raise Everything(why, f"runs after {place}, which {_UNFOLLOWED}")
        follow_contents(run, outline, part, why)


def part_changed(run: Propagation, fact: facts.PartChanged, why: Explanation) -> None:
    outline, part = fact.outline, fact.part
    path, aspect = outline.path, part.aspect
    run.hit(DependencyKind.CODE, path, explanation=why)
    is_rewritten = path in run.project.record.fact("rewritten")
    if aspect in (Aspect.BODY, Aspect.FUNCTION, Aspect.DEFAULTS) or (
        is_rewritten and aspect in _BESIDE_A_DEFINITION
    ):
        run.add(facts.FunctionChanged(path, part.qualname), why)
    if aspect in (Aspect.BODY, Aspect.SCRIPT):
        return
    if run.project.record.may_hold_tests(path):
        run.invalidated.files.setdefault(path, why)
    if not _cannot_fail(outline, part):
        run.add(facts.ImportRunsOtherwise(outline, part), why)
    if aspect is Aspect.FUNCTION or aspect in _BESIDE_A_DEFINITION:
        run.hit(DependencyKind.HEAD, path, part.qualname, explanation=why)
    if aspect in (Aspect.ANNOTATIONS, Aspect.DOCSTRING):
        run.add(facts.DescriptionChanged(outline, part), why)
    elif aspect is not Aspect.DEFAULTS and fact.has_users:
        _definition_changed(run, outline, part, why)


def _definition_changed(run: Propagation, outline: Outline, part: Part, why: Explanation) -> None:
    path, is_function = outline.path, part.aspect is Aspect.FUNCTION
    if is_function and part.mentions.has("fixture"):
        _fixture_changed(run, path, part, why)
    if part.aspect is Aspect.CLASS:
        run.add(facts.ClassChanged(path, part.qualname), why)
    elif not part.owner:
        for name in part.names:
            run.add(facts.NameChanged(path, name), why)
    elif part.names and not part.mentions.has("abstractmethod"):
        for name in part.names:
            run.add(
                facts.MemberChanged(outline, part.owner, name, is_function, _is_plain(run, outline, part)),
                why,
            )
    else:
        run.add(facts.ClassChanged(path, part.owner), why)


def _is_plain(run: Propagation, outline: Outline, member: Part) -> bool:
    """Return whether the class holds this member as it is written, and has made no field or hook of it."""
    if member.aspect is Aspect.FUNCTION:
        return all(last_name(decorator) in _KINDS_OF_METHOD for decorator in decorators_of(member.node))
    if not isinstance(member.node, ast.Assign) or len(member.names) > 1:
        return False
    loading, place = run.project.loading, (member.owner, member.names[0])
    calls = any(isinstance(node, ast.Call) for node in member.walk())
    return (not calls and loading.base.is_constant(outline.path, *place)) or loading.is_constant(
        outline, *place
    )


def _fixture_changed(run: Propagation, path: str, part: Part, why: Explanation) -> None:
    for name in (*part.names, *part.mentions.texts):
        follow_fixture(run, path, name, why)
    if any(isinstance(node, ast.keyword) and node.arg == "autouse" for node in part.walk()):
        why = why.then(Rule.FIXTURE, f"{part.qualname} is a fixture that tests use without asking for it")
        if part.owner:
            run.add(facts.ClassChanged(path, part.owner), why)
        else:
            run.hit(DependencyKind.MODULE, path, explanation=why)


def import_runs_otherwise(run: Propagation, fact: facts.ImportRunsOtherwise, why: Explanation) -> None:
    """Import the module again. If the part's side effects cannot be followed, select every importer."""
    outline, part = fact.outline, fact.part
    path = outline.path
    if part.aspect is not Aspect.IMPORT:
        run.invalidated.imports.setdefault(path, why)
    follow_contents(run, outline, part, why)
    if not _declares_a_test(run, outline, part) and ANYTHING in run.project.effects.of(outline, part):
        step = f"{path}:{part.line}: {part.title} may have a side effect on import that cannot be followed"
        run.hit(DependencyKind.MODULE, path, explanation=why.then(Rule.SIDE_EFFECT, step))


def _declares_a_test(run: Propagation, outline: Outline, part: Part) -> bool:
    """Return whether `part` is the head of a test or of a class of tests, which concerns only those tests."""
    record, path = run.project.record, outline.path
    if part.aspect is Aspect.CLASS and record.is_test_file(path):
        return ClassView(run.project.sources, outline, part.qualname).is_test_case
    return part.aspect is not Aspect.STATEMENT and any(record.is_test(path, name) for name in part.names)


def used(run: Propagation, fact: facts.Used, why: Explanation) -> None:
    run.invalidated.hit(fact.dependency, why)


def follow_contents(run: Propagation, outline: Outline, part: Part, why: Explanation) -> None:
    """Follow the top-level objects that `part` changes in place."""
    effects = run.project.effects
    for variable in sorted(effects.of(outline, part) - {ANYTHING} | effects.registries_of(outline, part)):
        step = f"{outline.path}:{part.line}: {part.title} changes {variable.path}:{variable.name}"
        run.add(facts.NameChanged(*variable, in_place=True), why.then(Rule.CONTENTS, step))


def _cannot_fail(outline: Outline, part: Part) -> bool:
    """Return whether the part is sure to import: it is not evaluated, or holds only literals."""
    future = outline.imports.get("annotations", ())
    if part.aspect is Aspect.ANNOTATIONS and any(imported.module == "__future__" for imported in future):
        return True
    if part.never_runs:
        return True
    if part.owner and part.aspect not in (Aspect.DOCSTRING, Aspect.DEFAULTS):
        return False  # The class's maker may refuse any member.
    for node in part.walk():
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Assign(targets=[ast.Name()]):
                pass
            case ast.Name(id="int" | "str" | "bool" | "float" | "bytes") if part.aspect is Aspect.ANNOTATIONS:
                pass
            case ast.Constant() | ast.List() | ast.Tuple() | ast.expr_context():
                pass
            case _:
                return False
    return True
