"""Shards, `export` and `import`, between real clones."""

import pytest

from support import builds
from support.project import SAMPLE

MORE = {
    f"tests/test_{name}.py": f"import calc\n\ndef test_{name}():\n    assert calc.{function}(2, 2) == 4\n"
    for name, function in (("one", "add"), ("two", "mul"), ("three", "add"), ("four", "mul"))
}
TESTS = sorted(f"test_{name}" for name in ("add", "sub", "mul", "one", "two", "three", "four"))


@pytest.fixture
def upstream(empty):
    empty.init(SAMPLE | MORE).add_remote()
    return empty


def export(project, name="baseline"):
    run = project.tbase("export", project.top / name)
    assert run.status == 0, run.output
    return project.top / name


def record_shard(upstream, shard):
    """Returns the export and the tests that ran."""
    build = builds.detached(upstream, "main", depth=1)
    run = build.baseline("--shard", shard, "--branch", "main")
    return export(build, f"shard-{shard[0]}"), run.executed


def test_shards_from_two_clones_replay_in_a_third(upstream):
    (first, ran_first), (second, ran_second) = record_shard(upstream, "1/2"), record_shard(upstream, "2/2")
    laptop = builds.clone(upstream)

    assert laptop.tbase("import", first, second).status == 0

    assert ran_first and ran_second and sorted(ran_first + ran_second) == TESTS
    assert laptop.status()["branches"]["main"]["tests"] == 7
    laptop.switch("feature", new=True)
    run = laptop.delta()
    assert (run.executed, run.counts["replayed"]) == ([], 7)
    laptop.edit("calc.py", "a * b", "b * a")
    assert sorted(laptop.delta().executed) == ["test_four", "test_mul", "test_two"]


def test_a_missing_shard_is_named_and_can_come_later(upstream):
    (first, _), (second, _) = record_shard(upstream, "1/2"), record_shard(upstream, "2/2")
    build = builds.detached(upstream, "main")

    run = build.tbase("import", "--json", second)

    assert (run.status, run.json["missing_shards"], build.status()["branches"]) == (0, ["1/2"], {})
    assert "1/2" in run.stderr
    assert build.tbase("import", "--json", first).json["missing_shards"] == []
    assert build.status()["branches"]["main"]["tests"] == 7
    before = build.stored()
    build.tbase("import", first, second)
    assert build.stored() == before


def test_empty_shards_are_valid_and_join(project):
    project.add_remote()
    shards = [record_shard(project, f"{number}/4") for number in (1, 2, 3, 4)]

    project.tbase("import", *(file for file, _ in shards))

    assert sorted(name for _, ran in shards for name in ran) == ["test_add", "test_mul", "test_sub"]
    assert (project.delta().executed, project.status()["branches"]["main"]["tests"]) == ([], 3)


def test_a_shard_is_the_same_whatever_the_machine_knows(upstream):
    _, fresh = record_shard(upstream, "1/2")
    upstream.baseline()

    assert upstream.delta("--shard", "1/2", "--all", env={"PYTHONHASHSEED": "7"}).executed == fresh
    assert upstream.delta("--shard", "1/2").counts["total"] == len(fresh)


def test_shards_that_replay_an_earlier_baseline_join_too(upstream):
    upstream.baseline()
    earlier = export(upstream)
    upstream.edit("calc.py", "a * b", "0")
    upstream.commit({"tests/test_one.py": None})
    upstream.push()
    ran = []
    for number in (1, 2):
        build = builds.detached(upstream, "main")
        build.tbase("import", earlier)
        ran += build.baseline("--shard", f"{number}/2", "--branch", "main").executed
        export(build, f"shard-{number}")

    upstream.tbase("import", *upstream.top.glob("shard-*"))

    assert sorted(set(ran)) == ["test_four", "test_mul", "test_two"]
    assert [upstream.status()["branches"]["main"][key] for key in ("tests", "failures")] == [6, 3]


@pytest.mark.runner("tiny")
def test_importing_twice_or_an_older_baseline_moves_nothing(project):
    project.baseline()
    older = export(project, "older")
    newest = project.commit({"README.md": "news"})
    project.baseline()
    newer = export(project, "newer")
    project.add_remote()
    laptop = builds.clone(project)

    laptop.tbase("import", newer, older)
    before = laptop.stored()
    run = laptop.tbase("import", "--json", older, newer)

    assert (run.json["added"], laptop.stored()) == (0, before)
    assert laptop.status()["branches"]["main"]["commit"] == newest


@pytest.mark.runner("tiny")
def test_one_bad_file_among_several_leaves_the_store_as_it_was(project):
    project.baseline()
    good, cut = export(project), project.top / "cut"
    cut.write_bytes(good.read_bytes()[:-9])
    project.add_remote()
    laptop = builds.clone(project)
    before = laptop.stored()

    for bad in (cut, project.root / "calc.py", project.top / "absent", project.top):
        run = laptop.tbase("import", "--json", good, bad)
        assert (run.status, laptop.stored()) == (2, before)
        assert str(bad) in run.json["error"]["message"]


@pytest.mark.runner("tiny")
def test_another_repositorys_export_is_refused(project):
    project.baseline()
    other = project.at(project.top / "other")
    other.root.mkdir()
    other.init({"other.py": ""})

    run = other.tbase("import", export(project))

    assert (run.status, other.status()["branches"]) == (2, {})
    assert "another repository" in run.stderr


def test_a_fingerprint_that_differs_is_named(project):
    project.commit({".tbase.toml": "env = ['FLAVOUR']"})
    project.baseline(env={"FLAVOUR": "ci"})
    project.add_remote()
    laptop = builds.clone(project)

    imported, run = laptop.tbase("import", export(project)), laptop.delta()

    assert run.counts["ran"] == 3
    assert "FLAVOUR" in imported.stderr and "FLAVOUR" in run.stderr


@pytest.mark.runner("tiny")
def test_a_branch_without_records_exports_the_default_branchs(project):
    assert project.tbase("export", project.top / "baseline").status == 2
    project.baseline()
    project.switch("feature", new=True)
    project.commit({"new.py": ""})

    run = project.tbase("export", "--json", "in-the-worktree")

    assert [record["branches"] for record in run.json["records"]] == [["main"]]
    assert "outside the working tree" in run.stderr
