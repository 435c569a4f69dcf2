"""Reading the dependencies that composer.json and composer.lock declare."""

from collections.abc import Mapping

from git_tbase.runners.common.manifests import breaks_exact_pin, decode, requirements_in_json
from git_tbase.runners.language import Code, Manifests, Requirements


def requirements(path: str, content: bytes) -> Requirements:
    """Return what the manifest or lock file at `path` asks of each package."""
    return requirements_in_json(decode(content), r"(require|packages)(-dev)?")


def _packages_in_use(code: Code) -> Mapping[str, str]:
    from git_tbase.languages.php.usage import packages_in_use

    return packages_in_use(code)


MANIFESTS = Manifests(
    r"(^|/)composer\.(json|lock)$",
    requirements,
    breaks_pin=breaks_exact_pin,
    packages_in_use=_packages_in_use,
)
