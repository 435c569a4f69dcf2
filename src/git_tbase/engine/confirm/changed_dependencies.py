"""The base runs with the head's packages and built files. If the change touched those, it is no proof."""

from collections.abc import Mapping
from functools import cached_property

from git_tbase.core.model import Header, changed_paths
from git_tbase.engine.planning import relevant_changes
from git_tbase.engine.suite_runner import SuiteRunner
from git_tbase.engine.target import Target
from git_tbase.git import snapshots
from git_tbase.runners import manifests
from git_tbase.scratch.generated import built_from


class ChangedDependencies:
    def __init__(self, suite_runner: SuiteRunner, head: Target, base: Target) -> None:
        self._suite_runner, self._head, self._base = suite_runner, head, base

    def culprit(self, packages: Mapping[str, str]) -> str | None:
        """The changed package or native file that a run which imported `packages` may have reached."""
        imported = manifests.installed_names(packages)
        for path, (old, new) in self._declared.items():
            for name in sorted({name for name, _ in old ^ new}):
                if name in imported or not imported:  # an untraced run lists none
                    return f"{name} in {path}"
        return next(iter(self._native), None)

    def predates_change(self, header: Header) -> bool:
        """Whether this record of the base was made with the base's own packages and builds."""
        if any(path in self._declared or path in self._native for path in header.build_mismatches):
            return False
        versions = manifests.installed_names(header.packages)
        return not any(
            manifests.breaks_pin(old, name, versions[name])
            for old, new in self._declared.values()
            for name, _ in old ^ new
            if name in versions
        )

    @cached_property
    def _changed(self) -> list[str]:
        old, new = self._base.snapshot.files, self._head.snapshot.files
        # A workspace's lock file lies outside the inputs of its suites, but still decides their packages.
        at_top = (path for path in changed_paths(old, new) if "/" not in path)
        return sorted(relevant_changes(self._suite_runner, old, new).union(at_top))

    @cached_property
    def _declared(self) -> dict[str, tuple[set[tuple[str, str]], set[tuple[str, str]]]]:
        """File -> its requirements at the base and at the head."""
        paths = [path for path in self._changed if manifests.declares(path, self._suite_runner.runner.name)]
        old, new = self._base.read(paths), self._head.read(paths)
        read = manifests.requirements
        return {path: (read(path, old.get(path, b"")), read(path, new.get(path, b""))) for path in paths}

    @cached_property
    def _native(self) -> list[str]:
        paths = list(filter(manifests.is_native, self._changed))
        if paths and self._suite_runner.runner.name != "pytest":
            # Such a command builds for itself, unless the worktree has modules to lend.
            ignored = snapshots.ignored(self._suite_runner.session.repo)
            paths = paths if any(path.endswith(manifests.BUILT) for path in ignored) else []
        return paths + in_copied_code(self._suite_runner, self._changed)


def in_copied_code(suite_runner: SuiteRunner, changed: list[str]) -> list[str]:
    """The `changed` sources that may reach a scratch checkout in built form, through `copy`."""
    repo, copy = suite_runner.session.repo, suite_runner.suite.copy
    if not (copy and changed):
        return []
    from git_tbase.scratch import ignored_files

    lent = ignored_files.choose(repo.root, snapshots.ignored(repo), copy, ()).sources
    return built_from(repo.root, lent, changed, suite_runner.runner.name)
