"""Starts tracing in a test's Python children. The probe puts this folder first on their PYTHONPATH."""

import os
import sys


def _note_fault() -> None:
    """Leave the current traceback for tbase's log. Not on stderr, which the test may be reading."""
    try:
        import json
        import traceback

        text = traceback.format_exc()
        folder = json.loads(os.environ["TBASE_TRACE"])["folder"]
        with open(os.path.join(folder, str(os.getpid()) + ".fault"), "ab") as file:
            file.write(text.encode("utf-8", "backslashreplace"))
    except Exception:
        # The test removed the variable, or the run is over: there is nobody to tell.
        return


def _start() -> None:
    here = os.path.dirname(__file__)
    probe = os.path.dirname(os.path.dirname(os.path.dirname(here)))
    sys.path[:] = [folder for folder in sys.path if folder != here]
    sys.path.append(probe)
    loaded = set(sys.modules)
    try:
        from tbase_probe.tracing.tracer import trace_child

        trace_child(loaded)
    except Exception:
        # It writes no trace then, and so counts as depending on everything.
        _note_fault()
    finally:
        sys.path.remove(probe)

    # This file hides the environment's own. If there is none, `site` expects the ImportError.
    del sys.modules[__name__]
    __import__(__name__)


_start()
