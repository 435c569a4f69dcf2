"""Every kind of clone gives the same verdicts, and is left byte for byte as it was."""

import os

import pytest

from support import tools
from support.contexts import checked_out, open_context, shell
from support.project import SAMPLE

pytestmark = pytest.mark.runner("tiny")

OLD_FAILURE = {"tests/test_old.py": "def test_old():\n    assert False"}
READS = "import calc\n\ndef test_data():\n    assert calc.add(1, int(open({!r}).read())) == 2"


def assert_judged(project, *new):
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit()
    before = project.bytes_on_disk()

    run = project.delta()

    assert run.verdicts == {"new": ["test_add", *new], "unchanged": ["test_old"]}, run.output
    assert project.bytes_on_disk() == before


def clone(project, *options):
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", *options, project.root.as_uri(), project.top / "clone")
    return project.at(project.top / "clone")


def with_submodule(empty):
    inner = empty.at(empty.top / "inner")
    inner.root.mkdir()
    inner.init({"data.txt": "1", ".gitignore": ".env"})
    project = empty.init(SAMPLE | OLD_FAILURE | {"tests/test_data.py": READS.format("lib/inner/data.txt")})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.root, "lib/inner")
    project.commit()
    return project


@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
def test_newer_formats(empty, option):
    empty.env["PATH"] += os.pathsep + os.path.dirname(tools.tool("git", "git"))
    (empty.top / "bin/git").symlink_to(tools.tool("git", "git"))

    assert_judged(empty.init(SAMPLE | OLD_FAILURE, options=[option]))


def test_shallow_clone(project):
    project.commit(OLD_FAILURE)
    shallow = clone(project, "--depth=1")

    assert_judged(shallow)
    with open_context(shallow) as context:
        assert shell(context, "git rev-list --count HEAD") == "2"


def test_clone_of_one_branch_has_no_base_until_the_printed_command_is_run(project):
    project.commit(OLD_FAILURE)
    project.switch("feature", new=True)
    project.commit({"new.py": ""})
    project.switch("main")
    single = clone(project, "--depth=1", "-b", "feature")

    run = single.delta()

    assert (run.status, run.verdicts) == (1, {"new": ["test_old"]})
    single.run("sh", "-c", run.stderr.partition("get it with: ")[2].partition("\n")[0])
    assert single.delta().verdicts == {"unchanged": ["test_old"]}


@pytest.mark.parametrize("missing", ["blob:none", "tree:0"])
def test_partial_clone_gets_the_files_of_the_base_without_keeping_them(project, missing):
    project.commit(OLD_FAILURE)
    project.edit("calc.py", "a + b", "a + b + 1")
    project.commit()
    partial = clone(project, f"--filter={missing}")
    before = partial.bytes_on_disk()

    run = partial.delta("--base", "HEAD~1")

    assert run.verdicts == {"new": ["test_add"], "unchanged": ["test_old"]}
    assert partial.bytes_on_disk() == before


def test_partial_clone_whose_remote_is_gone_cannot_measure(project):
    project.commit({"calc.py": "", "README": "kept"})
    partial = clone(project, "--filter=blob:none")
    partial.git("remote", "set-url", "origin", project.top / "gone")

    run = partial.tbase("baseline", "HEAD~1")

    assert run.status == 3 and "git fetch" in run.stderr


def test_sparse_partial_clone(project):
    project.commit(OLD_FAILURE | {"data/one.txt": "1", "tests/test_data.py": READS.format("data/one.txt")})
    sparse = clone(project, "--sparse", "--filter=blob:none")
    sparse.git("sparse-checkout", "set", "--sparse-index", "tests")

    assert_judged(sparse, "test_data")


def test_submodule(empty):
    assert_judged(with_submodule(empty), "test_data")


def test_a_submodule_is_at_the_commits_revision_with_its_own_repository_and_ignored_files(empty):
    project = with_submodule(empty)
    project.at(project.root / "lib/inner").commit({"data.txt": "2", ".env": "A=1"})
    project.commit()

    assert checked_out(project)["lib/inner/data.txt"] == "2"
    with open_context(project, "HEAD~1") as context:
        assert shell(context, "cat lib/inner/data.txt lib/inner/.env; git status --porcelain") == "1A=1"
        assert shell(context, "git -C lib/inner rev-list --count HEAD") == "1"


def test_a_submodule_that_is_not_checked_out_is_an_empty_folder(empty):
    with open_context(clone(with_submodule(empty))) as context:
        assert shell(context, "ls -A lib/inner; git status --porcelain") == ""


@pytest.fixture
def lfs(empty):
    tools.need("git-lfs")
    empty.git("lfs", "install", "--skip-repo")
    attributes = {".gitattributes": "*.bin filter=lfs -text", "one.bin": "1"}
    return empty.init(SAMPLE | OLD_FAILURE | attributes | {"tests/test_data.py": READS.format("one.bin")})


def test_lfs(lfs):
    assert_judged(lfs, "test_data")


def test_lfs_files_that_the_clone_lacks_are_fetched_without_keeping_them(lfs):
    lfs.commit({"one.bin": "2"})
    copy = clone(lfs)
    before = copy.bytes_on_disk()

    assert checked_out(copy, "HEAD~1")["one.bin"] == "1"
    assert copy.bytes_on_disk() == before


def test_new_attributes_that_change_what_a_test_reads_block(project):
    test = "def test_note(): assert open('note.txt', 'rb').read() == b'a\\n'"
    project.start_feature({"note.txt": "a\n", "tests/test_note.py": test})
    project.commit({".gitattributes": "*.txt eol=crlf"})

    assert project.delta("--staged").verdicts == {"new": ["test_note"]}
