"""Deciding which of the folders that a run left in a scratch checkout may serve the next run.

Anything that stays can make a commit pass on another commit's output. So a folder stays only if a build
system that tracks its inputs has marked it as its own, and only across changes which that system notices.
"""

import re
from collections.abc import Collection
from pathlib import Path

_CARGO = ".rustc_info.json"
# What CMake, Meson, Maven, Gradle, .NET and Mix write in their folders.
_MARKS = (
    *(
        "CMakeCache.txt",
        "*/CMakeCache.txt",
        "meson-private",
        "maven-status",
        "buildOutputCleanup",
        "tmp/compile*",
    ),
    *("project.assets.json", "*/lib/*/.mix"),
)
# The sources that they compile, and prose. Any other file may be a rule, or an input that no rule declares.
_FOLLOWED = re.compile(r".+\.([ch](c|pp|xx)?|cu|f(90)?|java|kt|scala|groovy|[cf]s|vb|ex|md)|.+_test\.exs")


def may_stay(folder: Path, changed: Collection[str], removed: Collection[str]) -> bool:
    """Return whether `folder` is still of use, after these files of the checkout were changed or removed."""
    if (folder / _CARGO).is_file():
        return True
    # The others leave in place what they made from a file that is gone.
    if removed or not all(map(_FOLLOWED.fullmatch, changed)):
        return False
    return any(any(folder.glob(mark)) for mark in _MARKS)
