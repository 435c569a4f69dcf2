"""Keeping a commit from passing on what only the worktree has: a folder, a variable, a file, a package.

The same goes for what lies beside the worktree, such as `../lib`.
"""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from posixpath import basename

from git_tbase.core.errors import MeasureError, SetupError
from git_tbase.core.globs import matcher
from git_tbase.core.model import Result, to_text
from git_tbase.core.packages import releases_in
from git_tbase.core.paths import folders_of
from git_tbase.core.verdict import failed, failure_of, same_signature
from git_tbase.engine import ignored_code
from git_tbase.engine.install_changes import declared_in
from git_tbase.engine.measure import Measurement
from git_tbase.engine.needs import Needs, Scope, Things, ends_of, known_needs
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.git import history
from git_tbase.runners.language import PINNED, Requirement
from git_tbase.runners.registry import languages_for, manifests_for
from git_tbase.scratch.generated import GENERATOR_INPUTS, holds_code, is_code
from git_tbase.scratch.loans import Loans, is_env_file, variables_in
from git_tbase.scratch.neighbours import LEVELS
from git_tbase.system import disk

# Templates of `.env`, and the settings of CI systems and task runners.
_SET_UP_FILE = re.compile(r"(?i)env|\.(ya?ml|toml|ini|cfg|xml|sh)$|file$|^noxfile")


def with_the_bases_folders(
    suite: OpenSuite,
    head: Target,
    base: Target | None,
    measure: Callable[[Target], Measurement],
    is_old: Callable[[Result], bool],
) -> Measurement:
    """Measure `head` with only those untracked folders, such as `logs/`, that the base needs too."""
    if base is None or head.in_place or head.snapshot.id == base.snapshot.id:
        return measure(head)
    given, runs_before = known_needs(suite, base, "folders"), len(suite.tests.history)
    run = measure(replace(head, loans=Loans(folders=given)))
    before = {old.id: old for old in run.plan.to_run()}

    def is_surprise(result: Result) -> bool:
        old = before.get(result.id)
        is_as_before = old and old.outcome is result.outcome and same_signature(old, result)
        return not is_as_before or (failed(result) and not is_old(result))

    wrong = [one for one in ends_of(run.report) if failed(one) or one.was_left_out]
    if not (wrong := list(filter(is_surprise, wrong))):
        return run
    needs = _folder_needs(run, base)
    if lacking := needs.only_at_head(run.request.files, wrong):
        head.session.events.warn(
            f"{lacking[0].id} needs a folder that git does not track, of {_listed(needs.others)};"
            " commit a file in it, such as .gitkeep, or have the code make it"
        )
    if needs.of_base == given:
        return run
    del suite.tests.history[runs_before:]
    return measure(replace(head, loans=Loans(folders=needs.of_base)))


def try_folders_ahead(recording: Measurement) -> None:
    """After a whole recording of a base, make the trial that its first push would otherwise wait for."""
    report = recording.report
    if (
        recording.plan.everything
        and report.writes
        and not report.abort
        and recording.suite.runner.lists_tests
    ):
        needs = _folder_needs(recording, recording.target)
        if any(path.startswith(tuple(needs.others)) for path in report.writes):
            needs.learn_what_starting_needs()


def _folder_needs(run: Measurement, base: Target) -> Needs:
    folders = run.suite.tests.untracked_folders(run.target)
    return Needs(run, base, "folders", folders, lambda some: Loans(folders=some))


def refuse_if_needed(run: Measurement, base: Target) -> None:
    """Raise an error if the head needs a variable, a file, a package or a neighbour that a clone lacks."""
    if run.report.abort or run.target.snapshot.id == base.snapshot.id:
        return
    check = _Check(run, base)
    check.packages()
    check.variables()
    check.neighbours()
    if run.target.stands_in:
        check.ignored_files()


class _Check:
    """Looks for each kind of thing in a run that has had all that the worktree has."""

    def __init__(self, run: Measurement, base: Target) -> None:
        self._run, self._base = run, base
        self._suite, self._head, self._session = run.suite, run.target, base.session

    def ignored_files(self) -> None:
        """The worktree stands in for what the base needs. That excuses no other ignored file."""
        groups = self._ignored_files_in_use()
        root = self._session.repo.root
        newest_first = sorted(groups, key=lambda name: -os.lstat(root / groups[name][0]).st_ctime_ns)

        def loans(some: Things) -> Loans:
            return Loans(files=frozenset(file for name in some for file in groups.get(name, ())))

        needs = Needs(self._run, self._base, "files", newest_first, loans)
        at_base = (ran.report for ran in self._suite.tests.history if ran.snapshot == self._base.snapshot.id)
        missed = {failure_of(one).missing_file for report in at_base for one in report.results}
        needs.learn(name for name, files in groups.items() if not missed.isdisjoint(files))
        cure = f"git add -f it if it is source; {ignored_code.scratch_cure(self._suite, self._head)}"
        self._refuse(needs, "files", needs.others, "which is ignored, so only your worktree has it", cure)

    def variables(self) -> None:
        """Try the tests without the variables of `.env` that the change names and no template lists."""
        suite, root = self._suite, self._session.repo.root
        is_listed = matcher(suite.settings.copy)  # That declares a file to be a part of the set-up.
        paths = (path for path in suite.tests.copied if is_env_file(path) and not is_listed(path))
        set_in = {name: path for path in paths for name in variables_in(disk.text(f"{root}/{path}"))}
        names = set(set_in)
        if names and not re.search(r"dotenv|(?<![\w.])\.env\b", self._changed_lines):
            # A library for settings may add a prefix.
            names = {name for name in names if _names(self._changed_lines, name, name.partition("_")[2])}
        unlisted = sorted(name for name in names if not _names(self._set_up, name))
        if not unlisted:
            return
        # Without a variable the tests may fall back on the user's own data, so this needs the guard.
        is_isolated = self._session.trust.isolated
        if not is_isolated and (suite.settings.setup or not suite.runner.can_guard):
            return

        def loans(some: Things) -> Loans:
            return Loans(without_variables=frozenset(unlisted) - some)

        needs = Needs(self._run, self._base, "variables", unlisted, loans, guarded=not is_isolated)
        cure = "commit a default for it; or if CI sets it, name it in a tracked template such as .env.example"
        news = [f"{self._head.snapshot.id} {name}" for name in needs.others]
        files = _listed(sorted({set_in[name] for name in needs.others}))
        self._refuse(needs, "variables", news, f"which only your ignored {files} sets", cure)
        if not needs.is_conclusive:
            self._session.events.warn(
                f"could not try the tests without {_listed(needs.others)},"
                f" which only your ignored {files} sets; if they need it, {cure}"
            )

    def neighbours(self) -> None:
        """Try the tests without what they use beside the worktree, unless a set-up file names its path."""
        suite, is_isolated = self._suite, self._session.trust.isolated
        # Without a neighbour's settings the tests may fall back on the user's own data.
        is_safe = is_isolated or (suite.runner.can_guard and not suite.settings.setup)
        runs = [ran for ran in suite.tests.history if ran.snapshot == self._head.snapshot.id]
        used = {path for ran in runs if is_safe for path in ran.report.neighbours}
        root = self._session.repo.root
        named = {path for path in self._named_neighbours() if is_safe or holds_code(root / path)}
        unlisted = sorted(path for path in used | named if not _names(self._set_up, path))
        if not unlisted:
            return

        def loans(some: Things) -> Loans:
            return Loans(without_neighbours=frozenset(unlisted) - some)

        needs = Needs(self._run, self._base, "neighbours", unlisted, loans, is_safe and not is_isolated)
        cure = "bring it into the repository, or name its path in a tracked Makefile or CI file"
        news = [f"{self._head.snapshot.id} {path}" for path in needs.others]
        scope = None if named.intersection(needs.others) else self._run.request.files
        self._refuse(needs, "neighbours", news, "which lies outside the repository", cure, scope)

    def _named_neighbours(self) -> set[str]:
        """Return the neighbours whose paths the change adds. A result may come from a run in the worktree."""
        names = set(re.findall(r"""\.\.(?:/|["'][ ,/]+["'])(\.?\w[\w.-]*)""", self._added_lines))
        if names:  # Most such paths stay inside the repository.
            files = self._head.snapshot.files
            own = {basename(path) for path in (*files, *folders_of(files))}
            names -= own | set(map(_stem, own))
        paths = ("../" * level + name for name in names for level in range(1, LEVELS + 1))
        return {path for path in paths if os.path.lexists(self._session.repo.root / path)}

    def packages(self) -> None:
        """Look for a loaded package that the change names or drops, and that nothing asks for."""
        records, plan = self._suite.records, self._run.plan
        replayed_from = plan.usable_records() if plan.replayed else []
        loaded = self._run.report.packages.union(*(record.header.packages for record in replayed_from))
        for key, description in sorted(records.installed(loaded).items()):
            for name, _ in releases_in([description]):
                is_named = _names(self._changed_lines, name, key)
                if is_named and self._is_left_over(key, name) and not self._base_does_the_same(key, name):
                    raise SetupError(
                        "missing-module",
                        f"could not measure: the tests load {name}, which no manifest declares,"
                        " so a fresh clone would lack it",
                        "add it to the project's dependencies, and commit that; or stop using it",
                    )

    def _refuse(
        self, needs: Needs, kind: str, news: Collection[str], what: str, cure: str, scope: Scope = None
    ) -> None:
        """Make the trial, unless one was passed with all these `news`."""
        key = f"needs-checked:{kind}:{self._suite.settings.name}"
        if set(news).issubset(self._session.store.note(key) or ()):
            return
        if lacking := needs.only_at_head(scope):
            shown = [name for name in needs.others if name in failure_of(lacking[0]).message] or needs.others
            message = f"could not measure: your change needs {_listed(shown)}, {what} ({lacking[0].id})"
            raise MeasureError("scratch", message, cure)
        if needs.is_conclusive:
            self._session.store.set_note(key, sorted(news))

    def _ignored_files_in_use(self) -> dict[str, list[str]]:
        """Return them by name. What one build makes from tracked namesakes goes under one name."""
        files = self._head.snapshot.files
        stems = {_stem(path) for path in files if is_code(path)}
        schemas = tuple(_stem(path) for path in files if path.endswith(GENERATOR_INPUTS))
        written = self._suite.tests.written.union(*(one.record.writes for one in self._run.plan.sources))
        groups: dict[str, list[str]] = {}
        for entry, used in ignored_code.left_behind_in_use(self._run).items():
            for path in sorted(set(used) - written):
                name = entry if is_code(path) and _stem(path) in stems else path
                is_generated = is_code(path) and _stem(path).startswith(schemas)
                groups.setdefault("generated code" if is_generated else name, []).append(path)
        return groups

    def _is_left_over(self, key: str, name: str) -> bool:
        finder = self._suite.records.packages.finder(key)
        is_declared = any(each.name == name for each in self._declared) or _names(self._set_up, name)
        if is_declared or name == self._suite.runner.name:
            return False
        return self._is_wanted(key) and finder.is_left_over(name, self._expected)

    @cached_property
    def _expected(self) -> set[Requirement]:
        """What a fresh clone gets: the declared packages, those of its set-up, and what the base loads."""
        headers = (one for one in self._suite.records.headers if one.snapshot == self._base.snapshot.id)
        loaded = {name for one in headers for name, _ in releases_in(one.packages.values())}
        loaded -= {each.name for each in self._declared_in(self._base)}  # The change may have dropped one.
        names = {self._suite.runner.name, *loaded, *re.findall(r"[\w.-]+", self._set_up)}
        return self._declared.union(map(Requirement, names))

    def _is_wanted(self, key: str) -> bool:
        """Return whether the project's code names a module. A plugin is loaded just because it is there."""
        if "/" in key:  # It is a package's folder, which only a name in the settings or the code leads to.
            return True
        snapshot = self._head.snapshot
        paths = (*history.files_with(self._session.repo, snapshot.commit, key), *snapshot.dirty)
        texts = self._head.read(path for path in paths if is_code(path)).values()
        return any(_names(to_text(text).lower(), key) for text in texts)

    def _base_does_the_same(self, key: str, name: str) -> bool:
        """Return whether the base too uses the package without declaring it."""
        declared = self._declared_in(self._base)
        if any(each.name == name for each in declared):
            return False
        if not (declared or self._declared or self._has_a_list_of_packages):
            return True  # The project declares its packages in some other way.
        records, base = self._suite.records, self._base.snapshot
        recorded = [one.packages for one in records.headers if one.complete and one.snapshot == base.id]
        if recorded and all(one and one.keys().isdisjoint(records.packages.finders) for one in recorded):
            return any(key in packages for packages in recorded)
        return bool(history.files_with(self._session.repo, base.commit, name if "/" in key else key))

    @cached_property
    def _has_a_list_of_packages(self) -> bool:
        """Whether a manifest of the head has a list of dependencies, if only an empty one."""
        manifests = self._head.read(filter(self._is_manifest, self._head.snapshot.files))
        return any(b"dependencies" in text for text in manifests.values())

    @cached_property
    def _changed_lines(self) -> str:
        """The lines that the change adds to or removes from code, manifests and settings, in lower case."""
        old, new = self._lines
        return to_text(b"\n".join(old ^ new)).lower()

    @cached_property
    def _added_lines(self) -> str:
        old, new = self._lines
        return to_text(b"\n".join(new - old))

    @cached_property
    def _lines(self) -> tuple[set[bytes], set[bytes]]:
        """The lines of the changed code, manifests and settings, at the base and at the head."""
        changed = self._suite.changes(self._base.snapshot.files, self._head.snapshot.files)
        paths = [path for path in changed if is_code(path) or self._is_manifest(path) or _sets_up(path)]
        languages = languages_for(self._suite.runner.name)
        project_files = {name for each in languages for name in each.detector.project_files}
        paths += (path for path in changed if basename(path) in project_files)
        old, new = (
            {line for text in side.read(paths).values() for line in text.splitlines()}
            for side in (self._base, self._head)
        )
        return old, new

    @cached_property
    def _set_up(self) -> str:
        """The text of the head's files that may set up a fresh clone, other than the manifests."""
        paths = (path for path in self._head.snapshot.files if _sets_up(path) and not self._is_manifest(path))
        return to_text(b"\n".join(self._head.read(paths).values())).lower()

    @cached_property
    def _declared(self) -> set[Requirement]:
        return self._declared_in(self._head)

    def _declared_in(self, target: Target) -> set[Requirement]:
        # A lock file may be left over too. Conda's lists are read as pins, though they install.
        asked = declared_in(self._suite, target, target.snapshot.files)
        return {each for path, each in asked if each.group != PINNED or "lock" not in basename(path)}

    def _is_manifest(self, path: str) -> bool:
        return manifests_for(path, self._suite.runner.name) is not None


def _sets_up(path: str) -> bool:
    return _SET_UP_FILE.search(basename(path)) is not None and (not is_code(path) or "noxfile" in path)


def _names(text: str, *words: str) -> bool:
    """Return whether `text`, which is in lower case, has one of these words."""
    found = (word for word in map(str.lower, words) if word and word in text)
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for word in found)


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


def _listed(names: Collection[str]) -> str:
    return " or ".join(list(names)[:5])
