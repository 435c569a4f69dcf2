"""Telling from a project's files that it is tested with PHPUnit or with Pest."""

from pathlib import Path

from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.language import Detector
from git_tbase.runners.project_folder import ProjectFolder

PHPUNIT_CONFIGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    manifest = folder.read("composer.json")
    # Pest has PHPUnit's settings, and runs its tests too.
    if uses_pest(folder.locate("")):
        return ["pest"]
    return ["phpunit"] if folder.has(*PHPUNIT_CONFIGS) or b'"phpunit/phpunit"' in manifest else []


def uses_pest(project: Path) -> bool:
    """Return whether the project in this folder is tested with Pest."""
    manifest = read_json(project / "composer.json")
    is_declared = any("pestphp/pest" in table(manifest, key) for key in ("require", "require-dev"))
    return is_declared or (project / "tests/Pest.php").is_file()


DETECTOR = Detector(("composer.json", *PHPUNIT_CONFIGS), _declared)
