"""Starting a child whose descendants cannot outlive tbase, even if tbase is killed with SIGKILL."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from git_tbase.core.debug import suppress_and_log
from git_tbase.system import process_tree
from git_tbase.system.posix import SHELL
from git_tbase.system.process_tree import ProcessTree

if TYPE_CHECKING:
    from git_tbase.system.forks import Fork, Forker

# The watchdog is a shell, so that a normal run starts no second Python. It reads two lines from a pipe: the
# child's process group, then "over". If the pipe closes between them, tbase was killed: the script stops the
# group and runs its arguments, which kill the whole tree. The tests get no time to clean up, because
# tbase's locks are gone and the next run may already want the same scratch checkout.
_SCRIPT = """
read group || exit
read over && exit
kill -s STOP -- "-$group"
"$@" "$group"
kill -s KILL -- "-$group"
"""


@contextmanager
def supervised(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    stdout: int,
    stderr: int,
    forker: "Forker | None" = None,
) -> Iterator[tuple["subprocess.Popen[bytes] | Fork", ProcessTree]]:
    """Start a child in a new session. Its process tree is killed when this block or this process ends.

    A `forker` that is ready makes the child. Otherwise the child inherits its other end.
    """
    kill_tree = [sys.executable, "-P", "-m", process_tree.__name__]
    watchdog = subprocess.Popen(
        [SHELL, "-c", _SCRIPT, "tbase-watchdog", *kill_tree],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    with watchdog:
        assert watchdog.stdin
        to_watchdog = watchdog.stdin.fileno()

        def prepare_child() -> None:
            # The child reports its own group, so that it never runs unwatched.
            os.write(to_watchdog, b"%d\n" % os.getpid())
            # A shell's background jobs inherit an ignored SIGINT.
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        child: subprocess.Popen[bytes] | Fork
        if forker and forker.is_ready:
            child = forker.fork(stderr, to_watchdog)
        else:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                pass_fds=[forker.other_end.fileno()] if forker else [],
                preexec_fn=prepare_child,
            )
        tree = ProcessTree(child.pid)
        try:
            yield child, tree
        finally:
            if child.returncode is None:
                tree.find_descendants()
            tree.kill()
            if forker:
                forker.wake()
            child.wait()
            with suppress_and_log(BrokenPipeError):  # Somebody killed the watchdog.
                os.write(to_watchdog, b"over\n")
