"""`PythonPackages`: the installed files and the releases behind each top-level module."""

import base64
import hashlib
import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_bytes
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.environment.discovery import PythonEnvironment
from git_tbase.languages.python.manifests import MANIFESTS, is_manifest, requirements
from git_tbase.runners.installed import Package, PackageFinder
from git_tbase.runners.language import Requirement
from git_tbase.scratch.context import RunContext
from git_tbase.system.tree_digests import files_under

if TYPE_CHECKING:
    from importlib.metadata import FileHash


class PythonPackages(PackageFinder):
    """A key is a top-level module."""

    def find(self, key: str) -> Package:
        python = self._python
        if python is None:
            return Package()
        is_all = key == MANIFESTS.all_packages
        items = [item for item in python.third_party if is_all or key in item.modules]
        modules = python.module_paths
        names = list(modules) if is_all else [key]
        paths = [path for name in names for path in modules.get(name, ())]
        compiled_here = [path for item in items for path in item.compiled_here]
        released = {module for item in items for module in item.modules}
        # Tools leave private modules there, such as _virtualenv.py.
        strays = (
            name for name in names if name not in released and not name.startswith(("_", "sitecustomize"))
        )
        return Package(
            "" if is_all else ", ".join(sorted({f"{item.name}=={item.version}" for item in items})),
            paths,
            skipped={"__pycache__", *compiled_here},
            is_built=bool(compiled_here),
            is_unversioned=not is_all and (not items or any(item.editable for item in items)),
            generated=[
                path
                for name in strays
                for path in modules.get(name, ())
                if Path(path).parent in python.site_dirs
            ],
        )

    def is_edited(self, key: str) -> bool:
        """Compare the module's source files with the hashes in RECORD."""
        from importlib.metadata import distributions

        if self._python is None:
            return False
        items = (item for item in self._python.third_party if key in item.modules and not item.editable)
        found = (
            one for item in items for one in distributions(name=item.name, path=self._python.import_dirs)
        )
        with suppress_and_log(OSError, ValueError):
            listed = {str(file.locate()): file.hash for one in found for file in one.files or ()}
            tops = self._python.module_paths.get(key, ()) if any(listed.values()) else ()
            sources = (path for top in tops for path in files_under(top, ()) if path.endswith(".py"))
            return any(path not in listed or _differs(path, listed[path]) for path in sources)
        return False

    def versions(self, name: str, folder: str, every_copy: bool) -> set[str]:
        # The version of the project's own package is that of its last install, and says nothing of its code.
        if self._python is None or any(item.name == name for item in self._python.own):
            return {""}
        version = self._python.version_of(name)
        return set() if version is None else {version}

    def is_left_over(self, name: str, declared: Collection[Requirement]) -> bool:
        from importlib.metadata import distributions

        from packaging.utils import canonicalize_name

        installed = {item.name: item for item in self._python.third_party} if self._python else {}
        if not self._python or name not in installed or installed[name].source:
            return False
        extras = {extra for each in declared for extra in re.findall(r"[\w-]+", each.details)}
        needed = list(installed.keys() & {canonicalize_name(each.name) for each in declared})
        for each in needed:
            found = distributions(name=each, path=self._python.import_dirs)
            lines = "\n".join(line for one in found for line in one.requires or ())
            for asked in requirements("requirements.txt", to_bytes(lines)):
                only_with = re.findall(r'extra == "(.+?)"', asked.condition)
                if asked.name not in needed and (not only_with or extras.intersection(only_with)):
                    needed.append(asked.name)
                    extras.update(re.findall(r"[\w-]+", asked.details))
        return name not in needed

    def installs(self, folder: str) -> bool:
        own = self._python.own if self._python else ()
        return any(item.source and Path(item.source).resolve() == self.root / folder for item in own)

    def applies(self, condition: str) -> bool:
        from packaging.markers import Marker

        if not condition or self._python is None:
            return not condition
        version, name = ".".join(map(str, self._python.version)), self._python.interpreter.implementation
        facts = {
            "python_version": version.rpartition(".")[0],
            "python_full_version": version,
            "implementation_version": version,
            "implementation_name": name,
            "platform_python_implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(name, name),
        }
        with suppress_and_log(ValueError, KeyError):
            return Marker(condition).evaluate(facts)
        return False

    def places(self) -> list[Path]:
        # A system's prefix, such as /usr, is the same everywhere.
        is_own = self._python and len(self._python.prefix.parts) > 3
        return [self._python.prefix, self.root] if self._python and is_own else [self.root]

    def in_checkout(self, context: RunContext) -> Self:
        finder = type(self)(self.root, self.suite, self.files, self.environment)
        if self._python and "python" in context.programs:
            overlay = context.programs["python"].parent.parent / self._python.interpreter.library
            finder._python = self._python.with_site_dir(os.path.normpath(overlay))
        return finder

    @cached_property
    def _python(self) -> PythonEnvironment | None:
        """The project's environment, unless nothing suggests that the suite's command starts Python."""
        assert isinstance(self.environment, PythonActivation)
        is_used = self.environment.interpreter(self.suite.runner or "") or any(map(is_manifest, self.files))
        return self.environment.python if is_used else None


def _differs(path: str, known: "FileHash | None") -> bool:
    if known is None:
        return False
    actual = hashlib.new(known.mode, Path(path).read_bytes()).digest()
    return base64.urlsafe_b64encode(actual).rstrip(b"=").decode() != known.value
