"""What the analysis can find out about a change. `rules/` has the rule that follows each fact further."""

from dataclasses import dataclass

from git_tbase.languages.python.analysis.outline import Imported, Outline, Part


@dataclass(frozen=True)
class Fact:
    """Something that the change may have made different."""


@dataclass(frozen=True)
class PartChanged(Fact):
    """A part of a file was edited, or uses something that has changed."""

    outline: Outline
    part: Part
    has_users: bool = True
    """False if another fact covers the code that names it, as for a member of a class that is new."""


@dataclass(frozen=True)
class ImportRunsOtherwise(Fact):
    """A part that runs on import may now fail there, or have other side effects."""

    outline: Outline
    part: Part


@dataclass(frozen=True)
class FunctionChanged(Fact):
    """Calling a function may do something else."""

    path: str
    qualname: str


@dataclass(frozen=True)
class ParametersChanged(Fact):
    """A method takes other arguments, and is otherwise declared as before."""

    outline: Outline
    part: Part


@dataclass(frozen=True)
class MemberNamed(Fact):
    """Code that spells out this member's name, on whatever object, may get something else."""

    path: str
    owner: str
    name: str


@dataclass(frozen=True)
class AttributeNamed(Fact):
    """The part of `MemberNamed` that is the same for every class. Generated classes share many names."""

    name: str


@dataclass(frozen=True)
class AttributeRead(Fact):
    """Likewise for `MemberRead`."""

    name: str


@dataclass(frozen=True)
class NameChanged(Fact):
    """A top-level name has another value, or none."""

    path: str
    name: str
    in_place: bool = False
    """It is the same object, with other contents."""


@dataclass(frozen=True)
class ModuleChanged(Fact):
    """Some top-level name of a module has changed."""

    path: str


@dataclass(frozen=True)
class AnyModuleRead(Fact):
    """Code that takes modules without naming them may get something else."""

    of_tests: bool
    """Whether the module may be one that pytest hands out."""


@dataclass(frozen=True)
class Used(Fact):
    """Tests that have this dependency may get something else."""

    dependency: str


@dataclass(frozen=True)
class ExportsChanged(Fact):
    """`from module import *` gives something else for these names."""

    path: str
    names: frozenset[str]


@dataclass(frozen=True)
class ClassChanged(Fact):
    """Anything about a class may differ."""

    path: str
    qualname: str


@dataclass(frozen=True)
class SubclassesChanged(Fact):
    """Some class may have gained or lost a subclass."""


@dataclass(frozen=True)
class Member(Fact):
    """An attribute or method of a class."""

    outline: Outline
    owner: str
    name: str
    is_method: bool
    is_plain: bool
    """It is a method or a constant, of which the class's maker has made nothing else."""


class MemberChanged(Member):
    """A class has gained or lost the member, or has it in another form."""


class MemberRead(Member):
    """Code that may read the member, on whatever object, may get something else."""


@dataclass(frozen=True)
class Description(Fact):
    """A docstring or an annotation."""

    outline: Outline
    part: Part


class DescriptionChanged(Description):
    """The docstring or annotation has changed."""


class DescriptionRead(Description):
    """Code that may read such a thing, on whatever object, may get something else."""


class DescribedHeld(Description):
    """Code that holds the described function, class or module has something else in its hands."""


@dataclass(frozen=True)
class ImportRemoved(Fact):
    """A file no longer has this import."""

    path: str
    imported: Imported


@dataclass(frozen=True)
class DataChanged(Fact):
    """A file that some test read, and that is not source, has changed."""

    path: str


@dataclass(frozen=True)
class MetadataChanged(Fact):
    """The project may have been installed again, with another version or description."""
