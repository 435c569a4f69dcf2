"""Flags and settings that must leave selection on, and the audit that checks it."""

import pytest


@pytest.mark.parametrize("flags", [["-xv"], ["--lf", "--ff", "--maxfail", "2"]])
def test_everyday_flags_keep_selection_on(project, flags):
    project.baseline()
    project.edit("calc.py", "a * b", "b * a")

    run = project.delta("--", *flags)

    assert (run.status, run.executed, run.counts["replayed"]) == (0, ["test_mul"], 2)


def test_ignoring_more_keeps_the_record_and_ignoring_less_does_not(project):
    project.commit({".tbase.toml": 'ignore = ["a/**", "d/**"]'})
    project.baseline()

    def replayed(patterns):
        project.write({".tbase.toml": f"ignore = {patterns}"})
        return project.tbase("why", "--json").counts["replayed"]

    assert replayed(["a/**", "b/**", "c/**", "d/**"]) == 3
    assert replayed(["a/**"]) == replayed(["a/**", "d/**", "!d/kept"]) == 0


def test_audit_runs_everything_and_blocks_on_what_selection_would_have_missed(project):
    outside = project.top / "outside"
    # The first test leaves a mess where no trace looks, and the second trips over it.
    tests = f"""
        import os, calc
        def test_first():
            if calc.sub(1, 1): open({str(outside)!r} + str(os.getpid()), "w").close()
        def test_second():
            assert not os.path.exists({str(outside)!r} + str(os.getpid()))
    """
    project.commit({"tests/test_pair.py": tests})
    project.baseline()
    project.git("config", "tbase.fail-on", "removed")
    project.edit("calc.py", "a - b", "a - b + (a == b)")
    project.edit("calc.py", "a * b", "a * b + 1")

    run = project.delta("--audit")

    assert (run.status, run.counts["replayed"]) == (1, 0)
    assert (run.names("new_failures"), run.names("missed")) == (["test_mul", "test_second"], ["test_second"])
