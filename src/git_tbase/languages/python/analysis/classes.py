"""Whether a library builds on the members of a class, through its bases, its metaclass or a decorator."""

import ast

from git_tbase.languages.python.analysis import libraries
from git_tbase.languages.python.analysis.definitions import ancestry, decorators_of, last_name, meaning
from git_tbase.languages.python.analysis.outline import Aspect, Outline, Part
from git_tbase.languages.python.analysis.sources import Sources


class ClassView:
    """A class of the project, with what it inherits."""

    def __init__(self, sources: Sources, outline: Outline, qualname: str) -> None:
        self._sources = sources
        self.classes: list[tuple[Outline, Part]] = []
        """The class and its bases in the project."""
        self._bases: list[str] = []
        for part in outline.definitions.get(qualname, ()):
            classes, bases = ancestry(sources, outline, part)
            self.classes += classes
            self._bases += bases

    @property
    def is_plain(self) -> bool:
        """Whether no library looks at its members, other than the fields of a dataclass."""
        allowed = libraries.RECORD_DECORATORS | libraries.BLIND_DECORATORS
        return all(map(libraries.is_plain_base, self._bases)) and all(
            self._decorators(home, part) <= allowed and not self._has_metaclass(home, part)
            for home, part in self.classes
        )

    @property
    def is_test_case(self) -> bool:
        return any(base.endswith("TestCase") for base in self._bases)

    @property
    def is_protocol(self) -> bool:
        return any(base.endswith(".Protocol") for base in self._bases)

    @property
    def library_reads_docstrings(self) -> bool:
        """Whether a base may read the docstrings of its methods, as for a schema or a help text."""
        readers = (base for base in self._bases if not libraries.is_plain_base(base))
        packages = {base.partition(".")[0] for base in readers}
        return bool(packages - {"django", "enum", "typing", "typing_extensions", "unittest"})

    def library_reads(self, name: str) -> bool:
        """Return whether a library may use the member `name`, though no code of the project names it."""
        if not self.is_plain or any(libraries.has_member(base, name) for base in self._bases):
            return True
        return any(
            _is_field(member)
            for home, part in self.classes
            if self._decorators(home, part) & libraries.RECORD_DECORATORS
            for member in home.definitions.get(f"{part.qualname}.{name}", ())
        )

    def _decorators(self, outline: Outline, part: Part) -> set[str]:
        return {meaning(self._sources, outline, decorator).library for decorator in decorators_of(part.node)}

    def _has_metaclass(self, outline: Outline, part: Part) -> bool:
        keywords = getattr(part.node, "keywords", ())
        return any(meaning(self._sources, outline, item.value).library != "abc.ABCMeta" for item in keywords)


def _is_field(member: Part) -> bool:
    """Return whether this member of a dataclass or an attrs class is a field, or belongs to one."""
    if member.aspect is Aspect.FUNCTION:
        return any(
            last_name(decorator) in ("default", "validator") for decorator in decorators_of(member.node)
        )
    if isinstance(member.node, ast.AnnAssign):
        return "ClassVar" not in ast.unparse(member.node.annotation)
    return any(isinstance(node, ast.Call) for node in member.walk())
