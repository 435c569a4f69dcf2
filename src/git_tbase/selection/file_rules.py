"""The settings that speak of files, for every runner: `inputs`, `ignore`, `watch`, `always`, `report`."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.globs import matcher
from git_tbase.core.model import Files, Reason, Result
from git_tbase.core.settings import Suite
from git_tbase.selection.rules import Rule
from git_tbase.selection.unmatched_patterns import matches_a_file, unmatched

PROSE = ("*.md", "*.rst", "docs/**", "README", "README.txt", "LICEN[CS]E*", "COPYING*", "NOTICE", "AUTHORS")
ALWAYS = Reason("the `always` setting", "is listed under `always`")


class FileRules:
    """What one suite's settings say about each path."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite

    @property
    def launchers(self) -> frozenset[str]:
        """The words of `command` and `setup`. The programs that they name may install or build anything."""
        commands = filter(None, [self._suite.command, self._suite.setup])
        texts = (command if isinstance(command, str) else " ".join(command) for command in commands)
        return frozenset(word for text in texts for word in re.findall(r"\w+", text))

    def inputs_among(self, paths: Iterable[str]) -> frozenset[str]:
        """Return the paths that `inputs` or `watch` lists; all of them if `inputs` is not set."""
        if not self._suite.inputs:
            return frozenset(paths)
        return frozenset(path for path in paths if matcher((*self._suite.inputs, *self._suite.watch))(path))

    def is_ignored(self, path: str) -> bool:
        return matcher(self._suite.ignore)(path)

    def is_prose_or_ignored(self, path: str) -> bool:
        """Return whether the path affects only the tests that are seen to read it."""
        # One list, so that `ignore = ["!docs/**"]` can take a part out of the default.
        return matcher((*PROSE, *self._suite.ignore))(path)

    def is_watched(self, path: str) -> bool:
        return any(matcher((pattern,))(path) for pattern in self._suite.watch)

    def is_report(self, path: str) -> bool:
        """Return whether the suite's own command writes its report to this path."""
        if self._suite.report is None:
            return False
        pattern = posixpath.normpath(posixpath.join("/", self._suite.root, self._suite.report))
        return matcher((pattern,))(path)

    def forced(self, changed: Collection[str]) -> Callable[[Result], Reason | None] | None:
        """Return a function that says why `watch` or `always` runs a test; None if neither runs any."""
        rules: list[tuple[tuple[str, ...], Reason]] = []
        for pattern, tests in self._suite.watch.items():
            path = min(filter(matcher((pattern,)), changed), default=None)
            if path is not None:
                summary = f"is set to `watch` {path}, which you changed"
                rules.append((tests, Reason(path, summary, (f"{path} changed",), (Rule.WATCH,))))
        if self._suite.always:
            rules.append((self._suite.always, ALWAYS))

        def reason_for(result: Result) -> Reason | None:
            for tests, reason in rules:
                if matcher(tests)(result.file) or matcher(tests)(result.id):
                    return reason
            return None

        return reason_for if rules else None

    def check(self, files: Files, worktree: Path, events: Events) -> None:
        """Name the patterns that match nothing. Raise if no `inputs` match: the gate would be off."""
        cure = "write the paths from the repository's top folder, in their own letter case"
        inputs = [pattern for pattern in self._suite.inputs if not pattern.startswith("!")]
        if dead := [pattern for pattern in inputs if not matches_a_file(pattern, files)]:
            cause = f"no file matches {', '.join(dead)} under inputs of suite {self._suite.name}"
            if dead == inputs:
                raise SetupError("settings", cause, cure)
            events.warn(f"{cause}; {cure}")
        if dead := unmatched(self._suite, files, worktree):
            events.warn(f"no file matches {', or '.join(dead)}; {cure}")
