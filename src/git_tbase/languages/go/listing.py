"""Reading the graph of packages that `go list -deps -test` prints."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

_NATIVE = (
    "CgoFiles",
    "CFiles",
    "CXXFiles",
    "MFiles",
    "FFiles",
    "SFiles",
    "SwigFiles",
    "SwigCXXFiles",
    "SysoFiles",
)
_FIELDS = (
    "ImportPath,Dir,Standard,DepOnly,ForTest,Module,Imports,GoFiles,HFiles,TestGoFiles,XTestGoFiles,"
    "EmbedPatterns,EmbedFiles,TestEmbedPatterns,XTestEmbedPatterns"
)
FLAGS = ("-e", "-deps", "-test", f"-json={_FIELDS},{','.join(_NATIVE)}")
"""For `go list`, which takes the names of fields since Go 1.19."""


class Listed(NamedTuple):
    """One package, as it is compiled. That for the tests of `p` is `p [p.test]`, and has their files too."""

    path: str
    folder: str
    is_standard: bool
    is_local: bool
    """Its source is the user's: in a main module, or in a folder that a `replace` names."""
    is_asked_for: bool
    """It is in the suite, and not only imported."""
    go_mod: str
    imports: frozenset[str]
    """The `path` of each."""
    go_files: tuple[str, ...]
    other_files: tuple[str, ...]
    """Native source, and what is embedded."""
    has_native_code: bool
    has_tests: bool
    embeds: tuple[str, ...]
    test_embeds: tuple[str, ...]


Graph = Mapping[str, Listed]
"""By `Listed.path`."""


def parse(text: str) -> Graph:
    """Read the JSON objects that follow one another in `text`, or raise `ValueError`."""
    entries = json.loads("[" + text.replace("}\n{", "},{") + "]")
    # The main package that Go writes for each test program is in none of the project's files.
    generated = {f"{entry['ForTest']}.test" for entry in entries if "ForTest" in entry}
    return {entry["ImportPath"]: _listed(entry) for entry in entries if entry["ImportPath"] not in generated}


def _listed(entry: dict[str, Any]) -> Listed:
    def joined(*keys: str) -> tuple[str, ...]:
        return tuple(value for key in keys for value in entry.get(key, ()))

    module = entry.get("Module", {})
    is_replaced_by_folder = "Dir" in module.get("Replace", {}) and "Version" not in module["Replace"]
    return Listed(
        path=entry["ImportPath"],
        folder=entry.get("Dir", ""),
        is_standard=entry.get("Standard", False),
        is_local=module.get("Main", is_replaced_by_folder) or not (module or entry.get("Standard")),
        is_asked_for=not entry.get("DepOnly"),
        go_mod=module.get("GoMod", ""),
        imports=frozenset(joined("Imports")),
        go_files=joined("GoFiles", "CgoFiles"),
        other_files=joined(*_NATIVE, "HFiles", "EmbedFiles"),
        has_native_code=bool(joined(*_NATIVE)),
        has_tests=bool(joined("TestGoFiles", "XTestGoFiles")),
        embeds=joined("EmbedPatterns"),
        test_embeds=joined("TestEmbedPatterns", "XTestEmbedPatterns"),
    )
