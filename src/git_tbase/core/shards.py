"""Splitting a suite's files into shards."""

import zlib
from collections.abc import Callable, Iterable

from git_tbase.core.model import Shard


def shard_filter(
    shard: Shard, files: Iterable[str], is_test_file: Callable[[str], bool]
) -> Callable[[str], bool]:
    """Return a test for whether a file is in `shard`. It depends on the snapshot alone, so all jobs agree.

    Files named like tests are dealt out in turn, which keeps small suites even. A file that the
    snapshot lacks (a generated one) belongs to the first shard.
    """
    ordered = sorted(files)
    owners = {file: zlib.crc32(file.encode("utf-8", "replace")) for file in ordered}
    owners |= {file: turn for turn, file in enumerate(filter(is_test_file, ordered))}
    return lambda file: owners.get(file, 0) % shard.total == shard.number - 1
