"""Seeing which functions of a few files run, in a process that is otherwise untraced."""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

from .. import audit
from .project_paths import ProjectPaths

if sys.version_info >= (3, 12):
    from .monitoring import Monitored as Observed
else:
    from .instrumenting import Instrumented as Observed

UNSEEN = "opaque:"
_STARTS = ("subprocess.Popen", "os.fork", "os.forkpty", "os.system")
# pytest-xdist's workers watch for themselves, a spare only waits, and the others ask about the system.
_HARMLESS_STARTERS = ("execnet", "tbase_probe.forking.spare", "ctypes", "platform", "uuid")
# These start a process without an audit event.
_SILENT_STARTERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
_getframe = sys._getframe


class _WatchedPaths(ProjectPaths):
    """Counts only the `watched` files as the project's source."""

    def __init__(self, root: str, watched: list[str]) -> None:
        super().__init__(root)
        self.watched = frozenset(watched)
        self.names = tuple(path.rpartition("/")[2] for path in watched)

    def source(self, filename: object) -> str | None:
        file = super().source(filename) if type(filename) is str and filename.endswith(self.names) else None
        return file if file in self.watched else None


class Calls:
    """Has each function of the `watched` files report its first call. No other code is touched."""

    def __init__(self, root: str, watched: list[str], cache: str) -> None:
        self.paths = _WatchedPaths(root, watched)
        self.functions = Observed(self.paths, cache)
        self.blind_spots: set[str] = set()
        self.taken: set[str] = set()
        for module in list(sys.modules.values()):
            # Going through `object` does not make a lazy module load.
            if isinstance(module, type(sys)) and self.paths.source(_variables(module).get("__file__")):
                self.blind_spots.add(UNSEEN)

        audit.listen({"exec": self.note_exec})
        audit.listen(dict.fromkeys(_STARTS, self.note_start))

    def note_start(self, *_: object) -> None:
        if _starter(_getframe(1)) not in _HARMLESS_STARTERS:
            self.blind_spots.add(UNSEEN)

    def note_exec(self, code: object) -> None:
        if type(code) is CodeType:
            file = self.paths.source(code.co_filename)
            if file and not self.functions.watch(code, file):
                self.blind_spots.add(f"code:{file}")

    def take(self) -> list[str]:
        """Return what is new since the last time, in the words of a trace."""
        if any(name in sys.modules for name in _SILENT_STARTERS):
            self.blind_spots.add(UNSEEN)
        hits = self.functions.hits.copy()
        self.functions.hits -= hits
        new = {*self.blind_spots, *(f"fn:{hit.file}:{hit.qualname}" for hit in hits)} - self.taken
        self.taken |= new
        return list(new)


def _variables(module: object) -> dict[str, Any]:
    variables: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return variables


def _starter(frame: FrameType | None) -> str:
    """Return the top-level package of the nearest caller outside `subprocess`, or the probe's module."""
    while frame and frame.f_globals.get("__name__") in ("subprocess", audit.__name__):
        frame = frame.f_back
    name = str(frame.f_globals.get("__name__")) if frame else ""
    return name if name.startswith("tbase_probe.") else name.partition(".")[0]
