"""Telling the user's saves from the suite's own writes, which look the same to a file watcher.

Between runs, every change is a save. During a run, a change is the suite's if the runner saw it write there,
if it is a new file other than source, or if it comes at the same point of several runs in a row.
"""

from collections.abc import Collection, Iterable
from posixpath import dirname
from typing import NamedTuple

from git_tbase.core.model import Files

REPEATS = 3
SOURCE_REPEATS = 5
"""How many runs in a row must see a file change, at the same point, for that to be the suite's doing."""
PAUSE_SECONDS = 1.0
"""A wait before the last of those runs. It puts an editor's regular autosave out of step."""


class _Streak(NamedTuple):
    runs: int
    seconds: float
    """How far into the last of them the file changed."""


class Saves:
    """Sorts the changes in the worktree. `written` are the paths that the suite is known to write."""

    def __init__(self, written: Iterable[str], source_suffixes: tuple[str, ...]) -> None:
        self.presumed: set[str] = set()
        """The paths that only their repeats show to be the suite's."""
        self._written = set(written)
        self._suffixes = source_suffixes
        self._saved: set[str] = set()
        self._streaks: dict[str, _Streak] = {}
        self._at_start: Files = {}
        self._changed: dict[str, float] = {}

    def between_runs(self, paths: Collection[str]) -> None:
        """Note a save while no test runs."""
        self._saved.update(paths)
        self.presumed.difference_update(map(self._key, paths), paths)
        self._streaks.clear()

    def begin_run(self, files: Files) -> None:
        self._at_start, self._changed = files, {}

    def during_run(self, paths: Iterable[str], seconds: float) -> bool:
        """Note changes `seconds` into a run, and return whether to drop it at once.

        Other doubtful changes wait for the run's end: a test that is stopped may not undo what it wrote.
        """
        for path in paths:
            self._changed.setdefault(path, seconds)
        return any(self._is_urgent(path) and not self._is_the_suites(path) for path in self._changed)

    def end_run(self, files: Files, written: Iterable[str]) -> list[str]:
        """Return the saves that came during the run, which has left `files` and was seen to write some."""
        self._written.update(written)
        saves = []
        for path in sorted(self._changed.keys() - self._written):
            is_new, is_as_before = path not in self._at_start, files.get(path) == self._at_start.get(path)
            if not self._is_urgent(path) and (is_new or is_as_before):
                continue
            if self._is_the_suites(path):
                self.presumed.add(self._key(path))
            else:
                saves.append(path)
        self._streaks = {self._key(path): _Streak(self._repeats(path), self._changed[path]) for path in saves}
        return saves

    def pause(self, saves: Iterable[str]) -> float:
        """Return how long to wait before running again after these `saves`."""
        is_last_chance = any(self._streaks[self._key(path)].runs + 1 == self._limit(path) for path in saves)
        return PAUSE_SECONDS if is_last_chance else 0.0

    def _is_the_suites(self, path: str) -> bool:
        is_known = path in self._written or self._key(path) in self.presumed
        return is_known or self._repeats(path) >= self._limit(path)

    def _is_urgent(self, path: str) -> bool:
        return path.endswith(self._suffixes) or path in self._saved

    def _limit(self, path: str) -> int:
        return SOURCE_REPEATS if self._is_urgent(path) else REPEATS

    def _repeats(self, path: str) -> int:
        """Return in how many runs in a row, with this one, the path has changed at about the same point."""
        last, seconds = self._streaks.get(self._key(path)), self._changed[path]
        is_in_step = last is not None and abs(seconds - last.seconds) <= 0.4 + 0.2 * seconds
        return last.runs + 1 if last and is_in_step else 1

    def _key(self, path: str) -> str:
        """A suite may give its new files another name each time, so those count by their folder."""
        return path if path in self._at_start else f"{dirname(path) or '.'}/"
