"""`Edits`: what an edit to a loaded module reaches, going by the code that the runner would execute."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from posixpath import dirname

from git_tbase.languages.javascript.npm import module_folders
from git_tbase.languages.javascript.selection.declarations import changed_names
from git_tbase.languages.javascript.selection.erasing import Eraser
from git_tbase.languages.javascript.selection.grammar import JAVASCRIPT, grammar_for
from git_tbase.languages.javascript.selection.name_users import NameUsers
from git_tbase.languages.javascript.selection.syntax import has_decorators, nodes_at
from git_tbase.languages.javascript.selection.typed_imports import Resolver
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.function_selector import Analysis
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.outline import Difference, Outline, rough_outline_of


class Edits:
    """Follows the edited modules of one suite."""

    def __init__(self, worktree: Path, folder: str, uses_vite: bool) -> None:
        self._worktree, self._uses_vite = worktree, uses_vite
        self._eraser = Eraser(worktree / folder, uses_vite)
        self._users = lru_cache(maxsize=1)(self._name_users)

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> None:
        """Tell `analysis` what the edit to `path` reaches."""
        grammar, before = grammar_for(path), analysis.change.old(path)
        assert grammar is not None
        if before is None:
            return analysis.edited(path, None, explanation)
        old, new = (rough_outline_of(each, grammar) for each in (before, analysis.sources[path]))
        if DependencyKind.BUILT.of(path) in analysis.dependencies:
            analysis.load_once(path, explanation)
        has_types = grammar is not JAVASCRIPT
        if has_types and (erased := self._erased(path, old, new, analysis)):
            old, new = erased
            if not self._uses_vite:  # Only then is it known that the runner has the same compiler.
                analysis.load_once(path, explanation)
        if old.root.has_error or new.root.has_error:
            # A grammar rejects some valid code. Those who load the file will tell.
            return analysis.edited(path, None, explanation)

        names = changed_names(old, new, has_types)
        if names and names.changed and DependencyKind.MODULE.of(path) in analysis.of_whole_run:
            names = None
        analysis.edited(path, Difference(old.edited_in(new), names is None), explanation)
        if names and names.changed:
            analysis.load_once(path, explanation)
            for file, reason in self._users(analysis).of(path, names):
                analysis.run(file, reason)

    def _erased(self, path: str, old: Outline, new: Outline, analysis: Analysis) -> list[Outline] | None:
        """Return both versions without their types, unless the types may count or cannot be erased."""
        # A decorator may be given the types, and a plugin may act on a comment.
        if path in analysis.record.groups or has_decorators(old) or _directives(old) != _directives(new):
            return None
        # tsc puts the values of such an enum in place, even if it is only declared.
        if any(re.search(rb"\bconst\s+enum\b", each.source) for each in (old, new)):
            return None
        edited = filter(analysis.is_loaded, analysis.sources.keys() - analysis.record.groups.keys())
        versions = ((each, analysis.change.old(each), analysis.sources[each]) for each in edited)
        self._eraser.prepare(
            (each, source)
            for each, *sources in versions
            for source in sources
            if source is not None and grammar_for(each) not in (None, JAVASCRIPT)
        )
        texts = (self._eraser.erased(path, each.source) for each in (old, new))
        erased = [rough_outline_of(text, JAVASCRIPT) for text in texts if text is not None]
        if len(erased) < 2 or any(each.root.has_error for each in erased) or has_decorators(new):
            return None
        # Traces name the functions after the source.
        recorded, compiled = _namesakes(old.functions), _namesakes(erased[0].functions)
        edited_names = _namesakes(erased[0].edited_in(erased[1]))
        return erased if all(recorded[name] == compiled[name] for name in edited_names) else None

    def _name_users(self, analysis: Analysis) -> NameUsers:
        record, change = analysis.record, analysis.change
        # A bundler may leave nothing of a module but its values. It then counts as a file that was read.
        bundled = {
            DependencyKind.FILE.of(path): path
            for path in analysis.all(DependencyKind.FILE)
            if grammar_for(path) and path in record.files
        }
        loaded = sorted({*analysis.all(DependencyKind.MODULE), *bundled.values()})
        same = change.new(
            [path for path in loaded if path in record.files and record.files[path] == change.files.get(path)]
        )
        sources = {path: same[path] if path in same else change.old(path) for path in loaded}
        traces = {
            file: set(group.collection.dependencies())
            for file, group in record.groups.items()
            if group.collection
        }
        for trace in traces.values():
            trace.update(DependencyKind.MODULE.of(bundled[each]) for each in trace & bundled.keys())
        projects = {dirname(path) for path in record.files if path.endswith("package.json")}
        folders = {folder for each in {"", *projects} for folder in module_folders(self._worktree, each)}
        return NameUsers(sources, traces, Resolver(loaded, sorted(folders)))


def _namesakes(functions: Collection[str]) -> Counter[str]:
    return Counter(name.partition("#")[0] for name in functions)


def _directives(outline: Outline) -> list[tuple[bytes, bytes]]:
    """Return the comments that a plugin may act on, each with the line that it may be about."""
    nodes = nodes_at(outline, re.finditer(rb"/[/*]", outline.source))
    comments = dict.fromkeys(node for node in nodes if node.type == "comment")
    return [
        (node.text or b"", outline.source[node.end_byte : node.end_byte + 200].lstrip().partition(b"\n")[0])
        for node in comments
        if outline.grammar.comment_matters(node.text or b"")
    ]
