"""Following an edit from the parts that changed, through the names that they define, to needs."""

import ast
import sys
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from posixpath import basename

from git_tbase.languages.python.analysis import conventions, submodules
from git_tbase.languages.python.analysis.edits import Edit, edits, exported
from git_tbase.languages.python.analysis.outline import Aspect, Imported, Outline, Part
from git_tbase.languages.python.analysis.record_view import RecordView
from git_tbase.languages.python.analysis.references import Found, Users
from git_tbase.languages.python.analysis.side_effects import Effects, is_for_effect
from git_tbase.languages.python.analysis.sources import Sources
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.invalidated import Everything, Explanation, Invalidated

_TRIMMINGS = (Aspect.DEFAULTS, Aspect.ANNOTATIONS, Aspect.DOCSTRING)


class Propagation:
    def __init__(self, known: RecordView, sources: Sources, invalidated: Invalidated) -> None:
        self.known, self.sources, self.invalidated = known, sources, invalidated
        self.effects, self.users = Effects(sources), Users(sources, self._unreadable)
        self._seen: set[object] = set()
        self._queue: deque[tuple[Callable[[Explanation], None], Explanation]] = deque()
        self._trail: Explanation

    def edited(self, old: Outline, new: Outline) -> None:
        for edit in edits(old, new):
            outline, part = edit.outline, edit.part
            what = part.qualname or "a statement"
            cause = f"{new.path}:{part.qualname or edit.line}"
            explanation = Explanation(cause, (f"{new.path}:{edit.line}: {what} {edit.verb}",))
            if isinstance(part.detail, Imported):
                self._import_edited(edit, part.detail, old if outline is new else new, explanation)
            elif is_for_effect(part) and DependencyKind.MODULE.of(new.path) in self.known.collected:
                raise Everything(
                    explanation, f"runs after {cause}, a statement that you changed and that acts on import"
                )
            # The members of a class that is new or gone are reached only through the class.
            alone = any(part.owner and part.owner not in side.definitions for side in (old, new))
            if not (edit.verb != "changed" and part.aspect in _TRIMMINGS and part.names):
                self._disturb(outline, part, explanation, spreads=not alone)
            elif not _cannot_fail(part):
                self._unsettle(outline, part, explanation)
            if part.names == ("__all__",) or (
                part.aspect is Aspect.STATEMENT and "__all__" in part.mentions.names
            ):
                self._later(self._export, explanation, new.path, frozenset(exported(old) ^ exported(new)))

    def data_changed(self, path: str, explanation: Explanation) -> None:
        """C code and the caches of libraries read a file unseen, but someone has to name it."""
        self._later(self._text, explanation, basename(path))

    def collected_anew(self, outline: Outline, explanation: Explanation) -> None:
        """In a full run, every test comes after the statements of every test file."""
        for part in outline.parts:
            if not part.owner and is_for_effect(part) and not _mentions(part, "pytest"):
                raise Everything(explanation, f"runs after {outline.path}:{part.line}, which acts on import")

    def subclasses_changed(self, explanation: Explanation) -> None:
        """A class is listed under its bases as soon as any file imports it."""
        self._later(self._word, explanation, "__subclasses__")

    def run(self) -> None:
        while self._queue:
            step, self._trail = self._queue.popleft()
            step(self._trail)

    def _later(self, step: Callable[..., None], explanation: Explanation, *args: object) -> None:
        if (step, args) not in self._seen:
            self._seen.add((step, args))
            self._queue.append((partial(step, *args), explanation))

    def _reach(self, found: Found, what: str, explanation: Explanation) -> None:
        for outline, part in found:
            if part not in self._seen:
                self._seen.add(part)
                step = f"{outline.path}:{part.line}: {part.qualname or 'a statement'} uses {what}"
                self._disturb(outline, part, explanation.then(step))

    def _unreadable(self, path: str) -> None:
        explanation = self._trail.then(
            f"{path} may use it, and is in a syntax that tbase's Python cannot read"
        )
        self.invalidated.hit(DependencyKind.MODULE.of(path), explanation)

    def _disturb(self, outline: Outline, part: Part, explanation: Explanation, spreads: bool = True) -> None:
        """`part` was edited, or uses something that was."""
        path, aspect, hit = outline.path, part.aspect, self.invalidated.hit
        hit(DependencyKind.CODE.of(path), explanation)
        if aspect is Aspect.SCRIPT:
            return
        if aspect is Aspect.BODY:
            self._function(path, part.qualname, explanation)
            return
        if self.known.may_hold_tests(path):
            self.invalidated.files.setdefault(path, explanation)
        if not _cannot_fail(part):
            self._unsettle(outline, part, explanation)
        if aspect in (Aspect.FUNCTION, Aspect.DEFAULTS):
            self._function(path, part.qualname, explanation)
        if aspect in (Aspect.FUNCTION, *_TRIMMINGS):
            hit(DependencyKind.HEAD.of(path, part.qualname), explanation)
        if aspect in (Aspect.ANNOTATIONS, Aspect.DOCSTRING):
            self._described(outline, part, explanation)
        elif aspect is not Aspect.DEFAULTS and spreads:
            self._rebind(outline, part, explanation)

    def _function(self, path: str, qualname: str, explanation: Explanation) -> None:
        self.invalidated.hit(DependencyKind.FUNCTION.of(path, qualname), explanation)
        while qualname:
            self.invalidated.hit(DependencyKind.BODY.of(path, qualname), explanation)
            qualname = qualname.rpartition(".")[0]

    def _unsettle(self, outline: Outline, part: Part, explanation: Explanation) -> None:
        """It runs on import, where it may now fail, or do something else."""
        path = outline.path
        if part.aspect is not Aspect.IMPORT:
            self.invalidated.imports.setdefault(path, explanation)
        is_test = part.aspect is not Aspect.STATEMENT and self._is_test(path, part)
        if not is_test and self.effects.acts(outline, part):
            self.invalidated.hit(DependencyKind.MODULE.of(path), explanation)

    def _is_test(self, path: str, part: Part) -> bool:
        return self.known.is_test_file(path) and any(map(self.known.is_test_name, part.names))

    def _described(self, outline: Outline, part: Part, explanation: Explanation) -> None:
        """A docstring or an annotation matters to code that reads such things."""
        is_text = part.aspect is Aspect.DOCSTRING
        for word in conventions.DOCSTRING_READERS if is_text else conventions.ANNOTATION_READERS:
            self._later(self._word, explanation, word)
        if is_text:
            self._later(
                self._handlers, explanation, (part.qualname or basename(outline.path)[:-3]).rpartition(".")[2]
            )
        for definition in outline.definitions.get(part.qualname, ()):
            if (
                self.effects.acts(outline, definition)
                or (definition.aspect is Aspect.CLASS and not self.effects.is_plain(outline, definition))
                or (definition.aspect is Aspect.STATEMENT and self._may_have_fields(outline, part.owner))
            ):
                self._disturb(outline, definition, explanation)

    def _may_have_fields(self, outline: Outline, owner: str) -> bool:
        """Whether a library may build on the annotations of this class, or of this module."""
        classes = outline.definitions.get(owner, ())
        is_plain = all(self.effects.is_plain(outline, part) for part in classes)
        return not (is_plain and f"{owner}.__init__" in outline.definitions)

    def _rebind(self, outline: Outline, part: Part, explanation: Explanation) -> None:
        path = outline.path
        if part.aspect is Aspect.FUNCTION and _mentions(part, "fixture"):
            for name in (*part.names, *part.mentions.texts):
                self.invalidated.hit(DependencyKind.FIXTURE.of(name), explanation)
            if any(word.arg == "autouse" for code in part.code for word in getattr(code, "keywords", ())):
                self._later(
                    self._class if part.owner else self._module,
                    explanation,
                    path,
                    *filter(None, [part.owner]),
                )
        if part.aspect is Aspect.CLASS:
            self._later(self._class, explanation, path, part.qualname)
        elif part.aspect is Aspect.FUNCTION and part.owner and not _mentions(part, "abstractmethod"):
            self._later(self._method, explanation, path, part.owner, part.names[0])
        elif part.owner:
            self._later(self._class, explanation, path, part.owner)
        else:
            for name in part.names:
                self._later(self._name, explanation, path, name)

    def _import_edited(
        self, edit: Edit, imported: Imported, other: Outline, explanation: Explanation
    ) -> None:
        """Importing a module, or no longer doing so, has all the effects of that module."""
        outline, (name,) = edit.outline, edit.part.names
        path = outline.path
        self.invalidated.imports.setdefault(path, explanation)
        files = set(self.sources.loaded_by(path, imported))
        imports = (part.detail for part in other.parts if isinstance(part.detail, Imported))
        kept = {file for found in imports for file in self.sources.loaded_by(path, found)}
        is_new = outline is self.sources.outline(path)
        moved = any(part.detail == imported for part in other.parts)
        differing = [
            file for file in (files if moved else files - kept)
            if moved or not (is_new and self.known.already_loads(path, file))
        ]  # fmt: skip
        if differing:
            self.subclasses_changed(explanation)
        if not is_new:
            self._later(self._submodules, explanation, path, imported)
        package = imported.module.partition(".")[0]
        is_unused = not any(name in part.mentions.names for part in outline.parts)
        for_fixtures = self._is_for_pytest(path) and imported.member
        is_ours = files or imported.level
        if (
            name == "*"
            or package == "__future__"
            or not all(map(self.effects.is_inert, differing))
            or (is_unused and (for_fixtures if is_ours else package not in sys.stdlib_module_names))
        ):
            self._module(path, explanation)

    def _submodules(self, path: str, removed: Imported, explanation: Explanation) -> None:
        for name, found in submodules.borrowers(self.sources, path, removed):
            self._reach(iter(found), f"{name} without importing it", explanation)

    def _is_for_pytest(self, path: str) -> bool:
        return basename(path) == "conftest.py" or self.known.is_test_file(path)

    def _module(self, path: str, explanation: Explanation) -> None:
        self.invalidated.hit(DependencyKind.MODULE.of(path), explanation)

    def _name(self, path: str, name: str, explanation: Explanation) -> None:
        """A top-level name has another value, or none."""
        for dependency in (
            DependencyKind.NAME.of(path, name),
            DependencyKind.NAME.of(path, "*"),
            DependencyKind.NAMES.of(path),
            DependencyKind.CODE.of(path),
        ):
            self.invalidated.hit(dependency, explanation)
        in_tests = self.known.is_test_file(path)
        if (
            conventions.is_hook(name)
            and not in_tests
            and DependencyKind.MODULE.of(path) in self.known.collected
        ):
            raise Everything(explanation, f"runs under {path}:{name}, which your change reaches")
        if conventions.rules_its_module(name, self._is_for_pytest(path)):
            self._module(path, explanation)
        if self._is_for_pytest(path):
            self.invalidated.hit(DependencyKind.FIXTURE.of(name), explanation)
        if self.known.may_hold_tests(path):
            self.invalidated.files.setdefault(path, explanation)
        outline = self.sources.outline(path)
        users = list(self.users.of_name(path, name))
        if not (outline and name in outline.definitions):
            for importer, part in users:
                if part.aspect is Aspect.IMPORT:
                    self.invalidated.imports.setdefault(importer.path, explanation)
        self._reach(iter(users), name, explanation)
        self._reach(
            self.users.of_computed_name(path, name), f"a computed name that may be {name}", explanation
        )
        self._later(self._whole, explanation, path)
        self._later(self._export, explanation, path, frozenset([name]))

    def _whole(self, path: str, explanation: Explanation) -> None:
        self._reach(self.users.of_module(path), f"the whole of {path}", explanation)

    def _export(self, path: str, names: Iterable[str], explanation: Explanation) -> None:
        for importer in self.users.of_all_names(path):
            self.invalidated.imports.setdefault(importer, explanation)
            for name in names:
                self._later(self._name, explanation.then(f"{importer} imports * from {path}"), importer, name)

    def _class(self, path: str, qualname: str, explanation: Explanation) -> None:
        """Anything about a class may differ. No code gets at it, or at an instance, without naming it."""
        owner, outline = qualname.rpartition(".")[0], self.sources.outline(path)
        self._later(self._class if owner else self._name, explanation, path, owner or qualname)
        for part in outline.parts if outline else ():
            if part.aspect is Aspect.BODY and f"{part.owner}.".startswith(f"{qualname}."):
                self._function(path, part.qualname, explanation)
            elif outline and part.aspect is Aspect.CLASS and part.qualname == qualname:
                self._unsettle(outline, part, explanation)
                if part.code:
                    self.subclasses_changed(explanation)

    def _method(self, path: str, owner: str, name: str, explanation: Explanation) -> None:
        """A class has gained or lost a method, or has it in another form."""
        outline = self.sources.outline(path)
        self.invalidated.imports.setdefault(path, explanation)
        self._function(path, f"{owner}.{name}", explanation)
        for other, part in self.users.of_word(owner.rpartition(".")[2]):
            if part.aspect is Aspect.CLASS:
                self._later(self._method, explanation, other.path, part.qualname, name)
        if self.known.is_test_file(path) and self.known.is_test_name(name):
            return
        classes = outline.definitions.get(owner, ()) if outline else ()
        is_plain = outline and all(self.effects.is_plain(outline, part) for part in classes)
        if conventions.is_special_member(name) or not is_plain or self._is_abstract(name):
            self._later(self._class, explanation, path, owner)
            return
        for overridden in self.known.methods.get(name, ()):
            self.invalidated.hit(overridden, explanation)
        self._reach(self.users.of_member(path, owner, name), name, explanation)
        self._reach(self.users.of_computed_member(name), f"a computed name that may be {name}", explanation)

    def _is_abstract(self, name: str) -> bool:
        return any(part.names == (name,) for _, part in self.users.of_word("abstractmethod"))

    def _word(self, word: str, explanation: Explanation) -> None:
        self._reach(self.users.of_word(word), word, explanation)

    def _handlers(self, name: str, explanation: Explanation) -> None:
        """Code that names something may hand it to a library that reads its docstring."""
        found = self.users.of_word(name)
        acting = (user for user in found if user[1].aspect is Aspect.BODY or self.effects.acts(*user))
        self._reach(acting, name, explanation)

    def _text(self, text: str, explanation: Explanation) -> None:
        self._reach(self.users.of_text(text), text, explanation)


def _mentions(part: Part, word: str) -> bool:
    return word in part.mentions.names or word in part.mentions.attributes


def _cannot_fail(part: Part) -> bool:
    """Whether it holds nothing but literals and names of built-in types, and so is sure to import."""
    if part.owner and part.aspect is not Aspect.DOCSTRING and part.aspect is not Aspect.DEFAULTS:
        return False
    for node in (inner for outer in part.nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(ctx=ast.Load(), id="int" | "str" | "bool" | "float" | "bytes") if (
                part.aspect is Aspect.ANNOTATIONS
            ):
                pass
            case (
                ast.Name(ctx=ast.Store())
                | ast.Constant()
                | ast.expr_context()
                | ast.Assign(targets=[ast.Name()])
            ):
                pass
            case ast.List() | ast.Tuple():
                pass
            case _:
                return False
    return True
