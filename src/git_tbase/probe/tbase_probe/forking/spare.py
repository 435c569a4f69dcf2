"""Leaving a copy of the loaded process behind, from which the retries are forked."""

from __future__ import annotations

import atexit
import gc
import os
import posix
import sys
from _thread import _count
from typing import TYPE_CHECKING

from .. import audit
from ..plan import Plan, read_plan
from ..report.scopes import Scopes
from ..watching.programs import is_platform_query
from .chance import Chance
from .descriptors import Descriptors
from .files import WrittenFiles
from .server import READY, serve

if TYPE_CHECKING:
    from .libraries import Listing
    from .preloading import Hidden

_STARTS = ("subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn")
_SIGKILL = 9


class Spare:
    """Follows the loading from its start, to know whether a fork can stand in for a new process."""

    def __init__(self) -> None:
        self.channel = _take_channel("TBASE_SPARE")
        self.library_channel = _take_channel("TBASE_LIBRARIES")
        self.libraries: Listing | Hidden | None = None
        if self.channel is None and self.library_channel is None:
            return
        self.output = posix.fstat(1)
        self.chance = Chance()
        self.has_started_programs = False
        self.logs: set[str] = set()
        self.others: set[str] = set()
        """The files that were opened to append, and those that were opened in any other way."""
        audit.listen({"open": self._note_open})
        audit.listen(dict.fromkeys(_STARTS, self._note_start))

    def keep_libraries(self, plan_file: str) -> None:
        """If this process is to, keep the libraries loaded. It then returns in each run, with a new plan."""
        if self.library_channel is not None:
            from .libraries import keep_libraries

            self.libraries = keep_libraries(read_plan(plan_file), self.library_channel, self.chance)

    def list_libraries(self, plan: Plan) -> None:
        """Call this before the project's code."""
        if plan.lists_libraries and self.channel is not None:
            from .libraries import Listing

            self.libraries = Listing(plan)

    def _note_open(self, path: object, mode: object, flags: int) -> None:
        if self.channel is not None and isinstance(path, str):
            (self.logs if flags & os.O_APPEND else self.others).add(path)

    def _note_start(self, *_: object) -> None:
        if self.channel is not None and not is_platform_query():
            self.has_started_programs = True

    def leave(self, plan: Plan, scopes: Scopes, is_wanted: bool = True) -> bool:
        """Fork the spare, if that is safe and was not tried before. Return whether this is now a retry.

        In a retry, the plan has that retry's fields, and the journal is a new one.
        """
        if self.libraries:
            self.libraries.finish()
        channel, self.channel, self.libraries = self.channel, None, None
        effects, scopes.watcher.effects = scopes.watcher.effects or set(), None
        if channel is None:
            return False
        self.chance.stop()
        changed = {entry.removeprefix("file:") for entry in effects if entry.startswith("file:")}
        # What was done to a service, what a program has written and what a thread is doing cannot be seen.
        is_safe = len(changed) == len(effects) and not (self.has_started_programs or _count())
        # A new load would find more in a file that this one has both read and appended to.
        is_safe &= all(path.startswith((f"{plan.folder}/", "/dev/")) for path in self.logs & self.others)
        if is_wanted and is_safe and self._fork(plan, channel, changed):
            vars(plan).update(vars(read_plan(f"{plan.folder}/plan.json")))
            scopes.renew()
            # Searching all that was loaded for cycles would copy its memory, only to end.
            atexit.register(gc.freeze)
            scopes.journal.write("started")
            if tracing := sys.modules.get("tbase_probe.tracing.session"):
                tracing.stop_tracing()
            return True
        posix.close(channel)
        return False

    def _fork(self, plan: Plan, channel: int, changed: set[str]) -> bool:
        """Fork twice, so that the tests find no child that they did not start. Return true in a retry."""
        try:
            # Not `os.fork`, which the tracer takes for the project's doing.
            if not (pid := posix.fork()):
                self._wait_for_retry(plan, channel, changed)
                return True
            # Only now, since libraries such as OpenBLAS end their threads for a fork.
            has_threads = len(posix.listdir("/proc/self/task")) > 1
            if has_threads:
                posix.kill(pid, _SIGKILL)
            if not posix.waitpid(pid, 0)[1] and not has_threads:
                posix.write(channel, READY % pid)
        except OSError:  # Memory or processes have run out, or the project ignores SIGCHLD.
            return False
        return False

    def _wait_for_retry(self, plan: Plan, channel: int, changed: set[str]) -> None:
        """Return in each retry. Every other process that gets here ends here."""
        try:
            descriptors = Descriptors(self.output, channel, dropped=(f"{plan.folder}/",))
            for stream in (sys.stdout, sys.stderr):
                stream.flush()  # The first run prints that.
            files = WrittenFiles(changed, plan.cleared, posix.stat(f"{plan.folder}/plan.json").st_ctime_ns)
            self.chance.check()
            posix.setsid()
            if posix.fork():
                posix._exit(0)
            output = serve(channel)
            files.put_back()
            descriptors.reopen(output)
            posix.close(output)
            self.chance.renew()
        except BaseException as error:
            try:
                with open(f"{plan.folder}/no-spare", "w") as file:
                    file.write(ascii(error))
            finally:
                posix._exit(1)


def _take_channel(variable: str) -> int | None:
    """Return the descriptor of a connection to tbase. Only the process that tbase started has it."""
    number = os.environ.pop(variable, None)
    if number is None or posix.getsid(0) != posix.getpid():
        return None
    posix.set_inheritable(int(number), False)
    return int(number)
