"""What is not Python source reaches the code that asks for it."""

from posixpath import basename

from git_tbase.languages.python.analysis import conventions, facts
from git_tbase.languages.python.analysis.outline import Aspect
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule


def data_changed(run: Propagation, fact: facts.DataChanged, why: Explanation) -> None:
    """C code and the caches of libraries read a file unseen, but someone has to name it."""
    name = basename(fact.path)
    for outline, part in run.project.references.of_text(name):
        if part.aspect is Aspect.BODY or (part.aspect is Aspect.STATEMENT and not part.owner):
            run.add_users([(outline, part)], Rule.FILE_NAME, f"names {name}", why)
            continue
        # A declaration reads nothing. The code that it gives the name to may.
        step = why.then(Rule.FILE_NAME, f"{outline.path}:{part.line}: {part.title} names {name}")
        if part.aspect is Aspect.STATEMENT:
            for member in part.names:
                readers = facts.MemberNamed(outline.path, part.owner, member)
                run.add_pair(Rule.MEMBER, readers, facts.ClassChanged(outline.path, part.owner), step)
        else:
            run.add(facts.FunctionChanged(outline.path, part.qualname), step)


def metadata_changed(run: Propagation, fact: facts.MetadataChanged, why: Explanation) -> None:
    for module in conventions.METADATA_READERS:
        run.add_users(run.project.references.of_library(module), Rule.METADATA, f"uses {module}", why)
