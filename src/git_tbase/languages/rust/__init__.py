"""Rust: `cargo test`. It needs no `Manifests`, since a checkout builds with the crates that it declares."""

from git_tbase.languages.rust.environment import CargoEnvironment
from git_tbase.runners.language import Detector, Language, RunnerEntry
from git_tbase.runners.project_folder import ProjectFolder


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    return ["cargo"] if folder.has("Cargo.toml") else []


LANGUAGE = Language(
    name="rust",
    runtime="rustc",
    runners=[
        RunnerEntry("cargo", f"{__name__}.runner", call=r"\bcargo(?: \+\S+)? test\b", is_secondary=True),
    ],
    detector=Detector(("Cargo.toml",), _declared),
    source_suffixes=(".rs",),
    environment=lambda repo, suite, folders: CargoEnvironment(repo.root / suite.root),
)
