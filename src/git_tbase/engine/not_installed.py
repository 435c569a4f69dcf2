"""Finding what a change requires and the environment does not have yet. A run without it measures nothing."""

import os
from collections.abc import Iterator, Mapping
from posixpath import basename, dirname

from git_tbase.core.errors import SetupError
from git_tbase.core.model import to_text
from git_tbase.core.packages import is_same
from git_tbase.core.paths import is_under
from git_tbase.engine.install_changes import InstallChanges, ManifestChange, project_of
from git_tbase.engine.open_suite import OpenSuite
from git_tbase.engine.target import Target
from git_tbase.runners import requirements
from git_tbase.runners.installed import PackageFinder
from git_tbase.runners.language import MAIN, PINNED, Requirement
from git_tbase.system import disk

INSTALL_AGAIN = "install the packages again, or run the step that patches or generates them"


def not_installed(suite: OpenSuite, head: Target, base: Target | None) -> SetupError | None:
    """Return an error if the head requires a package, a patch or generated code that is not installed."""
    if base is None:
        return None
    changes = InstallChanges(suite, head, base)
    finders = suite.records.packages.finders
    problem = next(_unmet_requirements(suite, head, changes, finders), None)
    if suite.settings.setup and not head.in_place:
        # The tests get whatever `setup` installs.
        if problem:
            with suite.tests.prepare(head) as context:
                prepared = {key: finder.in_checkout(context) for key, finder in finders.items()}
                problem = next(_unmet_requirements(suite, head, changes, prepared), None)
    elif not problem and changes.paths:
        cause = next(_unapplied_patches(suite, changes), None) or _outdated_code(suite, head, base, changes)
        problem = (cause, INSTALL_AGAIN) if cause else None
    return problem and SetupError("missing-module", f"could not measure: {problem[0]}", problem[1])


def _unmet_requirements(
    suite: OpenSuite, head: Target, changes: InstallChanges, finders: Mapping[str, PackageFinder]
) -> Iterator[tuple[str, str]]:
    """Yield a cause and a cure for each. The manifests of the docs or of an example do not count."""
    # What only moves to another file is not changed.
    needed = {each for change in changes.manifests.values() for each in change.old if each.group == MAIN}
    for path, change in changes.manifests.items():
        finder, folder = finders[change.reader.all_packages], project_of(path)
        if changes.is_above_the_suite(path) or finder.installs(folder):
            yield from _unmet_in(path, change._replace(old=change.old | needed & change.new), finder)
        elif any(is_under(file, folder) for file in _test_files(suite, head)):
            yield from _unmet_in(
                path, change._replace(old=_as_optional(change.old), new=_as_optional(change.new)), finder
            )


def _as_optional(asked: set[Requirement]) -> set[Requirement]:
    """Return what a manifest asks for, as groups that this environment need not have."""
    return {
        each._replace(group="its own") if each.group == MAIN else each
        for each in asked
        if each.group != PINNED
    }


def _test_files(suite: OpenSuite, head: Target) -> Iterator[str]:
    """Yield the suite's test files: those of the nearest record, or else all that look like one."""
    record = next((one for one in suite.records.nearest(head.snapshot.files) if one.header.complete), None)
    return iter(record.groups) if record else filter(suite.runner.selector.is_test_file, head.snapshot.files)


def _unmet_in(path: str, change: ManifestChange, finder: PackageFinder) -> Iterator[tuple[str, str]]:
    def versions(wanted: Requirement) -> set[str]:
        return finder.versions(wanted.name, dirname(path), every_copy=wanted.group == PINNED)

    old, new = (
        {each for each in side if finder.applies(each.condition)} for side in (change.old, change.new)
    )
    for wanted in requirements.unmet(old, new, versions):
        # Only a range can rule a version out, so this never prints a URL.
        found = ", ".join(sorted(versions(wanted)))
        cause = (
            f"{wanted.name} {wanted.allowed}, but {found} is installed"
            if found
            else f"{wanted.name}, which is not installed"
        )
        yield f"{path} requires {cause}", change.reader.cure


def _unapplied_patches(suite: OpenSuite, changes: InstallChanges) -> Iterator[str]:
    """Name the patches whose new hunks are not in the installed files, or whose old ones still are."""
    keys = suite.records.packages.finders.keys()
    kept = {hunk.after for patch in changes.patches.values() for hunk in patch.new}
    # An upgrade may bring the same lines as the patch that it replaces.
    is_upgrade = any(each.group for change in changes.manifests.values() for each in change.new - change.old)
    for path, patch in changes.patches.items():
        missing = [
            states for hunk in patch.new - patch.old if True not in (states := changes.states_of(hunk, keys))
        ]
        is_left = any(changes.states_of(hunk, keys) == {True} for hunk in patch.old if hunk.after not in kept)
        is_replaced = patch.new - patch.old and not missing
        if any(missing) or (is_left and not is_upgrade and not is_replaced):
            yield f"the installed packages do not have your change to {path}"


def _outdated_code(suite: OpenSuite, head: Target, base: Target, changes: InstallChanges) -> str | None:
    """Name a changed file from which code among the packages was generated, before it changed."""
    records = suite.records
    keys = {key for header in records.matching for key in header.packages} or records.packages.finders.keys()
    generated = changes.generated_files(keys)
    if not generated:
        return None
    copies = {basename(file) for file in generated}
    copied = [path for path in changes.paths if basename(path) in copies]
    old, new = base.read(copied), head.read(copied)
    for path in old.keys() & new.keys():
        # A generator may format its copy.
        texts = [disk.text(file).split() for file in generated if basename(file) == basename(path)]
        if to_text(old[path]).split() in filter(None, texts) and to_text(new[path]).split() not in texts:
            return f"the installed packages hold a copy of {path} from before your change"
    recorded = [header.packages for header in records.headers if header.snapshot == base.snapshot.id]
    now = records.installed(frozenset(key for key in keys if records.packages.find(key).generated))
    if any(not is_same(then[key], now[key]) for then in recorded for key in then.keys() & now.keys()):
        return None
    made = max(map(_change_time, generated))
    for path in changes.named_by_install_scripts:
        if _change_time(f"{head.session.repo.root}/{path}") > made:
            return f"the install scripts use {path}, which changed after they last generated code"
    return None


def _change_time(file: str) -> int:
    return os.stat(file).st_ctime_ns if os.path.exists(file) else 0
