import signal

from git_tbase.system import posix


def test_gits_echo_of_a_ctrl_c_is_dropped_and_a_later_one_is_not(monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    posix.interrupt_on_stop_signals()

    def interrupts_at(seconds):
        with monkeypatch.context() as patch:
            patch.setattr(posix.time, "monotonic", lambda: seconds)
            try:
                handlers[signal.SIGINT](signal.SIGINT, None)
            except KeyboardInterrupt:
                return True
        return False

    assert list(map(interrupts_at, [10, 10.01, 11])) == [True, False, True]
