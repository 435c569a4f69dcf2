"""Completing the settings with the suites that the project's own test script comes down to."""

import os
from collections.abc import Iterable
from dataclasses import replace
from posixpath import join

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Snapshot
from git_tbase.core.settings import Settings, Suite
from git_tbase.git import snapshots
from git_tbase.git.repository import Repository
from git_tbase.runners.detection import detect
from git_tbase.runners.project_folder import Content
from git_tbase.runners.registry import all_languages
from git_tbase.store.store import Store
from git_tbase.system.folders import Folders

TOLD_NOTE = "left-out"


def may_find_suites(settings: Settings, repo: Repository) -> bool:
    """Return whether the worktree has a test script to follow, without taking its snapshot."""
    names = [name for each in all_languages() if each.suites for name in each.detector.project_files]
    paths = (repo.root / suite.root / name for suite in settings.suites for name in names)
    return bool(settings.beside_detected) or any(map(os.path.exists, paths))


def with_found_suites(settings: Settings, repo: Repository, folders: Folders, snapshot: Snapshot) -> Settings:
    """Return `settings` with the suites of the snapshot's test scripts, and the steps that none runs."""

    def read(paths: Iterable[str]) -> dict[str, bytes]:
        found, ids = {}, {path: snapshots.blob_id(snapshot.files[path]) for path in paths}
        blobs = snapshots.blobs(repo, ids.values(), snapshot.submodules)
        for path, id in ids.items():
            if id in blobs:
                found[path] = blobs[id]
            elif path in snapshot.dirty:
                with suppress_and_log(OSError):
                    found[path] = snapshots.read(repo.root, path)
            else:  # A partial clone may lack a blob.
                found[path] = snapshots.committed_file(repo, snapshot.commit, path) or b""
        return found

    content = Content(repo.root, snapshot.files, read, folders.cache)
    suites, left_out = settings.suites, settings.left_out
    if settings.beside_detected and _has_tests(content, settings.beside_detected):
        suites = (settings.beside_detected, *suites)
    for language in all_languages():
        names = language.detector.project_files
        if language.suites and any(
            join(one.root, name) in snapshot.files for one in suites for name in names
        ):
            suites, more = language.suites(content, suites)
            left_out += more
    return replace(settings, suites=suites, left_out=left_out)


def _has_tests(content: Content, suite: Suite) -> bool:
    try:
        detect(content.worktree, suite, content.files)
    except SetupError as error:
        return error.code != "no-runner"
    return True


def name_left_out(settings: Settings, events: Events) -> None:
    """Name the steps of the test scripts that tbase does not run."""
    files: dict[str, list[str]] = {}
    for file, step in settings.left_out:
        files.setdefault(step, []).append(file)
    steps = [
        f"`{step}` ({first}{f' and {len(more)} more' if more else ''})"
        for step, (first, *more) in files.items()
    ]
    if steps:
        events.warn(
            f"the test script has steps that tbase does not run: {', '.join(steps)};"
            " keep them in CI, and if one holds tests, give it a suite"
        )


def name_left_out_once(settings: Settings, store: Store, events: Events) -> None:
    """The same, unless an earlier run has named just these."""
    steps = list(map(list, settings.left_out))
    if steps and steps != store.note(TOLD_NOTE):
        name_left_out(settings, events)
        store.set_note(TOLD_NOTE, steps)
