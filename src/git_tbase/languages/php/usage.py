"""Telling which of Composer's packages a project's tests may load, from the namespaces in its files."""

from pathlib import Path
from posixpath import basename, dirname
from typing import Any

from git_tbase.core.model import to_bytes
from git_tbase.runners.common.manifests import decode, read_json, requirements_in_json, table
from git_tbase.runners.language import Code

MAY_NAME_CLASSES = (".php", ".phtml", ".inc", ".xml", ".xml.dist", ".yaml", ".yml", ".neon")


def packages_in_use(code: Code) -> dict[str, str]:
    """Return name -> installed version, for each package that the code may use and all that those need."""
    sources = code.read(path for path in code.paths if path.endswith(MAY_NAME_CLASSES))
    text = b"\n".join(sources.values()).replace(b"\\\\", b"\\")
    versions = {"phpunit/phpunit": ""}
    for path, content in code.read(path for path in code.paths if basename(path) == "composer.json").items():
        installed = _installed_in(code.worktree / dirname(path))
        declared = {
            name for name, _ in requirements_in_json(decode(content), "require(-dev)?") if "/" in name
        }
        # Nothing is known of a package that is no longer installed.
        used = {"phpunit/phpunit", *(declared - installed.keys())}
        used.update(name for name, package in installed.items() if _may_be_loaded(package, text))
        queue = list(used)
        while queue:
            name = queue.pop()
            package = installed.get(name, {})
            versions[name] = str(package.get("version", ""))
            needed = {other for other in table(package, "require") if "/" in other} - used
            used |= needed
            queue += needed
    return versions


def _installed_in(project: Path) -> dict[str, dict[str, Any]]:
    """Return what Composer has installed for a project, by name."""
    vendor = table(read_json(project / "composer.json"), "config").get("vendor-dir", "vendor")
    packages = read_json(project / str(vendor) / "composer/installed.json").get("packages")
    if not isinstance(packages, list):
        return {}
    return {str(package.get("name")): package for package in packages if isinstance(package, dict)}


def _may_be_loaded(package: dict[str, Any], text: bytes) -> bool:
    """Return whether `text` names one of the package's namespaces, or it can be loaded without that."""
    autoload = table(package, "autoload")
    namespaces = [*table(autoload, "psr-4"), *table(autoload, "psr-0")]
    is_discovered = "laravel" in table(package, "extra")
    if is_discovered or not namespaces or autoload.get("files") or autoload.get("classmap"):
        return True
    return any(to_bytes(namespace.rstrip("\\")) in text for namespace in namespaces)
