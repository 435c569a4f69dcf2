import pytest

from git_tbase.operations.gc import DUE_RECORDS
from git_tbase.store.database import Database
from git_tbase.store.retention import DAY, RECENT_COMPLETE
from git_tbase.store.store import Store
from support import builds
from support.records import change, generated

pytestmark = pytest.mark.runner("tiny")


def store_file(project):
    (path,) = project.home.glob("state/*/store.sqlite")
    return path


def store_of(project):
    return Store(Database(store_file(project), pytest.fail, writable=True))


def recorded_commits(project):
    return {header.commit for header in store_of(project).headers("default")}


def let_months_pass(project):
    change(store_file(project), f"UPDATE records SET created = created - {90 * DAY}")


def record_commit(project, number):
    commit = project.commit({"README.md": str(number)})
    project.baseline()
    return commit


def test_a_deleted_branchs_records_go(project):
    base = record_commit(project, 0)
    project.switch("feature", new=True)
    project.commit({"new.py": ""})
    project.delta()
    project.switch("main")
    project.git("branch", "-D", "feature")

    run = project.tbase("gc", "--json")

    assert (run.json["removed_records"], run.json["removed_branches"]) == (1, ["feature"])
    assert (list(project.status()["branches"]), recorded_commits(project)) == (["main"], {base})


def test_old_baselines_go_but_live_bases_and_named_ones_stay(project):
    record_commit(project, 0)
    base = record_commit(project, 1)
    project.switch("feature", new=True)
    project.commit({"new.py": ""})
    project.switch("main")
    named = project.commit({"README.md": "2"})
    project.edit("calc.py", "a - b", "0")
    project.baseline("--name", "mine")
    project.git("restore", ".")
    newest = record_commit(project, 3)
    let_months_pass(project)

    project.tbase("gc")

    assert recorded_commits(project) == {base, named, newest}
    assert project.delta("--against", "mine").verdicts == {"resolved": ["test_sub"]}


@pytest.mark.parametrize("renamed", ["main", "feature"])
def test_a_renamed_branch_keeps_its_record(project, renamed):
    project.baseline()
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "b + a")
    project.commit()
    project.delta()
    project.git("branch", "-m", renamed, "trunk" if renamed == "main" else "topic")
    let_months_pass(project)

    assert project.tbase("gc", "--json").json["removed_records"] == 0


def test_an_imported_baseline_stays_in_a_clone_without_its_branch(project):
    project.baseline()
    project.tbase("export", project.top / "baseline")
    project.commit({"README.md": ""})
    project.add_remote()
    build = builds.detached(project, "main", depth=1)
    build.tbase("import", project.top / "baseline")

    assert build.tbase("gc", "--json").json["kept_records"] == 1


def test_a_run_collects_by_itself_when_due_and_the_file_shrinks(project):
    project.baseline()
    store = store_of(project)
    for edit in range(DUE_RECORDS):
        store.add(generated(files=1, tests=300, edit=edit))
    before = store_file(project).stat().st_size

    record_commit(project, 1)

    assert len(store.headers("default")) <= RECENT_COMPLETE + 1
    assert store_file(project).stat().st_size < before


def test_gc_frees_scratch_checkouts_and_leaves_the_repository_alone(project):
    project.baseline()
    before = project.bytes_on_disk()

    run = project.tbase("gc", "--json")

    assert run.json["freed_bytes"] > 0
    assert (list(project.home.rglob("calc.py")), project.bytes_on_disk()) == ([], before)


def test_gc_with_no_store_makes_none(project):
    assert project.tbase("gc").status == 0
    assert list(project.home.glob("state/*/*.sqlite")) == []
