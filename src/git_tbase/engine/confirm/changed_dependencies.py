"""Noticing when a failure at the base proves nothing, because the change touched what the base borrows.

A run at the base uses the packages and built files that the worktree has now. If the change upgraded a
package, a test that the upgrade broke therefore fails on both sides.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain, filterfalse

from git_tbase.core import patches
from git_tbase.core.model import Header, changed_paths
from git_tbase.core.packages import releases_in
from git_tbase.engine.fingerprint import TASK_PART
from git_tbase.engine.install_changes import InstallChanges, project_of
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.project_task import digest_at
from git_tbase.engine.target import Target
from git_tbase.runners.language import PINNED, UNNAMED
from git_tbase.runners.registry import language_of, languages_for, manifests_for, source_suffixes
from git_tbase.runners.requirements import changed_names, rules_out
from git_tbase.scratch.generated import COMPILED_MODULES, built_from, is_native
from git_tbase.selection.dependencies import DependencyKind, split
from git_tbase.selection.file_rules import FileRules

Packages = Mapping[str, str]
"""As `Header.packages`. If there are none, or one key stands for all, any package may have been used."""


class ChangedDependencies:
    """The packages and the built sources that differ between the base and the head."""

    def __init__(self, suite: OpenSuite, head: Target, base: Target) -> None:
        self._suite, self._head, self._base = suite, head, base
        self._records = suite.records
        self._install = InstallChanges(suite, head, base)

    def culprit(self, packages: Packages) -> str | None:
        """Name a changed package or built source that a run which used `packages` may have depended on."""
        if self._task_at_base != self._suite.settings.task.digest:
            return "the variables of the test task"
        found = chain(
            self._declared(packages),
            self._patches(packages),
            self._generators(packages),
            self._replaced(packages),
            self._replaced_modules(),
            self._built_sources,
        )
        return next(found, None)

    @property
    def reach_the_suite(self) -> bool:
        """Whether the change may have altered a package that the suite is known to use, or any if none is."""
        known = {key: value for header in self._headers for key, value in header.packages.items()}
        return bool(self._install.paths) and self.culprit(known) is not None

    def predates_change(self, header: Header) -> bool:
        """Return whether this record of the base was made with the base's own packages and builds."""
        if header.fingerprint.get(TASK_PART, "") != self._task_at_base:
            return False
        install, then = self._install, header.packages
        if {*install.manifests, *install.patches, *self._built_sources}.intersection(header.build_mismatches):
            return False
        is_todays = not self._records.other_packages(header)
        # Packages that were patched or generated for the head may have stayed when the base was checked out.
        is_regenerated = self._reinstalled and (install.named_by_install_scripts or self._regenerated)
        if is_todays and (is_regenerated or any(self._patches(then))):
            return False
        return not any(self._breaks(path, then, is_todays) for path in install.manifests)

    def _breaks(self, manifest: str, then: Packages, is_todays: bool) -> bool:
        """Return whether recorded packages went against what the base asks of one that the change touches."""
        change = self._install.manifests[manifest]
        languages = languages_for(self._suite.runner.name)
        sought = {
            name for key in then if not then[key] for one in languages for name in one.packages_with(key)
        }
        # Such a record shows that today's packages were there, whether or not it names them.
        names_none = is_todays and self._is_any(then)
        lists_todays = names_none or (is_todays and any(key.endswith("/") for key in then))
        for name in changed_names(change.old, change.new):
            now = self._versions_now(manifest, name)
            versions = now if names_none else {one for own, one in releases_in(then.values()) if own == name}
            is_needed = any(each.name == name and each.group not in ("", PINNED) for each in change.old)
            was_absent = name in sought or (lists_todays and not now)
            if (is_needed and was_absent) or any(rules_out(change.old, name, one) for one in versions):
                return True
        return False

    def _is_any(self, packages: Packages) -> bool:
        return not packages or not packages.keys().isdisjoint(self._records.packages.finders)

    def _keys(self, packages: Packages) -> Collection[str]:
        return packages or self._records.packages.finders

    def _declared(self, packages: Packages) -> Iterator[str]:
        """Name the packages that are asked for differently. One that is gone may be missed by any test."""
        used = {UNNAMED, *(name for name, _ in releases_in(packages.values()))}
        for path, change in self._install.manifests.items():
            removed = {each.name for each in change.old} - {each.name for each in change.new}
            for name in changed_names(change.old, change.new):
                is_gone = name in removed and not self._versions_now(path, name)
                if self._is_any(packages) or name in used or is_gone:
                    yield f"{name} in {path}"

    def _versions_now(self, manifest: str, name: str) -> set[str]:
        finder = self._records.packages.finders[self._install.manifests[manifest].reader.all_packages]
        return finder.versions(name, project_of(manifest), every_copy=False)

    def _patches(self, packages: Packages) -> Iterator[str]:
        """Yield the changed patch files that fit a file of these packages."""
        for path, patch in self._install.patches.items():
            if any(self._install.states_of(hunk, self._keys(packages)) for hunk in patch.old ^ patch.new):
                yield path

    def _generators(self, packages: Packages) -> Iterator[str]:
        """Yield the changed files that an install may have put into these packages.

        Where some are generated or edited, that is any file that is neither source nor prose.
        """
        yield from self._install.named_by_install_scripts
        runner, rules = self._suite.runner.name, FileRules(self._suite.settings)
        suffixes = source_suffixes(runner)
        data = (path for path in self._install.paths if suffixes and not path.endswith(suffixes))
        path = next(
            (one for one in data if not (manifests_for(one, runner) or rules.is_prose_or_ignored(one))), None
        )
        if path and any(map(self._records.packages.is_altered, self._keys(packages))):
            yield path

    def _replaced(self, packages: Packages) -> Iterator[str]:
        """Name the packages that differ from the baseline's. A new baseline accepts all but the generated."""
        is_renewed = any(header in self._records.matching for header in self._headers)
        for key in self._regenerated if is_renewed else self._reinstalled:
            if key in packages or self._is_any(packages):
                yield f"the installed package {key}"

    def _replaced_modules(self) -> Iterator[str]:
        """Do the same for modules built from source, in an ignored vendor folder or a folder next door."""
        matching = (header for header in self._headers if header in self._records.matching)
        record = next(map(self._records.load, matching), None)
        suffixes = source_suffixes(self._suite.runner.name)
        for kind, what in map(split, sorted(self._records.stale(record)) if record else ()):
            path = what.partition(":")[2]
            is_module = path.startswith("../") or "vendor" in path.split("/")
            if kind == DependencyKind.IGNORED and is_module and path.endswith(suffixes):
                yield path

    @cached_property
    def _headers(self) -> list[Header]:
        """The base's complete records from this platform, newest first."""
        own = (header for header in self._records.headers if header.snapshot == self._base.snapshot.id)
        return [header for header in own if header.complete and not self._records.foreign_parts(header)]

    @cached_property
    def _reinstalled(self) -> list[str]:
        """The keys of the packages that differ from those with which the base was recorded."""
        return sorted(
            {
                key
                for header in self._headers
                for key in self._records.other_packages(header)
                if not key.endswith("/") and not self._is_outdated(header.packages[key])
            }
        )

    @property
    def _regenerated(self) -> list[str]:
        find = self._records.packages.find
        return [key for key in self._reinstalled if find(key).generated]

    def _is_outdated(self, description: str) -> bool:
        """Return whether a package was recorded before the version that the base asks for was installed."""
        asked = (change.old for change in self._install.own_manifests.values())
        return any(rules_out(old, *release) for old in asked for release in releases_in([description]))

    @cached_property
    def _task_at_base(self) -> str | None:
        """The digest of what the base's own test task gives. A run there gets the head's all the same."""
        suite = self._suite
        return digest_at(self._base.session, suite.settings, suite.runner.name, self._base.snapshot)

    @cached_property
    def _changed(self) -> list[str]:
        at_top = (path for path in self._install.paths if "/" not in path)
        return sorted(self._suite.changes(self._base.snapshot.files, self._head.snapshot.files).union(at_top))

    @cached_property
    def _built_sources(self) -> list[str]:
        """The changed sources that reach a run at the base in built form."""
        native = list(filter(is_native, self._changed))
        if native and not self._uses_prebuilt_native_code():
            native = []
        return native + _in_copied_code(self._suite, self._head, self._changed)

    def _uses_prebuilt_native_code(self) -> bool:
        """Most commands compile for themselves, unless the worktree has compiled modules to copy."""
        language = language_of(self._suite.runner.name)
        if language and language.prebuilt_native_code:
            return True
        return any(path.endswith(COMPILED_MODULES) for path in self._suite.tests.copied)


def build_mismatches(suite: OpenSuite, target: Target) -> tuple[str, ...]:
    """Return the manifests, patches and built sources in which `target` differs from the worktree."""
    if target.live:
        return ()
    session = target.session
    paths = sorted(changed_paths(session.worktree.files, target.snapshot.files))
    built = (path for path in paths if is_native(path) or manifests_for(path, suite.runner.name))
    patched = (path for path in paths if path.endswith(patches.SUFFIXES))
    return (*built, *patched, *_in_copied_code(suite, target, paths))


def _in_copied_code(suite: OpenSuite, target: Target, changed: list[str]) -> list[str]:
    """Return the `changed` sources that may reach a scratch checkout in built form, through `copy`."""
    copied = suite.tests.copied if suite.settings.copy and changed else []
    sources = filterfalse(FileRules(suite.settings).is_prose_or_ignored, changed)
    return built_from(target.session.repo.root, copied, sources, source_suffixes(suite.runner.name))
