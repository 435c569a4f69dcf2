"""The runner for Node's own node:test."""

import re
import shutil
from pathlib import Path
from posixpath import relpath

from git_tbase.core.abort import Abort
from git_tbase.core.errors import SetupError
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.base import REPORTERS
from git_tbase.languages.javascript.selection.node_files import is_run_by_node
from git_tbase.languages.javascript.selection.selector import JavaScriptSelector
from git_tbase.languages.javascript.traced import TracedRunner
from git_tbase.runners.common.commands import Flags, quoted
from git_tbase.runners.common.names import SEPARATOR, NameFilter, either, pattern_of
from git_tbase.runners.common.run import ActiveRun
from git_tbase.runners.common.tool import if_short_enough
from git_tbase.scratch.context import RunContext
from git_tbase.scratch.environment import Environment

SUBTEST = " > "
"""Stands between a test and its subtest; groups end with the usual separator."""
WITH_VALUE = Flags(
    "-r= --require= --import= --loader= --experimental-loader= -C= --conditions= --tsconfig= "
    "--env-file= --env-file-if-exists= --disable-warning= "
    "--test-name-pattern= --test-skip-pattern= --test-concurrency= "
    "--test-timeout= --test-shard= --test-isolation= --test-global-setup= --test-reporter= "
    "--test-reporter-destination= --test-coverage-include= --test-coverage-exclude="
)


class NodeRunner(TracedRunner):
    """Runs `node --test`."""

    name = "node"
    oldest = ("node", "18.20")
    program = "node --test"
    naming_flags = Flags("--test-name-pattern= --test-skip-pattern= --test-only")
    replaced_flags = Flags(
        "--watch --test-reporter= --test-reporter-destination= --test-update-snapshots "
        "--experimental-test-coverage --test-coverage-lines= --test-coverage-branches= "
        "--test-coverage-functions="
    )
    coverage_threshold = ("--experimental-test-coverage", "--test-coverage-(?:lines|branches|functions)")

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        self.selector = JavaScriptSelector(repo_root, suite, self.is_in_suite)

    def is_in_suite(self, path: str) -> bool | None:
        """Return whether the command's paths take in this file; None if only Node can tell."""
        return self._is_run_by(list(self.call(self.repo_root).words), path)

    def exists(self, file: str, context: RunContext) -> bool:
        # Node runs any file that it is given, also one that another commit's test script leaves out.
        words = list(self.call(context.root).words)
        is_left_out = words != list(self.call(self.repo_root).words) and self._is_run_by(words, file) is False
        return super().exists(file, context) and not is_left_out

    def _is_run_by(self, words: list[str], path: str) -> bool | None:
        if "--test" not in words:
            return None  # A wrapper chooses the files.
        return is_run_by_node(relpath(f"/{path}", f"/{self.suite.root}"), split_paths(words)[1])

    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        options, paths = split_paths(words)
        choices = if_short_enough(sorted({pattern_of(own) for name in names for own in own_names(name)}))
        pattern = [f"--test-name-pattern=^{either(choices)}$"] if choices else []
        return [*options, *quoted(pattern), *(quoted(map(self.as_argument, files)) or paths)]

    def as_argument(self, file: str) -> str:
        """Return how to name a file after --test. Since version 21, Node reads a path there as a glob."""
        # Its globs have no escape character, and braces are expanded even between brackets.
        escaped = re.sub(r"[{}\\]", "?", re.sub(r"[][*?()]", r"[\g<0>]", file))
        if escaped == file:
            return f"./{file}"
        major = re.search(r"\d+", self.fingerprint()["node"])
        return f"./{file}" if major and int(major[0]) < 21 else f"./{escaped}"

    def with_flags(self, words: list[str], flags: list[str]) -> list[str]:
        options, paths = split_paths(words)
        return [*options, *flags, *paths]

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        if not (self.suite.command or shutil.which("node", path=run.context.env.get("PATH"))):
            raise SetupError("runner-missing", "node is not on PATH", "install Node.js, or add it to PATH")
        request = run.request
        flags = [
            f"--require={REPORTERS / 'node-child.cjs'}",
            f"--test-reporter={(REPORTERS / 'node.mjs').as_uri()}",
        ]
        if request.jobs:
            flags.append(f"--test-concurrency={request.jobs}")
        if request.shard and not name_filter:
            flags.append(f"--test-shard={request.shard}")
        return self.run_and_read(run, name_filter, flags)


def split_paths(words: list[str]) -> tuple[list[str], list[str]]:
    """Split a command into its other words and its paths. Node takes no option after a path."""
    start = words.index("--test") if "--test" in words else len(words)
    options, paths = words[:start], list[str]()
    for word, is_option in WITH_VALUE.marked(words[start:]):
        (options if is_option or re.match("['\"]?-", word) else paths).append(word)
    return options, paths


def own_names(name: str) -> set[str]:
    """Return what the test and the tests around it may each be called, since Node matches each alone.

    There is more than one answer when a name holds a separator itself.
    """
    starts = [0, *(match.end() for match in re.finditer(f"{SEPARATOR}|{SUBTEST}", name))]
    ends = [*(match.start() for match in re.finditer(SUBTEST, name)), len(name)]
    return {name[start:end] for start in starts for end in ends if start < end}


RUNNER = NodeRunner
