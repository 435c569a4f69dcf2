"""Loading the tracing plugin ahead of those in the project's `addopts`, which may import the project."""

from __future__ import annotations

from ..wrapping import after_import, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TRACING = "tbase_probe.pytest.tracing"


def install() -> None:
    after_import(
        "_pytest.config", lambda config: wrap(config.PytestPluginManager, "consider_preparse", _load)
    )


def _load(original: Any, manager: Any, args: Any, **named: Any) -> Any:
    __tracebackhide__ = True
    if TRACING in args and not named.get("exclude_only"):
        manager.import_plugin(TRACING)
    return original(manager, args, **named)
