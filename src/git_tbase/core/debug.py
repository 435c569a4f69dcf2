"""Writing to the debug log. Where the lines go is set up by the entry point."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("git_tbase")


@contextmanager
def suppress_and_log(*errors: type[BaseException]) -> Iterator[None]:
    """Like `contextlib.suppress`, but the debug log keeps the error and its traceback."""
    try:
        yield
    except errors:
        log.debug("going on after an error", exc_info=True)
