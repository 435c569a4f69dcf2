"""Telling from a project's files that it is tested with PHPUnit."""

from git_tbase.runners.language import Detector
from git_tbase.runners.project_folder import ProjectFolder

PHPUNIT_CONFIGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")


def _declared(folder: ProjectFolder, command: str) -> list[str]:
    if folder.has(*PHPUNIT_CONFIGS) or b'"phpunit/phpunit"' in folder.read("composer.json"):
        return ["phpunit"]
    return []


DETECTOR = Detector(("composer.json", *PHPUNIT_CONFIGS), _declared)
