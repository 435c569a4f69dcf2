"""Starts the watcher before any of the project's code. This folder is first on the process's PYTHONPATH."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    probe = os.path.dirname(os.path.dirname(os.path.dirname(here)))
    sys.path[:] = [folder for folder in sys.path if folder != here]
    # A step of the command, such as a package manager, may run on an older Python than the tests.
    if "TBASE_WATCH" in os.environ and sys.version_info >= (3, 9):
        sys.path.insert(0, probe)
        try:
            from tbase_probe.watching.start import start_from_variable

            if "TBASE_TRACE" in os.environ and os.environ["TBASE_WATCH"].startswith("step:"):
                from tbase_probe.pytest import early

                early.install()
        finally:
            sys.path.remove(probe)
        start_from_variable()

    # This file hides the environment's own. If there is none, `site` expects the ImportError.
    del sys.modules[__name__]
    __import__(__name__)


_start()
