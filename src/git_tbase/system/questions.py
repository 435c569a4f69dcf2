"""Asking a program a short question, such as its version."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.core.debug import log
from git_tbase.core.model import to_text


def answer(
    argv: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> str | None:
    """Return what a program prints, or None if it cannot start, fails or takes too long."""
    started = time.monotonic()
    try:
        done = subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.debug("no answer from %s: %r", argv[0], error)
        return None
    log.debug("%s: status %d, %.3fs, %r", argv[0], done.returncode, time.monotonic() - started, done.stderr)
    return None if done.returncode else to_text(done.stdout)
