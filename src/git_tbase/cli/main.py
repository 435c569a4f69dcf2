"""The entry point: the one place where an error becomes a line and an exit status."""

import atexit
import gc
import os
import sys
import threading
from importlib import import_module
from keyword import iskeyword

from git_tbase.cli.arguments import parse
from git_tbase.cli.render.console import Console
from git_tbase.core.debug import log
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.system import debug_log
from git_tbase.system.posix import interrupt_on_stop_signals


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    own_args = argv[: argv.index("--")] if "--" in argv else argv
    console = Console(json="--json" in own_args)
    interrupt_on_stop_signals()
    # Records and syntax trees are many objects with few cycles, so collecting garbage often only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Without this, a fault in a helper thread would reach no log.
    threading.excepthook = console.thread_crashed
    with debug_log.if_requested(argv) as notice:
        status = _run_and_report_errors(argv, console, notice)
        log.debug("exit status %d", status)
    return status


def _run_and_report_errors(argv: list[str], console: Console, notice: str | None) -> int:
    try:
        if notice:
            console.say(f"tbase: {notice}")
        return _run(argv, console)
    except KeyboardInterrupt:
        log.debug("interrupted", exc_info=True)
        return console.fail(Interrupted())
    except TbaseError as error:
        log.debug("stopped by an error", exc_info=True)
        return console.fail(error)
    except BrokenPipeError:
        log.debug("the reader of the output has left", exc_info=True)
        # Python's last flush of stdout would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return MeasureError.status
    except OSError as error:
        log.debug("stopped by the system", exc_info=True)
        return console.fail(
            MeasureError("system", str(error), "check that path's permissions and free space")
        )
    except Exception as error:
        # Python's own exit status would be 1, which here means that a test broke.
        return console.crash(error)


def _run(argv: list[str], console: Console) -> int:
    args = parse(argv)
    if args.version:
        from importlib.metadata import version

        console.report({}, [f"git-tbase {version('git-tbase')}"])
        return 0
    console.verbose = args.verbose
    # Only the command that runs is imported, to keep start-up short.
    name = f"{args.command}_" if iskeyword(args.command) else args.command
    module = import_module(f"git_tbase.cli.commands.{name}")
    status: int = module.run(args, console)
    return status
