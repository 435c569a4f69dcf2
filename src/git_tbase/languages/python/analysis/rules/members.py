"""A changed member reaches its readers, unless a library may read it: then it changes the whole class."""

import ast
from itertools import chain

from git_tbase.languages.python.analysis import conventions, facts
from git_tbase.languages.python.analysis.classes import ClassView
from git_tbase.languages.python.analysis.escapes import escapes
from git_tbase.languages.python.analysis.outline import Aspect
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.languages.python.analysis.rules.names import hit_outside_users
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule

_CALLING = (Aspect.BODY, Aspect.DEFAULTS, Aspect.FUNCTION, Aspect.STATEMENT)


def class_changed(run: Propagation, fact: facts.ClassChanged, why: Explanation) -> None:
    """Reach the class's methods and the code that names it: nothing gets at an instance another way."""
    path, qualname = fact.path, fact.qualname
    owner = qualname.rpartition(".")[0]
    run.add(facts.ClassChanged(path, owner) if owner else facts.NameChanged(path, qualname), why)
    outline = run.project.sources.outline(path)
    if outline is None:
        return
    for body in outline.bodies_within(qualname):
        step = f"{path}:{body.line}: {body.qualname} belongs to {qualname}"
        run.add(facts.FunctionChanged(path, body.qualname), why.then(Rule.CLASS, step))
    for part in outline.definitions.get(qualname, ()):
        if part.aspect is Aspect.CLASS:
            run.add(facts.ImportRunsOtherwise(outline, part), why)
            if part.code:
                run.add(facts.SubclassesChanged(), why)


def subclasses_changed(run: Propagation, fact: facts.SubclassesChanged, why: Explanation) -> None:
    users = run.project.references.of_word("__subclasses__")
    run.add_users(users, Rule.SUBCLASSES, "lists the subclasses of a class", why)


def parameters_changed(run: Propagation, fact: facts.ParametersChanged, why: Explanation) -> None:
    """Reach the calls that the old parameters refused. All other calls, and signature readers, are traced."""
    path, owner, (name,) = fact.outline.path, fact.part.owner, fact.part.names
    references = run.project.references
    if not name.startswith("__") or not name.endswith("__"):
        run.add_pair(Rule.MEMBER, facts.MemberNamed(path, owner, name), facts.ClassChanged(path, owner), why)
        return
    # Python calls a special method for whoever uses the class.
    classes = [owner.rpartition(".")[2]]
    for one in classes:
        classes += {part.names[0] for _, part in references.subclasses(one)}.difference(classes)
        hit_outside_users(run, path, one, why)
        for alias in sorted(references.aliases(one)):
            users = (found for found in references.of_word(alias) if found[1].aspect in _CALLING)
            run.add_users(users, Rule.MEMBER, f"may call {owner}.{name}", why)


def member_named(run: Propagation, fact: facts.MemberNamed, why: Explanation) -> None:
    siblings = run.project.references.of_sibling(fact.path, fact.owner, fact.name)
    run.add_users(siblings, Rule.MEMBER, f"uses {fact.name}", why)
    run.add(facts.AttributeNamed(fact.name), why)


def attribute_named(run: Propagation, fact: facts.AttributeNamed, why: Explanation) -> None:
    run.add_users(run.project.references.of_attribute(fact.name), Rule.MEMBER, f"uses {fact.name}", why)
    for file in run.project.sources.naming(fact.name):  # A doctest may use it.
        run.hit(DependencyKind.CODE, file, explanation=why)


def member_changed(run: Propagation, fact: facts.MemberChanged, why: Explanation) -> None:
    path, owner, name = fact.outline.path, fact.owner, fact.name
    run.invalidated.imports.setdefault(path, why)
    run.add(facts.FunctionChanged(path, f"{owner}.{name}"), why)
    for outline, part in run.project.references.subclasses(owner.rpartition(".")[2]):
        step = why.then(Rule.MEMBER, f"{outline.path}:{part.line}: {part.qualname} inherits {name}")
        run.add(facts.MemberChanged(outline, part.qualname, name, fact.is_method, fact.is_plain), step)
    if fact.is_method and run.project.record.is_test(path, name):
        return
    whole = facts.ClassChanged(path, owner)
    reader = _unseen_reader(run, fact)
    if reader:
        run.add(whole, why.then(Rule.CLASS, f"{reader}, so all of {owner} counts as changed"))
    else:
        run.add_pair(
            Rule.MEMBER,
            facts.MemberRead(fact.outline, owner, name, fact.is_method, fact.is_plain),
            whole,
            why,
        )


def _unseen_reader(run: Propagation, member: facts.Member) -> str | None:
    """Say who may use the member without the project's source showing it, if anyone."""
    outline, owner, name, references = member.outline, member.owner, member.name, run.project.references
    if conventions.is_special_member(name):
        return f"Python or pytest may use {name}"
    # Libraries take their options from inner classes, such as `Meta`.
    is_ours, view = _is_the_projects_own(run, member), ClassView(run.project.sources, outline, owner)
    if "." in owner or (not is_ours and view.library_reads(name)):
        return f"a library may read {name}"
    if view.is_protocol and run.project.sources.naming("runtime_checkable"):
        return f"`isinstance` may check for {name}"
    if is_ours and _hides_a_field(run, member):
        return f"a library may have made a field of the inherited {name}"
    if declarer := _class_that_declares(run, member):
        return f"a library may look for {name} on any object, since {declarer} declares it"
    if any(part.names == (name,) for _, part in references.of_word("abstractmethod")):
        return f"{name} may be abstract"
    if not (member.is_method or is_ours) and not any(
        chain(references.of_sibling(outline.path, owner, name), references.of_attribute(name))
    ):
        return f"only a library can be reading {name}"
    return None


def _hides_a_field(run: Propagation, member: facts.Member) -> bool:
    """Return whether the member overrides what may be a base's field, as `title = None` does in a form."""
    view = ClassView(run.project.sources, member.outline, member.owner)
    return view.library_reads(member.name) and any(
        part.aspect is Aspect.STATEMENT
        and not run.project.loading.base.is_constant(home.path, base.qualname, member.name)
        for home, base in view.classes[1:]
        for part in home.definitions.get(f"{base.qualname}.{member.name}", ())
    )


def _class_that_declares(run: Propagation, member: facts.Member) -> str | None:
    """Return another class that has a field or a protocol's member of this name.

    No trace shows pydantic filling a field from an object's attribute, or `isinstance` checking a protocol.
    """
    sources, name = run.project.sources, member.name
    for outline in filter(None, map(sources.outline, sources.naming(name))):
        for owner in outline.members:
            if (outline.path, owner) == (member.outline.path, member.owner):
                continue
            for part in outline.definitions.get(f"{owner}.{name}", ()):
                view = ClassView(sources, outline, owner)
                is_field = isinstance(part.node, ast.AnnAssign) and view.library_reads(name)
                if is_field or (view.is_protocol and sources.naming("runtime_checkable")):
                    return owner
    return None


def _is_the_projects_own(run: Propagation, member: facts.Member) -> bool:
    """Return whether the record's runs show that no library has a use for a member of this name."""
    place = (member.outline.path, member.owner, member.name)
    return member.is_plain and not run.project.loading.base.library_may_use(*place)


def attribute_read(run: Propagation, fact: facts.AttributeRead, why: Explanation) -> None:
    name, project = fact.name, run.project
    computed = project.references.of_computed_member(name)
    run.add_users(computed, Rule.COMPUTED_NAME, f"uses a computed name that may be {name}", why)
    for other, qualname in project.record.methods.get(name, ()):
        step = why.then(Rule.MEMBER, f"{name} may override {other}:{qualname}")
        run.add(facts.FunctionChanged(other, qualname), step)
    for file in project.sources.data_holding(name):  # A template may use it.
        run.hit(DependencyKind.FILE, file, explanation=why.then(Rule.MEMBER, f"{file} has the word {name}"))


def member_read(run: Propagation, fact: facts.MemberRead, why: Explanation) -> None:
    path, owner, name = fact.outline.path, fact.owner, fact.name
    sources, references = run.project.sources, run.project.references
    run.add(facts.MemberNamed(path, owner, name), why)
    run.add(facts.AttributeRead(name), why)
    if _is_the_projects_own(run, fact) or (fact.is_method and name.startswith("_")):
        return
    hit_outside_users(run, path, owner, why)
    # Libraries copy the attributes of any object, but call only the methods of what is meant for them.
    found = escapes(references, ClassView(sources, fact.outline, owner), owner)
    users = ((escape.outline, escape.part) for escape in found if escape.to_library or not fact.is_method)
    run.add_users(users, Rule.HANDED_ON, f"hands {owner} to code that may read {name}", why)
