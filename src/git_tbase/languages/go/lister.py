"""`Lister`: asking `go list` about the packages that a `go test` command builds."""

import os
import re
from collections.abc import Sequence

from git_tbase.core.abort import Abort
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import to_text
from git_tbase.languages.go import listing
from git_tbase.languages.go.listing import Graph
from git_tbase.runners.common.commands import Flags, RunnerCall, quoted
from git_tbase.runners.common.names import NameFilter
from git_tbase.runners.common.run import ActiveRun

# They decide which files and imports a package has.
_SHAPING = Flags("-tags= --tags= -mod= --mod= -race --race -msan --msan -asan --asan")
# With these, what is built or run is not what `go list` shows.
_UNTRACEABLE = re.compile(r"""(?<![^\s'"=])--?(?:C|exec|toolexec|overlay|modfile|coverpkg)(?![\w.-])""")


class Lister:
    """Lists packages as `call` would build them. Where it cannot, `problem` says why, with the cure."""

    def __init__(self, run: ActiveRun, call: RunnerCall) -> None:
        self._run = run
        self._words = list(call.words)
        self.abort: Abort | None = None
        self.problem = _why_not(call, run.context.env.get("GOFLAGS", ""))

    def graph(self, patterns: Sequence[str]) -> Graph | None:
        """Return these packages, with their tests and all that they import."""
        if (text := self._list(listing.FLAGS, patterns)) is not None:
            with suppress_and_log(ValueError):
                return listing.parse(text)
        self.problem = self.problem or "`go list` failed: see the log, and use Go 1.19 or later"
        return None

    def within(self, patterns: Sequence[str], name_filter: NameFilter) -> NameFilter:
        """Return `name_filter` without the folders that `patterns` are known not to match."""
        text = self._list(["-e", "-find", "-f={{.Dir}}"], patterns)
        if text is None:
            return {} if self.abort else name_filter
        root = os.path.realpath(self._run.context.root)
        folders = {os.path.relpath(os.path.realpath(line), root) for line in text.split("\n") if line}
        return {folder: names for folder, names in name_filter.items() if folder in folders}

    def _list(self, flags: Sequence[str], patterns: Sequence[str]) -> str | None:
        if self.problem:
            return None
        start = self._words.index("test")
        shaping = [word for word, is_own in _SHAPING.marked(self._words[start:]) if is_own]
        command = " ".join([*self._words[:start], "list", *shaping, *quoted(flags), *patterns])
        output, status_before = self._run.temp / "packages.txt", self._run.status
        status, self.abort = self._run.launch(command, output=output)
        self._run.status = status_before  # Only that of the tests has to be explained.
        return None if status or self.abort else to_text(output.read_bytes())


def _why_not(call: RunnerCall, default_flags: str) -> str | None:
    text = " ".join(call.words)
    if call.before or call.after or not re.match(r"(?:\w+=\S* )*(?:\S*/)?go[\d.]* test\b", text):
        return "`command` does more than `go test`: to select, use `args` and `setup` instead"
    if flag := _UNTRACEABLE.search(f"{text} {default_flags}"):
        return f"{flag[0]} hides what is built or run: to select, leave it out"
    return None
