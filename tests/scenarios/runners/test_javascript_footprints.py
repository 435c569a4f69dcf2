"""What the JavaScript runners see a test share, and how their guard stops it."""

import json
import socket

import pytest

from git_tbase.core.abort import AbortReason
from support.one_run import run_once
from support.stacks import Jest, Mocha, NewestNode, Node, Vitest, link_package

LISTENS_ANYWHERE = """const server = require("node:http").createServer((_, answer) => answer.end()).listen(0);
    await fetch(`http://127.0.0.1:${server.address().port}`); server.close(); server.closeAllConnections();"""


@pytest.fixture
def outside(tmp_path_factory):
    return tmp_path_factory.mktemp("outside").resolve()


@pytest.fixture
def service():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def start(stack, script=None, files=None, **bodies):
    """Make a project with a file of one test for each of `bodies`."""
    stack.install(stack.project.root)
    tests = {
        stack.path(name): stack.source(name, {}, f'test("it", async () => {{ {body} }});')
        for name, body in bodies.items()
    }
    stack.script = script or stack.script
    stack.project.env |= {"TBASE_SLOT": "slot", "TMPDIR": str(stack.project.top)}
    stack.project.init(stack.manifest | stack.library([]) | tests | (files or {}))
    return stack


def seen(run):
    """Each file's name -> its outcome and its footprint."""
    return {one.file[5:-8]: (one.outcome.value, *one.footprint) for one in run.results}


@pytest.mark.parametrize(
    ("kind", "script"),
    [(Jest, "jest"), (Vitest, "vitest"), (Vitest, "vitest --pool=threads"), (Node, None), (Mocha, None)],
)
def test_guard_stops_a_file_whatever_it_does_and_runs_the_others(empty, outside, service, kind, script):
    port = service.getsockname()[1]
    child = f"require('net').connect({port}, '127.0.0.1')"
    stack = start(
        kind(empty),
        script,
        insists=f'for (;;) try {{ fs.writeFileSync("{outside}/data", ""); break; }} catch {{}}',
        own=LISTENS_ANYWHERE + "assert({ ...process.env }.TBASE_SLOT);",
        waits=f"""require("node:child_process").spawn("node", ["-e", "{child}"]);
            await new Promise(() => setInterval(() => {{}}, 1000));""",
    )

    assert seen(run_once(stack, guarded=True)) == {
        "insists": ("stopped", f"file:{outside}/data"),
        "own": ("passed",),
        "waits": ("stopped", f"service:127.0.0.1:{port}"),
    }
    assert list(outside.iterdir()) == []
    with pytest.raises(BlockingIOError):
        service.accept()


def test_footprint_has_each_kind_of_use_by_its_real_name(empty, outside):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (empty.root / "link").symlink_to(outside)
    (empty.root / "dangling").symlink_to(outside / "target")
    imports = """import { mkdir, rename } from "node:fs/promises"; import { DatabaseSync } from "node:sqlite";
        await mkdir("link/folder"); await rename("link/folder", "link/renamed");
        new DatabaseSync(":memory:"); new DatabaseSync("own.db"); new DatabaseSync("link/shared.db");"""
    stack = start(
        NewestNode(empty),
        files={"uses.mjs": imports},
        files_="""await import("../uses.mjs"); fs.createWriteStream("dangling").end();
            fs.writeFileSync("/dev/null", ""); fs.mkdirSync("link", { recursive: true });""",
        network=f"""const server = require("node:net").createServer().listen({port}, "127.0.0.1");
            await new Promise((done) => server.on("listening", () => server.close(done)));
            const udp = require("node:dgram").createSocket("udp4");
            udp.send("a", {port}, "127.0.0.1", () => udp.close());""",
        program='require("node:child_process").execSync("git --version");',
    )

    files = (f"file:{outside}/{name}" for name in ("folder", "renamed", "shared.db", "target"))
    assert seen(run_once(stack, trace=False)) == {
        "files_": ("passed", *files),
        "network": ("passed", f"port:{port}", f"service:127.0.0.1:{port}"),
        "program": ("passed", "program:git"),
    }


def test_reading_the_slot_lifts_the_guard(empty, outside):
    stack = start(Jest(empty), named=f'fs.writeFileSync(`{outside}/${{process.env.TBASE_SLOT}}`, "");')

    run = run_once(stack, guarded=True)

    assert (seen(run), run.report.reads_slot) == ({"named": ("passed", f"file:{outside}/slot")}, True)


def test_suite_whose_only_file_is_stopped_is_no_fault(empty):
    stack = start(Vitest(empty), only='require("node:child_process").execSync("git --version");')

    assert seen(run_once(stack, guarded=True, trace=False)) == {"only": ("stopped", "program:git")}


def test_vitest_3_may_count_the_cores_under_the_guard_but_a_test_may_start_no_shell(empty):
    stack = Vitest(empty)
    stack.install = lambda folder: link_package(folder, "vitest", ("vitest@3", "vite@6"))
    start(stack, plain="", shell='require("node:child_process").execSync("echo | cat");')

    assert seen(run_once(stack, guarded=True)) == {"plain": ("passed",), "shell": ("stopped", "program:sh")}


def test_failure_that_a_stop_may_have_caused_is_left_to_the_push_too(empty, outside):
    loads = f'require("fs").writeFileSync("{outside}/data", ""); globalThis.ready = true;'
    stack = start(Mocha(empty), files={"test/first.test.js": loads}, needs="assert(ready);", plain="")

    assert seen(run_once(stack, guarded=True)) == {
        "first": ("stopped", f"file:{outside}/data"),
        "needs": ("stopped",),
        "plain": ("passed",),
    }


@pytest.mark.parametrize(
    ("step", "entry", "can_guard"),
    [("node prepare.js", "file:OUT/data", True), ("git gc", "program:git", False)],
)
def test_step_before_the_runner_is_guarded(empty, outside, step, entry, can_guard):
    scripts = {"pretest": step, "test": "rm -rf dist && node --test"}
    prepare = f'require("fs").writeFileSync("{outside}/data", "");'
    files = {"package.json": json.dumps({"scripts": scripts}), "prepare.js": prepare}
    stack = start(Node(empty), files=files, plain="")

    run = run_once(stack, may_abort=True, guarded=True)

    assert (run.abort.reason, run.results, run.runner.can_guard) == (AbortReason.SHARED, [], can_guard)
    assert run.report.footprint == (entry.replace("OUT", str(outside)),)
    assert list(outside.iterdir()) == []
