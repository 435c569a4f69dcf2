"""A docstring or an annotation matters only to code that reads such things."""

import ast

from git_tbase.languages.python.analysis import conventions, facts
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.definitions import last_name
from git_tbase.languages.python.analysis.escapes import escapes
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.propagation import Project, Propagation, Side
from git_tbase.languages.python.analysis.references import Found
from git_tbase.languages.python.analysis.rules.names import hit_outside_users
from git_tbase.languages.python.analysis.rules.parts import follow_contents
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule


def description_changed(run: Propagation, fact: facts.DescriptionChanged, why: Explanation) -> None:
    outline, part = fact.outline, fact.part
    is_docstring = part.aspect is Aspect.DOCSTRING
    rule, what = (Rule.DOCSTRING, "docstring") if is_docstring else (Rule.ANNOTATION, "annotations")
    for definition in outline.definitions.get(part.qualname, ()):
        step = why.then(rule, f"a library may read the {what} of {part.qualname}")
        if _library_reads(run.project, outline, definition):
            run.add(facts.PartChanged(outline, definition), step)
        elif is_docstring and _is_documented_by_library(run.project, outline, definition):
            run.add(facts.ClassChanged(outline.path, definition.owner), step)
        else:
            follow_contents(run, outline, definition, why)
    if is_docstring and any(
        _fills_in_docstring(user) for _, user in run.project.references.of_word("__doc__")
    ):
        run.invalidated.imports.setdefault(outline.path, why)
    # The holders of all that is annotated with a class are far more than the readers of annotations.
    readers, holders = facts.DescriptionRead(outline, part), facts.DescribedHeld(outline, part)
    run.add_pair(rule, readers, holders, why, narrower=Side.READERS)


def _fills_in_docstring(part: Part) -> bool:
    """Return whether `part` works on a docstring, as in `f.__doc__ % names`. That can fail on import."""
    parents = (part.parents.get(node) for node in part.reads.get("__doc__", ()))
    return any(isinstance(parent, ast.BinOp | ast.Attribute | ast.Call | ast.Subscript) for parent in parents)


def _library_reads(project: Project, outline: Outline, definition: Part) -> bool:
    """Return whether a library may build on the docstring or annotations of `definition`."""
    if project.effects.leaves_the_source(outline, definition):
        return True
    if definition.aspect is Aspect.CLASS:
        return not ClassView(project.sources, outline, definition.qualname).is_plain
    if definition.aspect is Aspect.STATEMENT:
        # A class with no `__init__` of its own may have one made from its annotations.
        view = ClassView(project.sources, outline, definition.owner)
        has_init = f"{definition.owner}.__init__" in outline.definitions
        return not has_init or any(map(view.library_reads, definition.names))
    return False


def _is_documented_by_library(project: Project, outline: Outline, definition: Part) -> bool:
    if not definition.owner or project.record.is_test(outline.path, definition.names[0]):
        return False
    return ClassView(project.sources, outline, definition.owner).library_reads_docstrings


def description_read(run: Propagation, fact: facts.DescriptionRead, why: Explanation) -> None:
    outline, part, references = fact.outline, fact.part, run.project.references
    if part.aspect is Aspect.ANNOTATIONS:
        for word in conventions.ANNOTATION_READERS:
            run.add_users(references.of_word(word), Rule.ANNOTATION, "reads annotations", why)
    else:
        run.add_users(
            _readers_of_docstrings(run.project, outline, part), Rule.DOCSTRING, "reads docstrings", why
        )
        name = part.qualname.rpartition(".")[2] or outline.path
        if part.qualname:
            users = _handing_on(run.project, name, is_function=bool(part.names))
        else:
            hit_outside_users(run, outline.path, "__doc__", why)
            users = references.of_module(outline.path)
        run.add_users(users, Rule.HANDED_ON, f"may hand {name} to a library that reads its docstring", why)
    # A library that reads the annotations of a method asks for its signature, and that is traced.
    if (
        part.owner
        and part.names
        and (part.aspect is Aspect.DOCSTRING or isinstance(part.node, ast.AnnAssign))
    ):
        found = escapes(references, ClassView(run.project.sources, outline, part.owner), part.owner)
        users = ((escape.outline, escape.part) for escape in found if escape.to_library)
        run.add_users(users, Rule.HANDED_ON, f"hands {part.owner} to code that may read {part.title}", why)


def _readers_of_docstrings(project: Project, outline: Outline, docstring: Part) -> Found:
    for word in conventions.DOCSTRING_READERS:
        yield from project.references.of_word(word)
    for home, user in project.references.of_word("__doc__"):
        if _reads_docstring(user, of_its_module=home.path == outline.path and not docstring.names):
            yield home, user


def _reads_docstring(part: Part, of_its_module: bool) -> bool:
    """Return whether `part` uses a docstring for more than making another one, whose readers count anyway."""
    if "__doc__" in part.mentions.words and part.names != ("__all__",):
        return True
    for node in part.reads.get("__doc__", ()):
        if isinstance(node, ast.Name) and not of_its_module:
            continue
        while isinstance(node, ast.expr) and node in part.parents:
            node = part.parents[node]
        if not (isinstance(node, ast.Assign) and all(last_name(item) == "__doc__" for item in node.targets)):
            return True
    return False


def _handing_on(project: Project, name: str, is_function: bool) -> Found:
    """Yield the code that may pass `name` on. Calling a function does not; making an instance may."""
    for outline, part in project.references.of_word(name):
        if is_function and name not in part.mentions.passed and name not in part.mentions.words:
            continue
        keeps_it = is_function and part.aspect is Aspect.STATEMENT and part.names != ("__all__",)
        if (
            part.aspect is Aspect.BODY
            or keeps_it
            or project.effects.leaves_the_source(outline, part)
            or project.effects.of(outline, part)
        ):
            yield outline, part


def described_held(run: Propagation, fact: facts.DescribedHeld, why: Explanation) -> None:
    outline, qualname = fact.outline, fact.part.qualname
    if not qualname:
        run.hit(DependencyKind.MODULE, outline.path, explanation=why)
    top = qualname.partition(".")[0]
    for definition in outline.definitions.get(top, ()):
        run.add(facts.PartChanged(outline, definition), why)
