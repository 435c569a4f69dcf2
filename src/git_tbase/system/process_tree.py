"""Finding and killing all the processes that a child has started.

Run as `python -m git_tbase.system.process_tree PID`, it kills the tree of that process. The watchdog does so.
"""

import os
import signal
import sys
from collections import defaultdict

from git_tbase.core.debug import log, suppress_and_log


class ProcessTree:
    """A child that leads its own session, and the process groups of its descendants."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._groups = {leader}

    def find_descendants(self) -> None:
        """Note the groups of descendants that have left the leader's group, so that `kill` reaches them.

        A daemon that has its own session and whose parent has exited cannot be found.
        """
        import psutil

        children: defaultdict[int, list[int]] = defaultdict(list)
        pending = []
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process.pid)
            with suppress_and_log(OSError):  # It has just exited.
                if os.getsid(process.pid) == self._leader:
                    pending.append(process.pid)
        while pending:
            pid = pending.pop()
            pending.extend(children.pop(pid, []))
            with suppress_and_log(OSError):
                self._groups.add(os.getpgid(pid))

    def interrupt(self) -> None:
        """Send the leader's group what Ctrl-C would."""
        _signal_group(self._leader, signal.SIGINT)

    def kill(self) -> None:
        """Kill the leader's group, and every group that `find_descendants` has noted."""
        for group in self._groups:
            _signal_group(group, signal.SIGKILL)


def _signal_group(group: int, number: signal.Signals) -> None:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError) as error:
        # The group has ended. macOS denies permission when only zombies are left.
        log.debug("no %s for process group %d: %s", number.name, group, error)


if __name__ == "__main__":
    tree = ProcessTree(int(sys.argv[1]))
    tree.find_descendants()
    tree.kill()
