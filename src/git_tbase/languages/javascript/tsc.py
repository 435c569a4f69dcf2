"""The runner for TypeScript's type checker: tsc, vue-tsc or tsgo. Each type error is a failed result."""

import json
import os
import re
import shutil
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from git_tbase.core.abort import Abort
from git_tbase.core.model import Failure, Outcome, digest, to_text
from git_tbase.core.paths import folders_of, is_under, parents_of
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.base import JavaScriptRunner
from git_tbase.languages.javascript.loaded_packages import NOTES, OBSERVER, loaded_packages
from git_tbase.languages.javascript.npm import TSC
from git_tbase.languages.javascript.selection.typed_imports import CHECKED
from git_tbase.runners.common.commands import Flags, RunnerCall, quoted
from git_tbase.runners.common.names import NameFilter
from git_tbase.runners.common.run import ActiveRun, fault
from git_tbase.scratch.environment import Environment
from git_tbase.selection.dependencies import DependencyKind
from git_tbase.selection.function_selector import Analysis, FunctionSelector
from git_tbase.selection.invalidated import Everything, Explanation
from git_tbase.system import disk

BUILD_MODE = Flags("-b --build")
CHECK = "the types are checked"
"""The name of the one result that passes. It shows that the checker got as far as the source."""

# An error's further lines are indented.
_ERROR = re.compile(
    r"(?m)^(?:(?P<file>\S.*?)\((?P<line>\d+),\d+\): )?error (?P<code>TS\d+): (?P<text>.*(?:\n .*)*)"
)
_LISTED = re.compile(r"(?m)^/.*$")
_WRITTEN = re.compile(r"(?m)^TSFILE: +(.*)$")
_SKIPPED = re.compile(r"Skipping build of project '([^']*)' because its dependency")
_PACKAGE = re.compile(r".*/node_modules/(?:@[^/]+/)?[^/]+")


class _Checked(NamedTuple):
    """What one run of the checker showed."""

    output: str
    status: int
    packages: set[str] | None


class TypeSelector(FunctionSelector):
    """Runs the check after a change to a file that it read, or may read now."""

    def follow(self, path: str, explanation: Explanation, analysis: Analysis) -> bool:
        record, change, root = analysis.record, analysis.change, self.suite.root
        near = folders_of([*analysis.all(DependencyKind.FILE), f"{root}/"])
        if basename(path) == "package.json":
            may_be_read = dirname(path) in near
        elif path in record.files and path in change.files:
            may_be_read = path.endswith(".json") and not change.unread(path)  # The checker lists no settings.
        else:
            existing = folders_of(record.files)
            folder = next((each for each in parents_of(path) if each in existing), "")
            is_near = is_under(path, root) or folder in near or record.header.counts.failed
            may_be_read = bool(is_near and CHECKED.search(path))
        if may_be_read and not self.rules.is_ignored(path):
            raise Everything(explanation, f"may read {path}, {explanation.clause}")
        return True


class TscRunner(JavaScriptRunner):
    """Checks a whole project, incrementally."""

    name = TSC
    program = "tsc --noEmit"
    package_names = ("typescript", "@typescript/native-preview")
    oldest = ("typescript", "4")
    can_narrow = can_shard = can_parallelise = False
    reports_only_failures = True
    reporting_flags = Flags("--pretty")
    replaced_flags = Flags(
        "-w --watch --preserveWatchOutput --pretty -i --incremental --tsBuildInfoFile= --listFiles --force"
    )
    coverage_threshold = (r"(?!)",)

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        self.selector = TypeSelector(repo_root, suite)
        self._checked: dict[str, _Checked] = {}

    @cached_property
    def can_guard(self) -> bool:  # type: ignore[override]
        return not self.call(self.repo_root).before  # The checker itself shares nothing.

    @property
    def writes_in_place(self) -> bool:  # type: ignore[override]
        words = self.call(self.repo_root).words
        return BUILD_MODE.among(words) or not (
            "--noEmit" in words or " ".join(words) in self.suite.found.dropped
        )

    def tests_explain(self, status: int) -> bool:
        return status in (1, 2)

    def exists(self, file: str, context: object) -> bool:
        return True  # An error in a new file is judged by a check of the whole base.

    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        return words

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        self.check_installed()
        call, context = self.call(run.context.root), run.context
        call = call._replace(words=[*call.words, *quoted(run.request.args)])
        # The same content has the same errors, so a retry starts nothing.
        content = digest(
            repr([context.root, call, sorted(context.files.items()), len(context.products.made)])
        )
        if content not in self._checked and (abort := self._check(run, call, content)):
            return abort
        output, run.status, run.packages = self._checked[content]
        listed = {run.relative(path) for path in _LISTED.findall(output) if not _PACKAGE.match(path)}
        errors = list(_ERROR.finditer(output))
        if not errors and (run.status or not listed):
            return fault(f"the type checker exited with status {run.status}, and checked no file")
        self._add(run, errors, self._settings_file(run, call))
        for project in dict.fromkeys(_SKIPPED.findall(output)):
            run.events.warn(
                f"tsc does not check {run.relative(project)}, since a project that it refers to has errors;"
                " mend those, or upgrade to TypeScript 5.6"
            )
        uses = {DependencyKind.FILE.of(path) for path in listed}
        run.observed.whole_run = uses | {DependencyKind.OPAQUE.of(step) for step in call.before[:1]}
        run.observed.by_file = {result.file: set() for result in run.results}
        return None

    def _check(self, run: ActiveRun, call: RunnerCall, content: str) -> Abort | None:
        """Start the checker, and keep what it printed under `content`."""
        root, output = run.context.root, run.temp / "output"
        cache = run.context.cache / f"tsc-{digest(repr(call))[:12]}"
        flags = ["--pretty", "false", "--listFiles"]
        is_build = BUILD_MODE.among(call.words)
        if is_build:
            flags += ["--verbose", "--listEmittedFiles"]
            _restore(cache, run)
        else:
            flags += ["--incremental", "--tsBuildInfoFile", str(cache / "tsbuildinfo")]
        words = [*call.words, *quoted(flags)]
        observer = json.dumps(str(OBSERVER), ensure_ascii=False)
        options = f"{run.context.env.get('NODE_OPTIONS', '')} --require {observer}"
        env = {**self.variables(run), "NODE_OPTIONS": options.strip()}
        status, abort = run.launch(call.text(words), env, output=output)
        if abort:
            return abort
        text = to_text(output.read_bytes()).replace("\r\n", "\n")
        with run.context.log.open("a", errors="replace") as log:
            log.write(
                "".join(f"{line}\n" for line in text.splitlines() if not line.startswith(("/", "TSFILE")))
            )
        with (run.temp / NOTES).open("a", errors="surrogateescape") as notes:  # No observer sees tsgo read.
            notes.writelines(
                {f"{found[0]}\n" for found in map(_PACKAGE.match, _LISTED.findall(text)) if found}
            )
        if is_build:
            _keep(cache, root, [run.relative(path) for path in _WRITTEN.findall(text)], run)
        self._checked[content] = _Checked(text, status, loaded_packages(run, self.suite, self.node_version))
        return None

    def _settings_file(self, run: ActiveRun, call: RunnerCall) -> str:
        named = re.search(r" (?:-p|--project|-b|--build) ['\"]?([^-\s'\"][^\s'\"]*)", " ".join(call.words))
        path = named[1] if named else "."
        return run.relative(path if path.endswith(".json") else f"{path}/tsconfig.json")

    def _add(self, run: ActiveRun, errors: list[re.Match[str]], settings: str) -> None:
        """Add a result for each error, and a pass if the checker went on to the source."""
        files = [run.relative(error["file"]) if error["file"] else settings for error in errors]
        # After an error in its settings, it reports no other.
        has_stopped = bool(errors) and all(
            re.fullmatch(r"[jt]sconfig.*\.json", basename(file)) for file in files
        )
        if not has_stopped:
            run.add(settings, CHECK, Outcome.PASSED)
        for file, error in dict.fromkeys(zip(files, errors, strict=True)):
            line = int(error["line"] or 0)
            message = f"{error['code']}: {run.failures.portable(error['text'])}"
            failure = Failure(message, message.partition("\n")[0], "", file, line or None)
            if has_stopped:
                run.fail_file(file, failure)
                continue
            # The number stands for the line's text. If that is edited, the message still shows an old error.
            text = b"".join(run.failures.source(file)[line - 1 : line])
            number = int(digest(b"".join(re.findall(rb"\w+", text)))[:8], 16) % 10**6
            run.add(file, f"{error['code']} #{number:06}", Outcome.FAILED, failure=failure)


def _restore(cache: Path, run: ActiveRun) -> None:
    """Put back what `tsc --build` wrote last time, which it cannot be told to keep elsewhere."""
    sources = disk.recall(cache / "sources.json")
    if sources is None or not set(sources) <= run.context.files.keys():
        disk.remove(cache)  # It may hold the output of a file that is gone.
    for entry in disk.walk(cache / "files"):
        target = run.context.root / Path(entry.path).relative_to(cache / "files")
        if entry.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(entry.path, target)
            # It then compares content, and does not skip a project for the times of its files.
            os.utime(target, (1, 1))


def _keep(cache: Path, root: Path, written: list[str], run: ActiveRun) -> None:
    disk.remove(cache / "sources.json")
    for path in written:
        if not path.startswith("../") and (root / path).is_file():
            (cache / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / path, cache / "files" / path)
    disk.remember(cache / "sources.json", list(filter(CHECKED.search, run.context.files)))


RUNNER = TscRunner
