import os
import stat
import sys
import time
from unittest.mock import Mock

import pytest

from git_tbase.core.abort import AbortReason
from git_tbase.core.errors import SetupError
from git_tbase.system import output, processes
from support.processes import wait_for_pids, wait_until_gone


@pytest.fixture
def events():
    return Mock()


@pytest.fixture
def run(tmp_path, events):
    def run(command, **options):
        defaults = {"cwd": tmp_path, "env": os.environ, "log": tmp_path / "logs/log", "timeout": 60}
        return processes.run(command, events=events, **defaults | options)

    return run


def test_output_goes_to_the_events_and_to_a_log_for_the_owner_alone(run, tmp_path, events):
    assert run("printf 'caf\\303\\251 \\377'; printf ' oops' >&2; exit 4") == (4, None)

    assert "".join(call.args[0] for call in events.output.call_args_list) == "café \ufffd oops"
    assert (tmp_path / "logs/log").read_bytes().endswith(b"caf\xc3\xa9 \xff oops")
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("logs", "logs/log")] == [0o700, 0o600]


def test_standard_output_can_be_kept_apart(run, tmp_path):
    run("seq 100000; echo noise >&2", stdout=tmp_path / "out")

    assert (tmp_path / "out").read_text().split() == [str(number) for number in range(1, 100001)]


def test_standard_output_that_cannot_be_kept_aborts_the_run(run, tmp_path):
    assert run("echo lost", stdout=tmp_path).abort.reason is AbortReason.FAULT


def test_a_list_is_not_read_by_a_shell_and_stdin_is_empty(run, tmp_path):
    run(["sh", "-c", 'cat; printf %s "$0"', "$(touch made); *"], stdout=tmp_path / "out")

    assert (tmp_path / "out").read_text() == "$(touch made); *"


def test_a_missing_program_is_named(run):
    with pytest.raises(SetupError, match="cannot start no-such-runner"):
        run(["no-such-runner"])


def test_a_killed_runner_is_a_fault(run):
    abort = run("kill -s KILL $$").abort

    assert (abort.reason, abort.cause) == (AbortReason.FAULT, "the runner was killed by SIGKILL")


def test_what_a_finished_runner_leaves_is_not_waited_for_and_ends(run, tmp_path):
    assert run("(trap '' INT; sleep 500) & echo $! > pids") == (0, None)

    wait_until_gone(wait_for_pids(tmp_path / "pids"))


def test_a_leftover_in_a_group_of_its_own_ends_too(run, tmp_path):
    script = "import subprocess; print(subprocess.Popen(['sleep', '500'], process_group=0).pid)"

    run([sys.executable, "-c", script], stdout=tmp_path / "pids")

    wait_until_gone(wait_for_pids(tmp_path / "pids"))


def test_an_interrupted_runner_may_clean_up(run, tmp_path):
    script = "import time\ntry:\n open('up', 'w'); time.sleep(500)\nfinally: open('cleaned', 'w')"

    def interrupt_once():
        if (tmp_path / "up").exists() and not (tmp_path / "sent").exists():
            (tmp_path / "sent").touch()
            raise KeyboardInterrupt

    assert run([sys.executable, "-c", script], tick=interrupt_once).abort.reason is AbortReason.INTERRUPT
    assert (tmp_path / "cleaned").exists()


def test_the_earlier_of_timeout_and_budget_is_named(run):
    assert (
        run(["sleep", "500"], timeout=0.1, deadline=time.monotonic() + 500).abort.reason
        is AbortReason.TIMEOUT
    )
    assert run(["sleep", "500"], deadline=time.monotonic()).abort.reason is AbortReason.BUDGET


def test_a_long_log_is_cut_and_says_so_once(run, tmp_path, events, monkeypatch):
    monkeypatch.setattr(output, "LOG_LIMIT", 2**20)

    assert run("seq 500000") == run("seq 500000") == (0, None)

    assert (tmp_path / "logs/log").stat().st_size < 2**20 + 100
    assert (tmp_path / "logs/log").read_text().endswith("the log is cut here, at 1 MB]\n")
    events.warn.assert_called_once()


def test_a_log_that_cannot_be_written_does_not_spoil_the_run(run, tmp_path, events):
    assert run("echo fine", log=tmp_path) == (0, None)

    assert "cannot write the log" in events.warn.call_args.args[0]
