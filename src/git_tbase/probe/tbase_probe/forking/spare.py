"""Leaving a copy of the loaded process behind, from which the retries are forked."""

from __future__ import annotations

import os
import posix
import sys
from _thread import _count

from .. import audit
from ..plan import Plan, read_plan
from ..report.scopes import Scopes
from ..watching.programs import is_platform_query
from .chance import Chance
from .descriptors import Descriptors
from .files import WrittenFiles
from .server import READY, serve

VARIABLE = "TBASE_SPARE"
"""Holds the descriptor of the connection on which the spare may wait."""
_STARTS = ("subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn")
_SIGKILL = 9


class Spare:
    """Follows the loading from its start, to know whether a fork can stand in for a new process."""

    def __init__(self) -> None:
        self.channel: int | None = None
        if VARIABLE not in os.environ:
            return
        self.channel = int(os.environ.pop(VARIABLE))
        posix.set_inheritable(self.channel, False)
        self.output = posix.fstat(1)
        self.chance = Chance()
        self.has_started_programs = False
        audit.listen(dict.fromkeys(_STARTS, self._note_start))

    def _note_start(self, *_: object) -> None:
        if self.channel is not None and not is_platform_query():
            self.has_started_programs = True

    def leave(self, plan: Plan, scopes: Scopes, is_wanted: bool = True) -> bool:
        """Fork the spare, if that is safe and was not tried before. Return whether this is now a retry.

        In a retry, the plan has that retry's fields, and the journal is a new one.
        """
        channel, self.channel = self.channel, None
        effects, scopes.watcher.effects = scopes.watcher.effects or set(), None
        if channel is None:
            return False
        self.chance.stop()
        changed = {entry.removeprefix("file:") for entry in effects if entry.startswith("file:")}
        # What was done to a service, what a program has written and what a thread is doing cannot be seen.
        is_safe = len(changed) == len(effects) and not (self.has_started_programs or _count())
        if is_wanted and is_safe and self._fork(plan, channel, changed):
            vars(plan).update(vars(read_plan(f"{plan.folder}/plan.json")))
            scopes.renew()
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
                posix.write(channel, READY)
        except OSError:  # Memory or processes have run out, or the project ignores SIGCHLD.
            return False
        return False

    def _wait_for_retry(self, plan: Plan, channel: int, changed: set[str]) -> None:
        """Return in each retry. Every other process that gets here ends here."""
        try:
            descriptors = Descriptors(self.output, plan.folder, [channel])
            for stream in (sys.stdout, sys.stderr):
                stream.flush()  # The first run prints that.
            files = WrittenFiles(changed, plan.cleared)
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
