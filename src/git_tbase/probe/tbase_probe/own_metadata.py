"""Making `importlib.metadata` report what the checkout declares, in place of what was once installed.

An overlay has a copy of this file, which each of its processes loads as it starts. So it imports little.
"""

from __future__ import annotations

from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(declared: dict[str, tuple[str, str]]) -> None:
    """`declared` has the version and the text of entry_points.txt, by a project's canonical name."""
    find = PathFinder.find_distributions

    def find_distributions(*args: Any, **options: Any) -> Any:
        for found in find(*args, **options):
            folder = getattr(getattr(found, "_path", None), "name", "")  # NAME-1.0.dist-info or NAME.egg-info
            name = folder.rpartition(".")[0].partition("-")[0].replace("_", "-").replace(".", "-").lower()
            if name in declared:
                _amend(found, *declared[name])
            yield found

    PathFinder.find_distributions = staticmethod(find_distributions)  # type: ignore[method-assign]


def _amend(distribution: Any, version: str, entry_points: str) -> None:
    import re

    read = distribution.read_text

    def read_text(file: str) -> str | None:
        text: str | None = entry_points if file == "entry_points.txt" else read(file)
        if text and file in ("METADATA", "PKG-INFO"):
            return re.sub(r"(?m)^Version:.*", f"Version: {version}", text, count=1)
        return text

    distribution.read_text = read_text
