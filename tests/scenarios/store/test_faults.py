"""Whatever happens to the store or to a run, the verdict is right and the next run works."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from support.project import wait_until
from support.records import DAMAGE, change

BROKEN = {"new": ["test_add"]}
WAITS = """
import os, time

def test_wait():
    while not os.path.exists({gate!r}):
        time.sleep(0.1)
"""


@pytest.fixture
def store(project):
    """The store's file, with a baseline in it. A branch is checked out that breaks test_add."""
    project.baseline()
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "0")
    (path,) = project.home.glob("state/*/store.sqlite")
    return path


def about_the_store(run):
    return [warning for warning in run.json["warnings"] if "the store" in warning]


@pytest.mark.parametrize("damage", ["garbage", "an object gone"])
def test_a_damaged_store_is_rebuilt_and_the_next_run_is_quiet(project, store, damage):
    DAMAGE[damage](store)

    first, second = project.delta(), project.delta()

    assert first.verdicts == second.verdicts == BROKEN
    assert (len(about_the_store(first)), about_the_store(second)) == (1, [])
    assert second.counts["replayed"] == 2


@pytest.mark.runner("tiny")
def test_a_detached_run_leaves_a_damaged_store_alone(project, store):
    DAMAGE["garbage"](store)
    project.git("switch", "--detach")
    before = store.read_bytes()

    assert project.delta().verdicts == BROKEN
    assert store.read_bytes() == before
    assert project.tbase("gc").status == 0
    assert about_the_store(project.delta()) == []


@pytest.mark.runner("tiny")
def test_a_newer_store_is_left_as_it_is(project, store):
    change(store, "PRAGMA user_version = 99")
    before = store.read_bytes()

    run = project.delta()

    assert run.verdicts == BROKEN
    assert "upgrade git-tbase" in about_the_store(run)[0]
    assert (project.tbase("gc").status, store.read_bytes()) == (2, before)


def test_a_read_only_store_is_still_replayed_from(project, store):
    # Permissions do not bind root. SQLite does refuse to write a file whose "write version" is unknown.
    store.write_bytes(store.read_bytes()[:18] + b"\3" + store.read_bytes()[19:])

    run = project.delta()

    assert (run.verdicts, run.counts["replayed"]) == (BROKEN, 2)
    assert "cannot be written" in about_the_store(run)[0]


def test_a_store_that_cannot_grow_is_still_replayed_from(project, store):
    with closing(sqlite3.connect(store)) as sql, sql:  # Makes it larger than any other file of a run.
        sql.execute("INSERT INTO objects VALUES ('ballast', zeroblob(4000000))")
    project.write({"noise.py": f"# {os.urandom(50_000).hex()}"})
    limit = f"import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, [{store.stat().st_size}] * 2)"

    run = project.run(sys.executable, "-c", f"{limit}; os.execvp('git', 'git tbase delta --json'.split())")

    assert (run.verdicts, run.counts["replayed"]) == (BROKEN, 2)
    assert "cannot be written" in about_the_store(run)[0]
    assert about_the_store(project.delta()) == []


@pytest.mark.runner("tiny")
def test_a_state_folder_that_cannot_be_made_costs_only_a_warning(project):
    (project.home / "state").write_text("in the way")
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "0")

    run = project.delta()

    assert (run.verdicts, len(about_the_store(run))) == (BROKEN, 1)


@pytest.mark.runner("tiny")
def test_eight_runs_at_once_in_four_worktrees(project):
    project.baseline()
    trees = [project.at(project.top / f"tree-{number}") for number in range(4)]
    for tree in trees:
        project.git("worktree", "add", tree.root)
        tree.edit("calc.py", "a + b", repr(tree.root.name))

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda tree: tree.run("git", "tbase", "delta", "--json"), trees * 2))

    assert [(run.verdicts, about_the_store(run)) for run in runs] == [(BROKEN, [])] * 8
    assert set(project.status()["branches"]) == {"main", "tree-0", "tree-1", "tree-2", "tree-3"}


@contextmanager
def stuck_baseline(project):
    """A `baseline` that has finished three tests and is inside the fourth."""
    gate = project.top / "gate"
    project.commit({"tests/test_wait.py": WAITS.format(gate=str(gate))})
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [project.top / "bin/git-tbase", "baseline"]
    with subprocess.Popen(command, cwd=project.root, env=project.env, **quiet) as process:
        try:
            wait_until(lambda: "test_wait" in dict(map(reversed, project.witnessed())))
            yield process
            process.wait(60)
        finally:
            gate.touch()


def test_after_sigterm_the_next_run_resumes(project):
    with stuck_baseline(project) as process:
        process.terminate()

    assert (process.returncode, project.status()["branches"]) == (130, {})
    assert project.baseline().executed == ["test_wait"]


def test_after_sigkill_nothing_is_stuck(project):
    with stuck_baseline(project) as process:
        process.kill()

    run = project.baseline()

    assert (run.counts["passed"], about_the_store(run)) == (4, [])
    assert len({root for root, _ in project.witnessed()}) == 1, "the same scratch checkout is used again"
