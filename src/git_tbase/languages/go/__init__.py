"""Go: `go test`. It needs no `Manifests`, since a checkout builds with the modules in its own go.mod."""

from git_tbase.runners.language import Detector, Language, RunnerEntry
from git_tbase.runners.project_folder import ProjectFolder


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    if folder.has("go.mod", "go.work") and any(path.endswith("_test.go") for path in folder.walk()):
        return ["go"]
    return []


LANGUAGE = Language(
    name="go",
    runtime="go",
    runners=[RunnerEntry("go", f"{__name__}.runner", call=r"\bgo test\b")],
    detector=Detector(("go.mod",), _declared),
    source_suffixes=(".go",),
)
