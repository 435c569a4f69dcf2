"""`Eraser`: having the project's own compiler take the types out of TypeScript, through `erase.cjs`."""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from git_tbase.core.debug import suppress_and_log

_SCRIPT = Path(__file__).with_name("erase.cjs")
_SECONDS = 60


class Eraser:
    """Remembers what each source became."""

    def __init__(self, folder: Path, uses_vite: bool) -> None:
        """The compiler is one that a module in `folder` could import."""
        self._folder, self._uses_vite = folder, uses_vite
        self._known: dict[tuple[str, bytes], str | None] = {}

    def prepare(self, sources: Iterable[tuple[str, bytes]]) -> None:
        """Erase these paths' sources, all in one process."""
        wanted = [each for each in sources if each not in self._known]
        if not wanted:
            return
        self._known |= dict.fromkeys(wanted)
        with suppress_and_log(OSError, ValueError, subprocess.SubprocessError):
            files = [(path, source.decode("utf-8-sig", "replace")) for path, source in wanted]
            done = subprocess.run(
                ["node", _SCRIPT],
                input=json.dumps({"files": files, "usesVite": self._uses_vite}).encode(),
                cwd=self._folder,
                env={**os.environ, "NODE_OPTIONS": ""},
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            )
            self._known.update(zip(wanted, json.loads(done.stdout), strict=True))

    def erased(self, path: str, source: bytes) -> bytes | None:
        """Return a prepared source as JavaScript; None if there is no compiler, or it refused the source."""
        text = self._known[path, source]
        return None if text is None else text.encode(errors="backslashreplace")
