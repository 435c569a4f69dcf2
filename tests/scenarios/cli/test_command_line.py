import os
import pty
import subprocess

import pytest


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["delta", "--bsae", "main"], "--bsae"),
        (["delta", "--base", "nowhere"], "nowhere"),
        (["delta", "--rev=--all"], "--all"),
        (["delta", "--against", "never"], "never"),
        (["delta", "--suite", "web"], "web"),
        (["delta", "--jobs", "0"], "--jobs"),
        (["delta", "--timeout", "1,5"], "1,5"),
        (["delta", "--shard", "3/2"], "3/2"),
        (["baseline", "HEAD:calc.py"], "HEAD:calc.py"),
        (["why", "test_unheard_of", "--base", "main", "--against", "x"], "--against"),
    ],
)
def test_wrong_flag_or_revision_is_named(project, args, named):
    run = project.tbase(*args, "--json")

    assert (run.status, run.json["ok"]) == (2, False)
    assert named in run.json["error"]["message"] and run.json["error"]["cure"]
    assert project.stored() == []


def test_outside_a_repository_and_before_the_first_commit(empty):
    outside = empty.tbase("delta", env={"TBASE_HOME": str(empty.top / "unused")})
    empty.git("init", "-q")
    unborn = empty.tbase("baseline", env={"TBASE_HOME": str(empty.top / "unused")})

    assert (outside.status, unborn.status) == (2, 2)
    assert "not a git repository" in outside.stderr and "no commit yet" in unborn.stderr
    assert not (empty.top / "unused").exists()


def test_json_has_the_contracts_keys_also_on_errors(project):
    keys = {
        "schema",
        "ok",
        "regressed",
        "error",
        "warnings",
        "log",
        "branch",
        "default_branch",
        "base",
        "write",
    }
    keys |= {"counts", "new_failures", "unchanged_failures", "changed_failures", "resolved_failures"}
    keys |= {"flaky", "silenced", "removed", "worktree_writes", "suites"}
    keys |= {"missed", "unmeasured", "untested", "maybe_untested", "stopped_early", "coverage"}

    assert set(project.delta().json) == set(project.delta("--base", "nowhere").json) == keys
    assert set(project.baseline().json) >= {
        "log",
        "branch",
        "commit",
        "write",
        "counts",
        "failures",
        "worktree_writes",
    }


def test_verbose_shows_the_runners_output_and_the_log_always_has_it(project):
    quiet, verbose = project.delta(), project.delta("-v", "--all")

    assert "3 passed" in verbose.stderr and "3 passed" not in quiet.stderr
    with open(quiet.json["log"]) as log:
        assert "3 passed" in log.read()


def test_hostile_text_stays_text_on_the_terminal(project):
    test = 'def test_bad(): raise ValueError("\\x1b[2J\\x07 [red]x[/red] \\udcff \\u202e")'
    project.write({"tests/test_$(touch pwned) it's.py": test})

    run = project.tbase("delta")
    pasted = project.run("sh", "-c", run.stdout.partition("Reproduce: ")[2])

    assert "\\x1b[2J\\x07 [red]x[/red]" in run.stdout
    assert not set(run.output) & set("\x1b\x07\u202e\udcff")
    assert (pasted.executed, (project.root / "pwned").exists()) == (["test_bad"], False)


def on_a_terminal(project, *args, **env):
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm", "COLUMNS": "120", **env}
    with subprocess.Popen(["git", "tbase", *args], cwd=project.root, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        screen = b""
        try:
            while data := os.read(ours, 4096):
                screen += data
        except OSError:  # Linux ends a terminal so
            pass
    os.close(ours)
    return screen.decode()


def test_progress_and_colour_on_a_terminal_and_plain_elsewhere(project):
    project.write(
        {"tests/test_slow.py": "import time\ndef test_a(): assert 0\ndef test_b(): time.sleep(2.5)"}
    )

    coloured = on_a_terminal(project, "delta")
    piped = project.tbase("delta", "--all")

    assert "4 of 5 done, 1 failed" in coloured and "\x1b[1;31m" in coloured
    assert "tbase: testing main: " in piped.stderr and "\x1b" not in piped.output
    assert "\x1b" not in on_a_terminal(project, "status", NO_COLOR="1")


def test_status_reads_at_a_glance(project):
    commit = project.baseline().json["commit"][:7]

    assert project.tbase("status").stdout == (
        "On main\n"
        "Default branch: main (from the store's last recording)\n"
        "\n"
        "Branches\n"
        f"* main  {commit}      3 tests      0 failing  just now\n"
        "\n"
        f"Store: {project.status()['store']}\n"
    )
