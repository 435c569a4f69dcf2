"""The base of the JavaScript runners. Each tool loads a reporter of ours, and all write the same lines."""

import json
import os
import re
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import dropwhile, groupby
from pathlib import Path
from posixpath import relpath
from typing import Any

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.footprints import Use
from git_tbase.core.model import Failure, Files, Outcome, to_text
from git_tbase.core.paths import is_under, upwards_from
from git_tbase.core.renames import Read
from git_tbase.languages.javascript.launches import Launch, launch_under_guard, left_whole
from git_tbase.languages.javascript.loaded_packages import NOTES, loaded_packages
from git_tbase.languages.javascript.manifests import MANIFESTS
from git_tbase.languages.javascript.npm import NPM_TEST, does_nothing, module_folders, runner_of, script_for
from git_tbase.languages.javascript.thresholds import figure_of
from git_tbase.languages.javascript.watcher import Watcher, read_lines, unwatched_programs
from git_tbase.runners.common.commands import (
    OPERATORS,
    Flags,
    RunnerCall,
    as_text,
    called_by,
    find_call,
    quoted,
)
from git_tbase.runners.common.manifests import read_json, syntax_error_in
from git_tbase.runners.common.names import SEPARATOR, NameFilter, all_names, either, pattern_of
from git_tbase.runners.common.run import ActiveRun, ProgressFile, fault
from git_tbase.runners.common.tool import BaseRunner, if_short_enough
from git_tbase.runners.coverage import Meter

REPORTERS = Path(__file__).with_name("reporters")
ERROR_TYPE = re.compile(r"^\s*((?:[A-Z]\w*)?(?:Error|Exception))\b", re.MULTILINE)
STACK = re.compile(r"^\s+at ", re.MULTILINE)


class JavaScriptRunner(BaseRunner):
    """Starts a tool as the project's test script would, and reads the JSON lines of our reporter."""

    program: str
    """The usual command."""
    package_names: Sequence[str] = ()
    """The names that the tool may be installed under. The fingerprint has its version under the first."""
    replaced_flags: Flags
    """What a project's own command may not ask for: watching, stopping early, writing files."""
    config_files: Sequence[str] = ()
    """Globs for the tool's configuration, in the suite's folder."""
    coverage_threshold: Sequence[str]
    """Patterns that all occur in the command or the configuration if low coverage fails a plain run.

    The first is the threshold's own.
    """
    keeps_threshold = False
    """`execute` measures coverage when asked, with a summary in `coverage_folder`."""
    joins_paths = False
    """Whether it runs the files that match any of its paths."""
    all_packages = (MANIFESTS.all_packages,)

    @abstractmethod
    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        """Return the command's words, limited to these files (from the suite's folder) and names, if any."""

    @cached_property
    def can_guard(self) -> bool:  # type: ignore[override]
        return not self.unwatched(self.call(self.repo_root), self.repo_root, os.environ)

    def unwatched(self, call: RunnerCall, root: Path, env: Mapping[str, str]) -> set[str]:
        """Return the programs in the command that are not Node's."""
        return set(unwatched_programs(call.text(call.words), root / self.suite.root, self.path(root, env)))

    def path(self, root: Path, env: Mapping[str, str]) -> str:
        """Return PATH as a package manager sets it for a script."""
        programs = (str(folder / ".bin") for folder in module_folders(root, self.suite.root))
        return os.pathsep.join([*programs, env.get("PATH", os.defpath)])

    def fingerprint(self) -> Mapping[str, str]:
        return {"node": self.node_version, **{name: self.version() for name in self.package_names[:1]}}

    @cached_property
    def node_version(self) -> str:
        return self.output_of("node", "--version")

    def tests_explain(self, status: int) -> bool:
        """Never: our reporters make the tool exit with 0 when they have reported why it would not."""
        return False

    def version(self) -> str:
        """Return the version of the tool in the nearest node_modules, or nothing."""
        folders = module_folders(self.repo_root, self.suite.root)
        manifests = (folder / name / "package.json" for folder in folders for name in self.package_names)
        versions = (read_json(manifest).get("version") for manifest in manifests)
        return str(next(filter(None, versions), ""))

    def is_at_least(self, *version: int) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version())[:2])) >= version

    def check_installed(self) -> None:
        if not (self.suite.command or self.version() or self.is_plug_and_play):
            raise SetupError(
                "runner-missing",
                f"{self.name} is not installed in the project's node_modules",
                f'run `npm install`, or say how to start it in .tbase.toml: command = "yarn {self.name}"',
            )

    @cached_property
    def is_plug_and_play(self) -> bool:
        """Whether Yarn keeps the packages in archives, where only it can find a program."""
        return any((self.repo_root / up / ".pnp.cjs").is_file() for up in upwards_from(self.suite.root))

    def through_yarn(self, words: list[str]) -> list[str]:
        """Return one step's words, with Yarn to start its program if the packages need that."""
        start = next((at for at, word in enumerate(words) if not re.match(r"\w+=", word)), 0)
        if not self.is_plug_and_play or words[start] == "yarn" or does_nothing(words[start]):
            return words
        return [*words[:start], "yarn", "exec", *words[start:]]

    def script(self, root: Path) -> str:
        """Return how to start the tool: by `command`, else by the test script, else in the usual way."""
        command, found = as_text(self.suite.command), self.suite.found
        if self.name not in (*called_by(command), runner_of(command)):
            package = read_json(root / self.suite.root / "package.json")
            if script := script_for(self.name, command or found.script or NPM_TEST, package, found):
                return script
        return command or self.program

    def call(self, root: Path) -> RunnerCall:
        """Return the command with the suite's `args`, less the flags that tbase does not allow."""
        call = find_call(self.script(root), self.name)
        words = (self.replaced_flags | self.stopping_flags).removed([*call.words, *quoted(self.suite.args)])
        if self.suite.command:
            return call._replace(words=words)
        steps = (list(step) for _, step in groupby(call.before, OPERATORS.__contains__))
        before = [
            word for step in steps for word in (step if step[0] in OPERATORS else self.through_yarn(step))
        ]
        return RunnerCall(self.through_yarn(words), before, call.after)

    def narrow(self, words: list[str], name_filter: NameFilter | None, by_files: bool = True) -> list[str]:
        """Limit the command to `name_filter`, as far as a command line can hold it."""
        files = if_short_enough([relpath(f"/{file}", f"/{self.suite.root}") for file in name_filter or ()])
        # A second name filter would be refused, or would widen the suite.
        names = [] if self.naming_flags.among(words) else if_short_enough(all_names(name_filter or {}))
        return self.add_filter(words, files if by_files else [], names)

    def _left_out_inside(self, run: ActiveRun, call: RunnerCall, name_filter: NameFilter | None) -> list[str]:
        """Return the files that the tool must be kept from running, if the command may name paths itself.

        More paths would then add to those, and take in tests that are no part of the suite.
        """
        own = [*dropwhile(lambda word: self.name not in called_by(word), call.words)][1:]
        paths = [word for word in own if not re.fullmatch(r"-.*|\d+|run|watch|dev", word)]
        if not (name_filter and paths and self.joins_paths):
            return []
        files = (path for path in run.context.files if is_under(path, self.suite.root))
        return [path for path in files if path not in name_filter]

    def manual_command(self, name_filter: NameFilter) -> str:
        call = self.call(self.repo_root)
        words = self.narrow(list(call.words), name_filter)
        if name_filter and self._has_coverage_threshold(self.repo_root):
            words = self.without_coverage(words)
        if self.script(self.repo_root) == as_text(self.suite.command) or self.is_plug_and_play:
            return call.text(words)
        # What comes from a script needs the programs in node_modules.
        if call.before:
            return f"npx -c {shlex.quote(call.text(words))}"
        start = next(index for index, word in enumerate(words) if not re.match(r"\w+=", word))
        if words[start] not in ("node", "npx"):
            words.insert(start, "npx")
        return call.text(words)

    def warn_of_what_is_left_out(self, run: ActiveRun) -> None:
        """Say what a plain run checks and this one does not."""
        is_known = self.suite.coverage is not None or self._has_kept_threshold(is_asked=False)
        if not (is_known or run.request.coverage) and self._has_coverage_threshold(run.context.root):
            run.events.warn("coverage is switched off, so its threshold is not checked; check that in CI")

    def meter(self, files: Files, read: Read, is_asked: bool, events: Events) -> Meter | None:
        return Meter() if self._has_kept_threshold(is_asked) else None

    def _has_kept_threshold(self, is_asked: bool) -> bool:
        return self.keeps_threshold and self._has_coverage_threshold(self.repo_root, is_asked)

    def coverage_folder(self, run: ActiveRun) -> Path:
        return run.temp / "coverage"

    def without_coverage(self, words: list[str]) -> list[str]:
        """Return the command's words with the coverage that its configuration asks for switched off."""
        return words

    def _has_coverage_threshold(self, root: Path, is_asked: bool = False) -> bool:
        folder = root / self.suite.root
        paths = (path for pattern in self.config_files for path in folder.glob(pattern) if path.is_file())
        manifest = read_json(folder / "package.json").get(self.name)
        texts = [self.script(root), *self.suite.args, json.dumps(manifest)]
        settings = "\n".join([*texts, *(to_text(path.read_bytes()) for path in paths)])
        settings = re.sub(r"(?m)^\s*//.*", "", settings)
        return all(
            re.search(pattern, settings) for pattern in self.coverage_threshold[: 1 if is_asked else None]
        )

    def run_and_read(
        self, run: ActiveRun, name_filter: NameFilter | None, flags: Sequence[str], **env: str
    ) -> Abort | None:
        """Run the tool with our `flags` and `env`, and add what our reporter wrote to `run`."""
        self.warn_of_what_is_left_out(run)
        call = self.call(run.context.root)
        unwanted = self._left_out_inside(run, call, name_filter)
        words = self.narrow([*call.words, *quoted(run.request.args)], name_filter, by_files=not unwanted)
        call = call._replace(words=self.with_flags(words, quoted(flags)))
        unwatched = self.unwatched(call, run.context.root, run.context.env)
        run.footprints.whole_run.update(map(Use.PROGRAM.of, unwatched))
        run.footprints.reads_slot = re.search(r"\$\{?TBASE_SLOT\b", call.text(call.words)) is not None
        if run.request.guarded and not run.footprints.reads_slot and unwatched:
            return left_whole(run, ())

        logged = run.context.log.stat().st_size if run.context.log.exists() else 0
        start = partial(self.launch, run, call, env)
        launch = launch_under_guard(run, start, run.request.trace and self.selector.uses_traces, unwanted)
        has_started = launch.lines or not launch.abort or launch.abort.reason is not AbortReason.FAULT
        if not has_started and launch.watcher.is_traced:
            # The runner never got as far as a test, and the tracer may be why.
            launch = launch_under_guard(run, start, False, unwanted)
        if run.request.coverage:
            output = to_text(run.context.log.read_bytes()[logged:])
            run.figure = figure_of(output, self.coverage_folder(run), run.context.root)
            if run.figure and run.figure.shortfalls and run.status == 1:
                run.status = 0
        tests = (line for line in launch.lines if "outcome" in line)
        for test in sorted(tests, key=lambda test: (test.get("file", ""), test.get("project") or "")):
            self.add(run, test)
        run.packages = loaded_packages(run, self.suite, self.node_version)
        run.looked_at = launch.watcher.looks()
        self.observe(run, call, launch)
        is_empty = not (
            run.results or run.footprints.stopped or launch.abort or name_filter or run.request.shard
        )
        if is_empty and self.suite.found.is_package:  # Workspaces give every package a test script.
            run.add(run.relative("package.json"), "has no tests", Outcome.SKIPPED)
            run.observed.by_file = {run.results[0].file: set()}
        return launch.abort

    def launch(self, run: ActiveRun, call: RunnerCall, env: Mapping[str, str], watcher: Watcher) -> Launch:
        """Start the finished command once, and read what our reporter wrote."""
        call, variables = watcher.loaded_into(call)
        report = watcher.folder / "report"
        run.status = run.done = run.failed = 0
        status, abort = run.launch(
            call.text(call.words),
            {
                **self.variables(run),
                "TBASE_REPORT": str(report),
                "BABEL_CACHE_PATH": str(run.temp / "babel.json"),  # It overlooks what a plugin reads.
                **variables,
                **env,
            },
            ProgressFile(report, rb'"outcome":', rb'"outcome":"failed"'),
            check=watcher.check,
        )
        lines = read_lines(report)
        faults = [run.failures.portable(line["fault"]) for line in lines if "fault" in line]
        if faults:
            abort = abort or fault(faults[0])
        elif not any("end" in line for line in lines):
            abort = abort or self._unfinished(run, status)
        return Launch(watcher, abort, lines)

    def _unfinished(self, run: ActiveRun, status: int) -> Abort:
        """Return the fault of a tool that did not get to the end of its report."""
        cause = f"{self.name} exited with status {status} before it finished its report"
        if error := syntax_error_in(run.folder / "package.json"):
            return fault(f"{cause}, and {run.relative('package.json')} {error}", "correct that file")
        return fault(cause)

    def variables(self, run: ActiveRun) -> dict[str, str]:
        """Return the variables that a package manager gives a script, and those of every runner."""
        package = read_json(run.folder / "package.json")
        return {
            "PATH": self.path(run.context.root, run.context.env),
            "TBASE_PACKAGES": str(run.temp / NOTES),
            "npm_config_yes": "false",  # A script's `npx` must not download.
            **{f"npm_package_{key}": str(package[key]) for key in ("name", "version") if key in package},
        }

    def observe(self, run: ActiveRun, call: RunnerCall, launch: Launch) -> None:
        """Fill in `run.observed` and `run.writes`, if this runner is traced."""

    def with_flags(self, words: list[str], flags: list[str]) -> list[str]:
        """Return the command's words with `flags` where the tool accepts them."""
        return [*words, *flags]

    def add(self, run: ActiveRun, test: dict[str, Any]) -> None:
        """Add one line of the report to `run`, as a result."""
        outcome = Outcome(test["outcome"])
        failure = self.failure(run, test["error"]) if outcome is Outcome.FAILED else None
        cause = run.failures.portable(test.get("cause", ""))
        if failure and "file" not in test:
            run.fail_run(cause, failure)
        elif failure and not test.get("names"):
            run.fail_file(run.relative(test["file"]), failure, cause)
        else:
            name = SEPARATOR.join(test["names"]) or "unnamed"
            run.add(run.relative(test["file"]), name, outcome, (test.get("ms") or 0) / 1000, failure)

    def failure(self, run: ActiveRun, error: str | list[str]) -> Failure:
        """Describe a test's errors from their text, as V8 prints it."""
        errors = [error] if isinstance(error, str) else error
        text = run.failures.portable("\n\n".join(errors))
        message = STACK.split(text, 1)[0]
        kind = ERROR_TYPE.search(message)
        # Node and Jest put a source excerpt or a heading above the error of a file that does not load.
        message = message[kind.start() :] if kind else message
        return run.failures.describe(kind[1] if kind else "", message, text, self.suite.root, errors)


def full_name_filter(names: list[str]) -> list[str]:
    """Return the -t flag for these tests. It is matched against groups and name, joined by spaces."""
    choices = either(pattern_of(name).replace(SEPARATOR, "[ :>]+") for name in names)
    return quoted(["-t", f"^ *{choices} *$"]) if names else []
