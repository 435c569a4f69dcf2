"""Reading the dependencies that package.json and its lock files declare."""

from git_tbase.runners.common.manifests import decode, requirements_in_json, requirements_in_lines
from git_tbase.runners.language import Manifests, Requirements

_PATTERN = r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?)$"
_SECTIONS = r"\w*[dD]ependencies|packages|overrides|resolutions"


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    if not path.endswith(".json"):
        return requirements_in_lines(decode(content))
    found = requirements_in_json(decode(content), _SECTIONS)
    # package-lock.json names a package by where it is installed.
    return {(name.rpartition("node_modules/")[2], asked) for name, asked in found}


MANIFESTS = Manifests(_PATTERN, requirements)
