"""Importing a module, or no longer doing so, has all the side effects of that module."""

import sys

from git_tbase.languages.python.analysis import facts, submodules
from git_tbase.languages.python.analysis.edits import Edit
from git_tbase.languages.python.analysis.outline import Imported, Outline
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule


def import_edited(run: Propagation, edit: Edit, imported: Imported, other: Outline, why: Explanation) -> None:
    """Follow an import that was added, moved or removed. `other` is the other version of its file."""
    record, sources = run.project.record, run.project.sources
    outline, path, name = edit.outline, edit.outline.path, edit.part.names[0]
    run.invalidated.imports.setdefault(path, why)
    is_added = outline is sources.outline(path)
    if not is_added:
        run.add(facts.ImportRemoved(path, imported), why)

    loaded = set(sources.loaded_by(path, imported))
    others = [
        part.detail for part in other.parts if isinstance(part.detail, Imported) and not part.detail.is_lazy
    ]
    differing = set(loaded)
    if imported not in others:  # If it only moved, all its files may now load in another order.
        differing.difference_update(file for kept in others for file in sources.loaded_by(path, kept))
        if is_added:
            differing = {file for file in differing if not record.already_loads(path, file)}
    if differing:
        run.add(facts.SubclassesChanged(), why)

    package = imported.module.partition(".")[0]
    if any(name in part.mentions.names for part in outline.parts):
        is_for_effect = False
    elif loaded or imported.level:
        is_for_effect = record.is_read_by_pytest(path) and imported.member is not None  # It may be a fixture.
    else:
        is_for_effect = package not in sys.stdlib_module_names
    only_defines = all(map(run.project.effects.only_defines, sorted(differing)))
    is_new_module = any(
        file not in sources.paths for file in run.project.every_module.loaded_by(path, imported)
    )
    if (
        name == "*"
        or (is_added and is_new_module)
        or package == "__future__"
        or is_for_effect
        or not only_defines
    ):
        step = f"importing {'.'.join(imported.dotted)} may have a side effect that cannot be followed"
        run.hit(DependencyKind.MODULE, path, explanation=why.then(Rule.SIDE_EFFECT, step))


def import_removed(run: Propagation, fact: facts.ImportRemoved, why: Explanation) -> None:
    for name, users in submodules.borrowers(run.project.sources, fact.path, fact.imported):
        run.add_users(users, Rule.SUBMODULE, f"uses {name} without importing it", why)
