"""The rules that lead from each kind of fact to further facts, and in the end to dependencies of tests."""

from collections.abc import Callable
from typing import Any

from git_tbase.languages.python.analysis import facts
from git_tbase.languages.python.analysis.propagation import Propagation
from git_tbase.languages.python.analysis.rules import (
    data,
    descriptions,
    functions,
    imports,
    members,
    names,
    parts,
)
from git_tbase.selection.invalidated import Explanation

RULES: dict[type[facts.Fact], Callable[[Propagation, Any, Explanation], None]] = {
    facts.PartChanged: parts.part_changed,
    facts.ImportRunsOtherwise: parts.import_runs_otherwise,
    facts.FunctionChanged: functions.function_changed,
    facts.ParametersChanged: members.parameters_changed,
    facts.MemberNamed: members.member_named,
    facts.AttributeNamed: members.attribute_named,
    facts.AttributeRead: members.attribute_read,
    facts.NameChanged: names.name_changed,
    facts.ModuleChanged: names.module_changed,
    facts.AnyModuleRead: names.any_module_read,
    facts.Used: parts.used,
    facts.ExportsChanged: names.exports_changed,
    facts.ClassChanged: members.class_changed,
    facts.SubclassesChanged: members.subclasses_changed,
    facts.MemberChanged: members.member_changed,
    facts.MemberRead: members.member_read,
    facts.DescriptionChanged: descriptions.description_changed,
    facts.DescriptionRead: descriptions.description_read,
    facts.DescribedHeld: descriptions.described_held,
    facts.ImportRemoved: imports.import_removed,
    facts.DataChanged: data.data_changed,
    facts.MetadataChanged: data.metadata_changed,
}
