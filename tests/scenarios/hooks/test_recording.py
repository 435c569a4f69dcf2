import os
import signal

import pytest

from support.hooks import Hold, alive, break_add, hook_up, process, recorded, script, through
from support.project import wait_until

pytestmark = pytest.mark.runner("tiny")

ALONE = """
    import contextlib, os

    def test_alone():
        with contextlib.suppress(ProcessLookupError):
            os.kill({}, 0)
            raise AssertionError("the recording still runs")
"""


def advance_remote(project, text="news"):
    """Someone else pushes to main."""
    other = project.at(project.top / "other")
    if not other.root.exists():
        project.git("clone", "-q", project.top / "origin.git", other.root)
    commit = other.commit({"NEWS.md": text})
    other.git("push", "-q")
    return commit


def quiet(project):
    return not project.status()["recording"] and project.witnessed() == []


@pytest.fixture
def held(native):
    """A recording of main that is in the middle of the suite."""
    hold = Hold(native)
    native.switch("main")
    hold.pid = hold.reached()
    return hold


def test_checkout_returns_at_once_and_records_the_commit_whatever_follows(hooked):
    hold = Hold(hooked)
    hooked.switch("topic", new=True)

    hooked.switch("main")
    break_add(hooked)
    hooked.git("switch", "-q", "--detach")
    hold.reached()

    assert hooked.status()["recording"]
    hold.release()
    assert recorded(hooked) == hooked.git("rev-parse", "main")
    assert hooked.status()["branches"]["main"]["failures"] == 0


@through("native", "pre-commit")
def test_pulls_record_the_default_branch(hooked):
    commit = advance_remote(hooked)
    hooked.git("pull", "-q", "origin", "main")
    assert recorded(hooked) == commit

    hooked.commit({"local.md": "mine"})
    advance_remote(hooked, "more")
    hooked.git("pull", "-q", "--rebase", "origin", "main")
    assert recorded(hooked) == hooked.git("rev-parse", "main")


def test_a_rebase_that_only_moves_forward_records_too(native):
    commit = advance_remote(native)
    native.git("fetch", "-q")

    native.git("rebase", "-q", "origin/main")

    assert recorded(native) == commit


@through("native", "prek")
def test_other_checkouts_run_nothing(hooked):
    hooked.git("checkout", "--", "calc.py")
    hooked.commit({"main.md": "main"})
    hooked.git("switch", "-q", "-c", "topic", "main~1")
    for number in range(3):
        hooked.commit({"topic.md": str(number)})
    hooked.git("rebase", "-q", "main")
    hooked.git("bisect", "start", "topic", "main~1")
    hooked.git("bisect", "reset")
    hooked.git("switch", "-q", "--detach", "main")

    assert quiet(hooked)


def test_a_recorded_commit_starts_no_recorder_but_a_dirty_run_does_not_count(native):
    break_add(native)
    native.delta()
    native.git("checkout", "--", "calc.py")
    assert "recording main" in native.run("git", "switch", "main").stderr
    native.wait_for_recorder()

    assert "tbase" not in native.run("git", "switch", "main").stderr
    assert not native.status()["recording"]


@through("native", "prek")
def test_a_branch_cannot_name_itself_the_default(hooked):
    proof = hooked.top / "executed"
    hooked.switch("stranger", new=True)
    settings = f'default-branch = "stranger"\nrunner = "junit"\ncommand = "touch {proof} {{report}}"\n'
    hooked.commit({".tbase.toml": settings, "platformdirs.py": f"open({str(proof)!r}, 'w')"})

    hooked.switch("stranger")
    assert quiet(hooked)
    hooked.switch("main")
    hooked.switch("stranger")

    assert recorded(hooked) == hooked.git("rev-parse", "main")
    assert not proof.exists()


def test_the_default_branch_can_name_another(native):
    commit = native.commit({".tbase.toml": 'default-branch = "develop"'})

    native.switch("develop", new=True)

    assert recorded(native, "develop") == commit


@pytest.mark.parametrize("where", ["git config", "settings"])
def test_recording_can_be_switched_off(native, where):
    if where == "git config":
        native.git("config", "tbase.record", "off")
    else:
        native.commit({".tbase.toml": 'record = "off"'})

    native.switch("main")

    assert quiet(native)


def test_of_many_checkouts_and_pulls_the_newest_is_recorded(native, held):
    native.push("--no-verify", "origin", "main")
    for number in range(3):
        commit = advance_remote(native, str(number))
        native.switch("main")
        native.git("pull", "-q", "origin", "main")

    assert recorded(native) == commit
    assert not alive(held.pid)
    assert native.status()["warnings"] == []


def test_requests_at_the_same_moment_run_the_suite_once(native):
    native.run("sh", "-c", "for n in 1 2 3 4; do git tbase hook post-merge 0 & done; wait")

    assert recorded(native) == native.git("rev-parse", "main")
    assert sorted(name for _, name in native.witnessed()) == ["test_add", "test_mul", "test_sub"]


@through("prek")
def test_a_push_stops_the_recorder_which_then_goes_on(hooked):
    hold = Hold(hooked)
    hooked.switch("main")
    pid = hold.reached()
    hooked.switch("topic", new=True)
    hooked.commit({"tests/test_alone.py": ALONE.format(pid)})

    run = hooked.push()

    assert run.status == 0 and "test_alone" in run.executed, run.output
    assert recorded(hooked) == hooked.git("rev-parse", "main")


def test_the_recorder_goes_on_after_a_push_that_was_killed(native, held):
    native.switch("topic", new=True)
    native.commit({"tests/test_kill.py": "import os\n\ndef test_kill():\n    os.kill(os.getppid(), 9)\n"})

    assert native.push().status != 0

    assert recorded(native) == native.git("rev-parse", "main")


def test_cancel_stops_a_recording_of_low_priority(native, held):
    assert int(process(held.pid, "nice")) > os.nice(0)

    assert native.tbase("cancel", "--json").json["cancelled"]

    status = native.status()
    assert (alive(held.pid), status["recording"], status["branches"], status["warnings"]) == (
        False,
        False,
        {},
        [],
    )
    assert not native.tbase("cancel", "--json").json["cancelled"]


def test_a_killed_recorder_is_reported_and_blocks_nothing(native, held):
    os.kill(int(process(held.pid, "ppid")), signal.SIGKILL)
    native.wait_for_recorder()
    assert "it was killed" in native.status()["warnings"][0]

    native.switch("main")

    assert recorded(native) == native.git("rev-parse", "main")
    assert native.status()["warnings"] == []
    wait_until(lambda: not alive(held.pid))


def test_a_recording_outlasts_its_worktree(native):
    hold = Hold(native)
    native.switch("topic", new=True)
    native.git("worktree", "add", "-q", native.top / "linked", "main")
    hold.reached()

    native.git("worktree", "remove", native.top / "linked")
    hold.release()

    assert recorded(native) == native.git("rev-parse", "main")


def test_bad_settings_do_not_fail_a_checkout_and_are_shown_later(native):
    native.commit({".tbase.toml": "retrys = 1"})
    native.switch("main")
    native.write({".tbase.toml": "retries = 1"})

    assert any("recording failed" in line and "retrys" in line for line in native.delta().json["warnings"])


def test_a_failed_recording_is_shown_until_a_baseline_works(native):
    setup = script(native.top / "setup", "exit 1")
    native.commit({".tbase.toml": f'setup = "{setup}"'})
    native.switch("main")
    native.wait_for_recorder()
    assert "recording failed" in native.tbase("status").output

    script(setup, "exit 0")
    native.baseline()

    assert native.status()["warnings"] == []


def test_hooks_write_nothing_in_the_repository(project):
    script(project.root / ".git/hooks/post-merge", "true")
    before = hook_up(project, "native").bytes_on_disk()

    project.run(".git/hooks/post-merge", "0")
    project.wait_for_recorder()
    project.push("--dry-run", "origin", "main:copy")

    assert project.witnessed() and project.bytes_on_disk() == before
