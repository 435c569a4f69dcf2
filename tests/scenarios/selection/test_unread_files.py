"""A file that nothing read changes nothing, in any language."""

import pytest

from git_tbase.system import access_times
from support import tools
from support.stacks import Node


@pytest.fixture(autouse=True)
def file_system_that_notes_reads(tmp_path):
    if not access_times.are_kept(tmp_path):
        tools.missing("a file system that keeps access times")


def test_only_the_files_that_a_runner_without_traces_read_run_its_suite(empty):
    stack = Node(empty)
    stack.install(empty.root)
    reader = """
        const text = require("fs").readFileSync("docs/a.md", "utf8");
        require("node:test")("reads", () => require("assert").equal(text, "1"));
        require("fs").existsSync("CHANGES.md");
    """
    files = {"test/reads.test.js": reader, "docs/a.md": "1", "deploy/values.yaml": "a: 1"}
    empty.init(stack.files() | files | {".tbase.toml": "retries = 0\ntrace = false"})
    empty.baseline()
    empty.switch("feature", new=True)

    empty.write({"deploy/values.yaml": "a: 2", "README.md": "new"})
    unread = empty.delta()
    empty.write({"docs/b.md": "beside one that is read"})
    sibling = empty.tbase("why", "--json")
    empty.write({"docs/b.md": None, "CHANGES.md": "named by a test"})
    named = empty.tbase("why", "--json")
    empty.write({"docs/a.md": "2"})

    assert (unread.status, unread.counts["ran"]) == (0, 0)
    assert sibling.counts["replayed"] == named.counts["replayed"] == 0
    assert empty.delta().verdicts == {"new": ["reads"]}


def test_file_that_only_c_code_reads_still_runs_its_test(project):
    test = """
        import ctypes
        def test_from_c():
            libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(1)
            libc.read(libc.open(b"limit.dat", 0), text, 1)
            assert text.value == b"1"
    """
    project.commit({"tests/test_c.py": test, "limit.dat": "1"})
    project.baseline()
    project.write({"limit.dat": "2"})

    assert project.delta().verdicts == {"new": ["test_from_c"]}
