"""`--coverage-file`: refusing a request that cannot be met before any test runs, and writing the file."""

import os
from collections.abc import Sequence
from pathlib import Path

from git_tbase.core.coverage import Summary
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.settings import Suite
from git_tbase.engine.options import Options


def check(options: Options, suites: Sequence[Suite]) -> None:
    """Raise a `SetupError` if the file cannot be made."""
    if options.coverage_file is None:
        return
    if options.shard or len(suites) > 1:
        cure = (
            "leave out --shard, and ask once the shards are joined" if options.shard else "add --suite NAME"
        )
        raise SetupError("coverage-file", "--coverage-file is for the whole of one suite", cure)
    path = Path(options.coverage_file).absolute()
    nearest = next(one for one in (path, *path.parents) if os.path.exists(one))
    if os.path.isdir(nearest) == (nearest == path):
        raise _unwritable(options, "it is a folder" if nearest == path else f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise _unwritable(options, "permission denied")


def write(options: Options, summary: Summary | None, events: Events) -> None:
    """Write the file, or say that there is nothing to write."""
    if options.coverage_file is None:
        return
    if summary is None or summary.file is None:
        events.warn(f"{options.coverage_file} was not written, since the coverage is not known")
        return
    path = Path(options.coverage_file)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(summary.file)
    except OSError as error:
        raise _unwritable(options, error.strerror or str(error)) from error


def _unwritable(options: Options, why: str) -> SetupError:
    message = f"cannot write {options.coverage_file}: {why}"
    return SetupError("coverage-file", message, "give --coverage-file a file that you can write")
