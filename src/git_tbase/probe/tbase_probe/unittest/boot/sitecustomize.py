"""Starts the probe before the project's code. tbase puts this folder first on the command's PYTHONPATH."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    # A step of the command, such as a package manager, may run on an older Python than the tests.
    if "TBASE_PLAN" in os.environ and sys.version_info >= (3, 9):
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(here))))
        from tbase_probe.unittest.process import Process

        Process().install()

    # This file hides the environment's own. If there is none, `site` expects the ImportError.
    del sys.modules[__name__]
    __import__(__name__)


_start()
