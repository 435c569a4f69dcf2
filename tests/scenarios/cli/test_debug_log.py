"""The debug log, and what a fault in tbase or its tracer leaves behind."""

import os
import re
import stat
from pathlib import Path

import pytest

from support.project import wait_until

# Python runs this as it starts, so the fault also reaches the background worker.
FAULT = """
import sys

if {condition}:
    import {module} as target

    def broken(*args, **named):
        raise ZeroDivisionError("planted")

    target.{name} = broken
"""
DISCOVER = "git_tbase.git.repository", "discover"


def plant(project, module, name, condition="True"):
    (project.top / "witness/sitecustomize.py").write_text(
        FAULT.format(module=module, name=name, condition=condition)
    )


def named_log(text):
    return Path(re.search(r"/\S+\.debug\.log", text)[0])


def assert_tells_of_the_fault(text):
    assert re.search(r"^git-tbase \d\S*, pygit2 \d\S*, git version \d.*\nPython 3\.", text, re.MULTILINE)
    assert 'in broken\n    raise ZeroDivisionError("planted")' in text


def test_debug_log_has_each_process_but_no_secret(project):
    project.commit({".tbase.toml": 'runner = "pytest"\ncommand = "TOKEN=\'hunter two\' python -m pytest"'})

    run = project.delta(env={"TBASE_DEBUG": "1", "API_KEY": "swordfish"})

    log = named_log(run.stderr)
    text = log.read_text()
    assert (run.status, run.counts["passed"]) == (0, 3)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (log.parent, log)] == [0o700, 0o600]
    assert "arguments: ['delta', '--json']" in text
    assert re.search(r"git \['rev-parse', .*: status 0, \d+\.\d+s", text)
    assert "TOKEN=*** python -m pytest" in text
    assert re.search(r"/bin/sh ended: status 0, \d+\.\d+s", text)
    assert not re.search("hunter|swordfish", text)


def test_debug_log_hides_a_remotes_password_and_goes_when_old(project):
    url = "https://me:hunter2@example.invalid/shop.git"
    log = named_log(project.tbase("hook", "pre-push", "origin", url, env={"TBASE_DEBUG": "1"}).stderr)
    assert "'https://***@example.invalid/shop.git'" in log.read_text()

    os.utime(log, (0, 0))
    project.tbase("gc")

    assert list(log.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("args", "status"), [(["status"], 3), (["hook", "pre-push"], 3), (["hook", "post-merge", "0"], 0)]
)
def test_a_fault_names_a_log_with_its_traceback(project, args, status):
    pushed = f"HEAD {project.git('rev-parse', 'HEAD')} refs/heads/main {'0' * 40}\n"
    plant(project, *DISCOVER)

    run = project.run("git", "tbase", *args, stdin=pushed, may_crash=True)

    assert run.status == status
    assert "a fault in tbase: ZeroDivisionError('planted')" in run.stderr
    assert "Traceback" not in run.stderr
    assert_tells_of_the_fault(named_log(run.stderr).read_text())


def test_a_fault_goes_to_stderr_if_no_log_can_be_written(project):
    plant(project, *DISCOVER)
    (project.home / "cache/logs").touch()

    run = project.run("git", "tbase", "status", "--json", may_crash=True)

    assert (run.status, run.json["error"]["code"]) == (3, "internal")
    assert_tells_of_the_fault(run.stderr)


def test_a_fault_in_the_background_worker_shows_in_status(project):
    plant(project, "git_tbase.operations.baseline", "baseline", "'-P' in sys.orig_argv")

    def status():
        return project.run("git", "tbase", "status", "--json", may_crash=True).json

    project.tbase("hook", "post-merge", "0")
    wait_until(lambda: not status()["recording"])

    (warning,) = status()["warnings"]
    assert_tells_of_the_fault(named_log(warning).read_text())


def test_faults_in_the_tracer_reach_the_runs_log(project):
    test = """
        import os, subprocess, sys
        from tbase_probe.tracing.tracer import tracer

        def broken(*args):
            raise ZeroDivisionError("planted")

        def test_audit_hook():
            sys.audit("os.listdir")

        def test_cache_watcher():
            tracer().recorder.guard(broken)

        def test_child():
            settings = os.environ["TBASE_TRACE"].replace('"root"', '"toor"')
            env = {**os.environ, "TBASE_TRACE": settings}
            child = subprocess.run([sys.executable, "-c", ""], env=env, capture_output=True)
            assert (child.returncode, child.stderr) == (0, b"")
    """
    project.commit({"tests/test_faults.py": test})

    run = project.run("git", "tbase", "baseline", "--json")

    text = Path(run.json["log"]).read_text()
    assert (run.counts["passed"], run.counts["failed"]) == (6, 0)
    assert "on_list() missing 1 required positional argument" in text
    assert "in broken\nZeroDivisionError: planted" in text
    assert "unexpected keyword argument 'toor'" in text

    project.write({"unused.py": "N = 1"})
    warnings = project.run("git", "tbase", "why", "--json").output
    assert "the tests in which tbase's tracer failed run after every change" in warnings
