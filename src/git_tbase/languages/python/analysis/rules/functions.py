"""A changed function reaches the tests that ran it, and the statements that called it on import."""

from git_tbase.languages.python.analysis import conventions, facts
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.definitions import decorators_of, last_name
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.propagation import Project, Propagation
from git_tbase.languages.python.analysis.record_view import RecordedImport
from git_tbase.languages.python.analysis.side_effects import ANYTHING, Call, Variable
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule

_INITIALIZERS = ("__init__", "__post_init__")


def function_changed(run: Propagation, fact: facts.FunctionChanged, why: Explanation) -> None:
    path, qualname = fact.path, fact.qualname
    dependency = DependencyKind.FUNCTION.of(path, qualname)
    run.invalidated.hit(dependency, why)
    outer = qualname
    while outer:
        run.hit(DependencyKind.BODY, path, outer, explanation=why)
        outer = outer.rpartition(".")[0]

    for recorded in run.project.record.imports_that_ran.get((path, qualname), ()):
        found = _callers(run.project, recorded, path, qualname)
        if found is None:
            continue  # The function then counts for every test that relies on this import.
        statements, variables = found
        run.invalidated.followed.add((recorded.name, dependency))
        run.add_users(statements, Rule.CALLED_ON_IMPORT, f"calls {qualname} on import", why)
        for variable in sorted(variables):
            step = why.then(Rule.CONTENTS, f"{qualname} changes {variable.path}:{variable.name} on import")
            run.add(facts.NameChanged(*variable, in_place=True), step)


def _callers(
    project: Project, recorded: RecordedImport, path: str, qualname: str
) -> tuple[list[tuple[Outline, Part]], set[Variable]] | None:
    """Return the statements through which an import ran a function, and what the calls on the way change.

    The trace says only that the function ran, so this goes by names: from the function to those of its
    callers that ran too, and so on. Returns None unless every call is by name and its effects are known.
    """
    statements: list[tuple[Outline, Part]] = []
    variables: set[Variable] = set()
    functions = [(path, qualname)]
    for function in functions:
        effects = _effects(project, *function)
        callers = None if ANYTHING in effects else _direct_callers(project, recorded, *function)
        if not callers:
            return None
        variables |= effects
        for outline, part in callers:
            if part.aspect is not Aspect.BODY:
                statements.append((outline, part))
            elif (outline.path, part.qualname) not in functions:
                functions.append((outline.path, part.qualname))
    return (statements, variables) if statements else None


def _effects(project: Project, path: str, qualname: str) -> set[Variable]:
    """Return what the function changes, now or as it was recorded. A decorator may keep its results."""
    effects: set[Variable] = set()
    new = project.sources.outline(path)
    for outline in (new, project.old_outlines.get(path, new)):
        if outline is None or qualname not in outline.definitions:
            return {ANYTHING}
        for part in outline.definitions[qualname]:
            decorators = {last_name(decorator) for decorator in decorators_of(part.node)}
            if part.aspect is not Aspect.FUNCTION or not decorators <= {"classmethod", "staticmethod"}:
                return {ANYTHING}
            effects |= project.effects.of_call(Call(outline, part, part.names[0] in _INITIALIZERS))
    return effects


def _direct_callers(
    project: Project, recorded: RecordedImport, path: str, qualname: str
) -> list[tuple[Outline, Part]] | None:
    """Return the code in an import that calls a function by name; None if it may be called another way."""
    references = project.references
    owner, _, name = qualname.rpartition(".")
    outline = project.sources.outline(path)
    if name in _INITIALIZERS:
        name = owner.rpartition(".")[2]
    elif conventions.is_special_member(name):
        return None
    if owner and outline and ClassView(project.sources, outline, owner).library_reads(name):
        return None

    def is_in_this_import(outline: Outline, part: Part) -> bool:
        if part.aspect is Aspect.BODY:
            return (outline.path, part.qualname) in recorded.functions
        return outline.path in recorded.modules and part.aspect is not Aspect.SCRIPT

    computed = [*references.of_computed_member(name)]
    for file in sorted({*recorded.modules, *(file for file, _ in recorded.functions)}):
        computed += references.of_computed_name(file, name)
    for home, part in computed:
        if is_in_this_import(home, part):
            return None
    callers = []
    for alias in references.aliases(name):
        for home, part in references.of_word(alias):
            if (
                part.aspect is Aspect.BODY
                and (home.path, part.qualname) not in project.record.imports_that_ran
            ):
                continue
            is_passed = alias in part.mentions.passed or alias in part.mentions.words
            if is_passed and (part.aspect is Aspect.ANNOTATIONS or part.names == ("__all__",)):
                continue
            if is_passed:
                return None
            if is_in_this_import(home, part):
                callers.append((home, part))
    return callers
