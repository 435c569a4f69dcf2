"""`Tracing`: the set-up of one traced run, and the reading of its traces."""

import os
from functools import cache
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_text
from git_tbase.languages.php.installed import keys_of
from git_tbase.languages.php.interpreter import Php
from git_tbase.languages.php.tracing.dependencies import Attribution
from git_tbase.languages.php.tracing.scopes import TracerFault, read_scopes
from git_tbase.languages.php.tracing.sources import Source
from git_tbase.runners.common.run import ActiveRun
from git_tbase.runners.common.traces import Observed
from git_tbase.selection.translator import changed_since

NO_TRACE = (
    "every test runs, since PHPUnit left no trace: check that the command starts PHP with its usual"
    " ini files, and that the bootstrap does not replace the file:// stream wrapper"
)


class Tracing:
    """Says how to start PHP with the tracer, and then fills in the run's `observed` and `writes`."""

    def __init__(self, run: ActiveRun, php: Php, vendor: Path) -> None:
        self._run = run
        self._folder = run.temp / "traces"
        self._folder.mkdir()
        self._started = self._folder.stat().st_ctime_ns
        # PHP names every file by its real path.
        self._root, self._vendor = os.path.realpath(run.context.root), os.path.realpath(vendor)
        self.env = {
            "TBASE_TRACES": str(self._folder),
            "TBASE_ROOT": self._root,
            "TBASE_VENDOR": self._vendor,
        }
        self._kept: set[Path] = set()
        self.settings: dict[str, str] = {}
        if php.has_pcov:
            self.settings |= {"pcov.enabled": "1", "pcov.directory": "/", "pcov.exclude": ""}
        else:
            modes = {*php.xdebug_mode.split(","), "coverage"} - {"off", ""}
            self.env["XDEBUG_MODE"] = ",".join(sorted(modes))

    def keep(self) -> None:
        """Keep the traces so far."""
        self._kept = set(self._folder.iterdir())

    def discard(self) -> None:
        """Forget the processes since `keep`, whose results are not used."""
        for path in set(self._folder.iterdir()) - self._kept:
            path.unlink()

    def finish(self) -> None:
        """Read the traces. If any is faulty none is used, since a class may have run in several processes."""
        observed, used = Observed(), set[str]()
        attribution = Attribution(self._root, self._vendor, self._run.context.files, cache(self._source))
        try:
            for trace in sorted(self._folder.glob("run-*")):
                scopes = read_scopes(to_text(trace.read_bytes()))
                attribution.add(scopes, observed)
                used.update(*(scope.paths[how] for scope in scopes for how in ("loaded", "read", "listed")))
                written = (attribution.relative(path) for scope in scopes for path in scope.paths["wrote"])
                self._run.writes.update(path for path in written if path and self._is_file_write(path))
        except TracerFault as fault:
            observed = Observed(problem=f"every test runs, since PHPUnit could not be traced: {fault}")
        if any(result.is_test for result in self._run.results) and not (observed.by_file or observed.problem):
            observed = Observed(problem=NO_TRACE)
        self._run.observed = observed
        self._run.packages = keys_of(used, self._root, self._vendor) if observed.by_file else None

    def _is_file_write(self, path: str) -> bool:
        return not os.path.isdir(f"{self._root}/{path}")

    def _source(self, path: str) -> Source:
        content = b""
        with suppress_and_log(OSError):
            content = Path(path).read_bytes()
        # The lines of a file that was saved during the run may be those of another version.
        return Source(content, path.endswith(".php") and not changed_since(Path(path), self._started))
