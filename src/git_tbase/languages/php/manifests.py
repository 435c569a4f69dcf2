"""Reading the dependencies that composer.json and composer.lock declare."""

from git_tbase.runners.common.manifests import decode, requirements_in_json
from git_tbase.runners.language import Manifests, Requirements


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    return requirements_in_json(decode(content), r"(require|packages)(-dev)?")


MANIFESTS = Manifests(r"(^|/)composer\.(json|lock)$", requirements)
