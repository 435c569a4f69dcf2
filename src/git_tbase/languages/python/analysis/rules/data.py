"""What is not Python source reaches the code that asks for it."""

from posixpath import basename

from git_tbase.languages.python.analysis import conventions, facts
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule


def data_changed(run: Propagation, fact: facts.DataChanged, why: Explanation) -> None:
    """C code and the caches of libraries read a file unseen, but someone has to name it."""
    name = basename(fact.path)
    run.add_users(run.project.references.of_text(name), Rule.FILE_NAME, f"names {name}", why)


def metadata_changed(run: Propagation, fact: facts.MetadataChanged, why: Explanation) -> None:
    for module in conventions.METADATA_READERS:
        run.add_users(run.project.references.of_library(module), Rule.METADATA, f"uses {module}", why)
