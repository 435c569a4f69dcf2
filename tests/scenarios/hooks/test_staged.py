"""Judging the index: `delta --staged`, and the hook before a commit."""

import pytest

from support.hooks import WAYS, break_add, configure, install, script


def test_only_what_is_staged_counts_with_its_settings_and_nothing_is_written(project):
    project.start_feature({".gitattributes": "*.txt eol=crlf", "note.txt": "a\n"})
    lines = "def test_lines(): assert open('note.txt', 'rb').read() == b'b\\r\\n'"
    break_add(project)
    project.write({"note.txt": "b\n", "tests/test_lines.py": lines})
    project.git("add", "-A")
    project.edit("calc.py", "a + b + 1", "a + b")
    project.edit("calc.py", "a - b", "b - a")
    project.write({"note.txt": "c\n", ".tbase.toml": "nonsense = 1", "tests/test_later.py": "1 / 0"})
    project.git("add", "--intent-to-add", "tests/test_later.py")
    before = project.bytes_on_disk()

    run = project.delta("--staged")

    assert (run.status, run.verdicts) == (1, {"new": ["test_add"]})
    assert set(run.executed) == {"test_add", "test_lines"}
    assert project.bytes_on_disk() == before


@pytest.mark.parametrize("way", WAYS)
def test_the_hook_judges_what_each_kind_of_commit_takes(project, way):
    if way == "native":
        script(project.root / ".git/hooks/pre-commit", "git tbase hook pre-commit")
    else:
        configure(project, way)
        install(project, way, ["pre-commit"])
    project.switch("feature", new=True)
    project.write({"tests/test_new.py": "def test_new(): pass"})
    project.git("add", "tests/test_new.py")
    break_add(project)

    everything, one_file, staged = (
        project.run("git", "commit", "-m", "change", *words) for words in (["-a"], ["calc.py"], [])
    )

    for refused in (everything, one_file):
        assert refused.status == 1 and "Commit blocked" in refused.output, refused.output
        assert "tests/test_calc.py::test_add" in refused.output
    assert staged.status == 0, staged.output
    assert project.git("status", "--short") == "M calc.py"
    at_the_push = project.delta("--rev", "HEAD")
    assert (at_the_push.status, at_the_push.executed, at_the_push.counts["replayed"]) == (0, [], 4)


def test_a_merge_is_refused_with_a_conflict_and_not_blamed_for_what_it_brings(project):
    project.switch("feature", new=True)
    project.commit({"note": "mine"})
    project.switch("main")
    break_add(project)
    project.commit({"note": "theirs"})
    project.switch("feature")
    project.run("git", "merge", "main")
    in_conflict = project.delta("--staged")
    project.git("add", "note")

    run = project.delta("--staged")

    assert (in_conflict.status, in_conflict.json["error"]["message"]) == (2, "note has a conflict")
    assert (run.status, run.verdicts) == (0, {"unchanged": ["test_add"]})


def test_the_hook_lets_a_first_commit_through(empty):
    empty.git("init", "-q")

    assert empty.tbase("hook", "pre-commit").status == 0
