"""Go: `go test`. It needs no `Manifests`, since a checkout builds with the modules in its own go.mod."""

import re
from collections.abc import Callable
from posixpath import dirname

from git_tbase.core.model import Files
from git_tbase.core.paths import parents_of
from git_tbase.runners.language import Detector, Language, Read, RunnerEntry
from git_tbase.runners.project_folder import ProjectFolder


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    if folder.has("go.mod", "go.work") and any(path.endswith("_test.go") for path in folder.walk()):
        return ["go"]
    return []


def _nested_modules(read: Read, files: Callable[[], Files]) -> list[str]:
    """`go test ./...` stops at each go.mod below. Go itself passes over folders such as testdata."""
    if read("go.mod") is None or read("go.work") is not None:
        return []
    paths = [path for path in files() if not re.search(r"(^|/)(testdata/|vendor/|[._])", path)]
    modules = {dirname(path) for path in paths if path.endswith("/go.mod")}
    tests = (path for path in paths if path.endswith("_test.go"))
    return sorted({next(filter(modules.__contains__, parents_of(path)), "") for path in tests} - {""})


LANGUAGE = Language(
    name="go",
    runtime="go",
    runners=[RunnerEntry("go", f"{__name__}.runner", call=r"\bgo test\b")],
    detector=Detector(("go.mod",), _declared),
    source_suffixes=(".go",),
    nested_projects=_nested_modules,
)
