"""The entry point: the one place where an error becomes a line and an exit status."""

import atexit
import gc
import os
import sys
from importlib import import_module
from keyword import iskeyword

from git_tbase.cli.arguments import parse
from git_tbase.cli.render.console import Console
from git_tbase.core.errors import Interrupted, MeasureError, TbaseError
from git_tbase.system.posix import interrupt_on_stop_signals


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    own = argv[: argv.index("--")] if "--" in argv else argv
    console = Console(json="--json" in own)
    interrupt_on_stop_signals()
    # Records and syntax trees are many objects with few cycles: searching them often, or at exit, is waste.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        return _run(argv, console)
    except KeyboardInterrupt:
        return console.fail(Interrupted())
    except TbaseError as error:
        return console.fail(error)
    except BrokenPipeError:
        # The reader left, so Python's last flush of stdout would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return MeasureError.status
    except OSError as error:
        return console.fail(
            MeasureError("system", str(error), "check that path's permissions and free space")
        )
    except Exception as error:
        # Python's own status for this would be 1, which claims a verdict.
        return console.crash(error)


def _run(argv: list[str], console: Console) -> int:
    args = parse(argv)
    if args.version:
        from importlib.metadata import version

        console.report({}, [f"git-tbase {version('git-tbase')}"])
        return 0
    console.verbose = args.verbose
    module = import_module(f"git_tbase.cli.commands.{args.command}{'_' * iskeyword(args.command)}")
    status: int = module.run(args, console)
    return status
