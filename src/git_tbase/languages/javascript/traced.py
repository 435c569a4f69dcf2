"""`TracedRunner`: the base of the JavaScript runners whose test files are selected by their traces."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from posixpath import basename, dirname, normpath
from typing import Any

from git_tbase.core.footprints import Use
from git_tbase.core.model import WHOLE_RUN
from git_tbase.core.settings import Suite
from git_tbase.languages.javascript.base import JavaScriptRunner
from git_tbase.languages.javascript.compiler_inputs import compiler_inputs
from git_tbase.languages.javascript.launches import Launch
from git_tbase.languages.javascript.npm import module_folders
from git_tbase.languages.javascript.selection.built import Built
from git_tbase.languages.javascript.selection.manifest_keys import MANIFEST, OBSERVED
from git_tbase.languages.javascript.selection.modules import Modules
from git_tbase.languages.javascript.selection.selector import JavaScriptSelector
from git_tbase.languages.javascript.selection.streams import Scope, read_scopes
from git_tbase.languages.javascript.selection.traces import BY_TOOL, Build, Traces
from git_tbase.runners.common.commands import OPERATORS, RunnerCall
from git_tbase.runners.common.run import ActiveRun
from git_tbase.scratch.environment import Environment
from git_tbase.selection.dependencies import STEP, DependencyKind, split

# They only say where and how the runner starts.
_BUILDS_NOTHING = ("cd", "export", "set", "unset", "echo", "true", "rm", "rimraf", "mkdir")


class TracedRunner(JavaScriptRunner):
    """Reads what `tracer/` writes in the Node processes of the runner's step."""

    compiles_modules_apart = False
    """Whether a folder that was listed to compile one module concerns no other."""

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        self.selector = JavaScriptSelector(repo_root, suite, uses_vite=self.name == "vitest")

    def observe(self, run: ActiveRun, call: RunnerCall, launch: Launch) -> None:
        if not run.request.trace:
            return
        if launch.watcher.is_traced:
            build = Build(_building_step(call.before), launch.watcher.started)
            self._observe(run, launch.watcher.folder, build, call.words, launch.lines)
        # A file that does not load, as for want of a build, says nothing about the tracer.
        if any(result.is_test and result.file not in run.observed.by_file for result in run.results):
            run.observed.problem = (
                f"test files that left no trace run after every change: tbase cannot follow this version or "
                f"set-up of {self.name}; upgrade tbase, or set `trace = false`"
            )

    def _observe(
        self, run: ActiveRun, folder: Path, build: Build, words: Sequence[str], lines: list[dict[str, Any]]
    ) -> None:
        """Fill in `run.observed` and `run.writes`, from the tracer's `folder` and the reporter's `lines`."""
        scopes = {_key(run, owner): scope for owner, scope in read_scopes(folder).items()}
        for scope in scopes.values():
            scope.after = {_key(run, owner) for owner in scope.after} & scopes.keys()
            # Through Node's own hooks, ts-node checks types in a thread that is not traced.
            scope.checks_types |= any("ts-node/esm" in word for word in words)
            if any(re.search(r"env:npm_package_", use) for use in scope.uses):
                scope.uses.add(DependencyKind.FILE.of(run.relative("package.json")))
            # A plugin of Vite's asks the type checker in the runner's own process.
            scope.checks_types |= self.compiles_modules_apart and scopes[WHOLE_RUN].checks_types
        _add_reported_uses(run, scopes, lines)
        scopes[WHOLE_RUN].uses.update([OBSERVED, *_extended_settings(run)])
        scopes[WHOLE_RUN].uses.update(f"{BY_TOOL}:{path}" for path in _files_named(run, words))

        modules = Modules(run.context, folder, module_folders(run.context.root, self.suite.root))
        for module, word in compiler_inputs(run):
            if split(word)[0] == DependencyKind.FOLDER and module and self.compiles_modules_apart:
                modules.listings.setdefault(module, set()).add(word)
            elif split(word)[0] == DependencyKind.FILE and basename(split(word)[1]) == MANIFEST:
                scopes[WHOLE_RUN].uses.add(f"{BY_TOOL}:{split(word)[1]}")
            elif split(word)[0] != DependencyKind.PACKAGE and word not in modules.may_import(module):
                # A plugin may read it for one module, and remember it for the others.
                scopes[WHOLE_RUN].uses.add(word)
        traces = Traces(scopes, modules, Built(run.context, modules, folder), run.context, build)
        run.writes |= traces.writes()
        if not scopes[WHOLE_RUN].is_whole:
            return
        files = {result.file for result in run.results} - {WHOLE_RUN}
        traced = {file for file in files & scopes.keys() if scopes[file].is_whole}
        run.observed.by_file = {file: traces.of(file) for file in traced}
        # A file without tests has no result to hold its trace, but it can still fail the run.
        run.observed.whole_run = set().union(*map(traces.of, scopes.keys() - files))
        # After a change to anything that a build reads, one test shows that it still builds.
        slowest_first = sorted(sorted(traced), key=_seconds_by_file(run).__getitem__, reverse=True)
        made_by = run.context.products.by_output
        loaders = {made_by[path]: (file, path) for file in slowest_first for path in traces.built_for(file)}
        for file, path in loaders.values():
            run.observed.by_file[file].add(DependencyKind.FILE.of(path))
        if build.step and traced:
            # Some test must run after every change, or a step that no longer works would go unnoticed.
            quickest = min(sorted(traced), key=_seconds_by_file(run).__getitem__)
            run.observed.by_file[quickest].add(STEP)

    def packages_of(self, run: ActiveRun) -> frozenset[str]:
        # A step that starts only Node has shown which packages it loads.
        uses = set[str]().union(run.observed.whole_run, *run.observed.by_file.values())
        programs = {use for use in uses if split(use)[0] == DependencyKind.OPAQUE}
        if programs == {STEP} and run.packages and not any(Use.PROGRAM.among(run.footprints.whole_run)):
            return frozenset(run.packages)
        return super().packages_of(run)


def _building_step(before: Sequence[str]) -> str | None:
    """Return the program of the first step before the runner's that may build something."""
    steps = re.split("|".join(map(re.escape, OPERATORS)), " ".join(before))
    programs = (next((word for word in step.split() if "=" not in word), None) for step in steps)
    return next((program for program in programs if program and program not in _BUILDS_NOTHING), None)


def _key(run: ActiveRun, owner: str) -> str:
    return owner if owner == WHOLE_RUN else run.relative(owner)


def _add_reported_uses(run: ActiveRun, scopes: dict[str, Scope], lines: list[dict[str, Any]]) -> None:
    """Add what only the runner knows: the files of its configuration, and those that it runs elsewhere."""
    for line in lines:
        paths = map(run.relative, line.get("settings", ()))
        scopes[WHOLE_RUN].uses.update(
            DependencyKind.FILE.of(path) for path in paths if path in run.context.files
        )
        if "uses" in line:
            scope = scopes.setdefault(run.relative(line["file"]), Scope())
            scope.uses.add(line["uses"])
            scope.is_whole = True


def _files_named(run: ActiveRun, words: Sequence[str]) -> set[str]:
    """Return the files that the command's options name, such as Node's `--env-file=.env`."""
    values = (word.strip("'\"").rpartition("=")[2] for word in words)
    paths = {run.relative(value) for value in values if os.path.isfile(run.folder / value)}
    return {path for path in paths if not path.startswith("../") and "node_modules/" not in path}


def _extended_settings(run: ActiveRun) -> set[str]:
    """Return the reads of the ignored files that a tsconfig.json names: native code makes them."""
    root, files = run.context.root, run.context.files
    queue = [path for path in files if re.fullmatch(r"[jt]sconfig.*\.json", basename(path))]
    for path in queue:
        text = (root / path).read_text("utf-8", "replace") if (root / path).is_file() else ""
        for name in re.findall(r'"(\.[^"]*?)(?:\.json)?"', text):
            named = normpath(f"{dirname(path) or '.'}/{name}.json")
            if named not in queue and named not in files and (root / named).is_file():
                queue.append(named)
    return {
        f"{BY_TOOL}:{path}"
        for path in queue
        if path not in files and not re.search(r"^\.\./|node_modules/", path)
    }


def _seconds_by_file(run: ActiveRun) -> Mapping[str, float]:
    seconds: dict[str, float] = {}
    for result in run.results:
        seconds[result.file] = seconds.get(result.file, 0.0) + result.duration
    return seconds
