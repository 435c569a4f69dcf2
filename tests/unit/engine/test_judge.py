"""Judging a push: where it runs, what is replayed, and whose flake it is."""

import itertools
import socket

import pytest

from git_tbase.core.model import WHOLE_RUN, Outcome, Result
from git_tbase.engine.needs import _unless_shared
from support.scripted import Scripted, verdicts

IGNORES = {".gitignore": "data.txt\nbuilt/\n"}


def needing(path, codes=("old", "new"), otherwise="data.txt not found"):
    """Test `a` needs `path` under these codes. With it, it fails only for the code "broken"."""

    def script(call, root):
        if call.test != "a":
            return "pass"
        if call.code in (*codes, "broken") and not (root / path).exists():
            return otherwise
        return "wrong" if call.code == "broken" else "pass"

    return script


def test_a_push_is_judged_apart_from_the_worktree_and_its_earlier_delta(empty):
    suite = Scripted(empty, needing("data.txt", codes=["new"]), files=IGNORES)
    suite.baseline()
    empty.write({"data.txt": ""})
    suite.change()
    assert suite.delta().status == 0

    answer = suite.push()

    assert verdicts(answer) == {"new": ["a"]}
    assert not any(call.in_place for call in suite.calls)


def test_a_delta_serves_the_push_where_the_worktree_has_nothing_more(empty):
    suite = Scripted(empty, lambda call, root: "pass")
    suite.change()
    suite.delta()

    assert (suite.push().status, suite.calls) == (0, [])


@pytest.mark.parametrize(("otherwise", "status"), [("data.txt not found", 3), ("skip", 1)])
def test_the_worktree_serves_where_a_scratch_checkout_cannot_run_the_base(empty, otherwise, status):
    suite = Scripted(empty, needing("data.txt", otherwise=otherwise), files=IGNORES | {"data.txt": ""})
    suite.change()
    assert suite.push().status == 0
    assert any("the tests ran in your worktree" in line for line in suite.warnings)

    suite.change("broken")

    assert suite.push().status == status
    assert suite.calls[0].in_place


def needing_by_code(needs):
    """Test `a` needs the paths that `needs` has for the code, and its failure names none."""

    def script(call, root):
        lacks = call.test == "a" and not all((root / path).exists() for path in needs[call.code])
        return "cannot open it" if lacks else "pass"

    return script


def test_the_worktree_stands_in_only_for_the_files_that_the_base_needs(empty):
    needs = dict.fromkeys(["old", "fine"], ("built/a.db",)) | {"new": ["built/a.db", "built/b.db"]}
    suite = Scripted(empty, needing_by_code(needs), files=IGNORES | {"built/a.db": ""})
    suite.change("fine")
    assert suite.push().status == 0

    empty.write({"built/b.db": ""})
    suite.change()

    assert "your change needs built/b.db, which is ignored," in suite.push().error.message


def test_a_commit_gets_only_the_untracked_folders_that_the_base_needs(empty):
    needs = {"old": ["logs"], "fine": ["logs"], "new": ["logs", "uploads"]}
    suite = Scripted(empty, needing_by_code(needs))
    for name in needs["new"]:
        (empty.root / name).mkdir()
    suite.baseline()
    suite.change("fine")
    assert (verdicts(suite.push()), suite.warnings) == ({}, [])

    suite.change()

    assert suite.delta().status == 0
    assert verdicts(suite.push()) == {"new": ["a"]}
    assert "a::test needs a folder that git does not track, of uploads/;" in suite.warnings[0]


@pytest.mark.parametrize(
    ("source", "template", "status"),
    [
        ("need NEW_KEY", "", 3),
        ("need NEW_KEY", "NEW_KEY=", 0),
        ("NEW_KEY", "", 0),
        ("need OLD_KEY too", "", 0),
    ],
)
def test_a_commit_may_need_only_those_variables_of_dotenv_that_the_base_or_a_template_has(
    empty, source, template, status
):
    def script(call, root):
        needed = ["OLD_KEY", *(["NEW_KEY"] if "need NEW_KEY" in (root / "app.py").read_text() else [])]
        return (
            "pass" if call.test != "a" or all(key in (root / ".env").read_text() for key in needed) else "no"
        )

    files = {".gitignore": ".env", ".env": 'OLD_KEY=1\nexport NEW_KEY="two\nlines"\n', "app.py": ""}
    suite = Scripted(empty, script, files=files)
    suite.change(**{"app.py": source, ".env.example": template})

    assert suite.push().status == status
    assert all(call.guarded for call in suite.calls[3:])


def test_a_line_says_so_if_the_guard_ends_the_trial_without_a_variable(empty):
    suite = Scripted(empty, lambda *_: "pass", files={".gitignore": ".env.test", ".env.test": "NEW_KEY=1"})
    suite.footprints[WHOLE_RUN] = ["program:sh"]
    suite.change(**{"app.py": "NEW_KEY"})

    assert suite.push().status == 0
    said = "could not try the tests without NEW_KEY, which only your ignored .env.test sets;"
    assert any(line.startswith(said) for line in suite.warnings)


@pytest.mark.parametrize(
    ("code", "makefile", "status"), [("new", "", 3), ("new", "../two", 0), ("fine", "", 0)]
)
def test_a_commit_may_need_only_those_neighbours_that_the_base_or_a_set_up_file_has(
    empty, code, makefile, status
):
    needs = {"old": ["../one"], "fine": ["../one"], "new": ["../one", "../two"]}
    suite = Scripted(empty, needing_by_code(needs))
    for path in needs["new"]:
        (empty.root / path).mkdir()
    suite.change(code, Makefile=makefile)

    answer = suite.push()

    assert answer.status == status
    assert not status or "needs ../two, which lies outside" in answer.error.message


def test_a_trial_counts_a_test_that_is_stopped_for_no_footprint_as_failed():
    stopped = Result("a", "a", Outcome.STOPPED)

    assert _unless_shared(stopped).outcome is Outcome.FAILED
    assert _unless_shared(stopped._replace(footprint=("port:80",))).outcome is Outcome.STOPPED


def test_a_neighbour_that_the_change_names_is_tried_though_a_delta_has_passed(empty):
    suite = Scripted(empty, needing_by_code({"old": [], "new": ["../two"]}))
    (empty.root / "../two").mkdir()
    suite.change(**{"app.py": "open('../two/rates')"})

    assert (suite.delta().status, suite.push().status) == (3, 3)


def test_a_build_in_the_worktree_counts_only_if_it_is_newer_than_the_change(empty):
    suite = Scripted(empty, needing("built/a.js"), files=IGNORES | {"built/a.js": ""})
    suite.change()

    error = suite.push().error
    assert "built/, which may be built from code and is older" in error.message
    assert "setup = " in error.cure

    empty.write({"built/a.js": "again"})
    assert suite.push().status == 0


@pytest.mark.parametrize("end", ["skip", "refused"])
def test_what_a_service_may_have_caused_is_never_replayed(empty, end):
    suite = Scripted(empty, lambda call, root: "pass" if call.test == "c" else end)
    suite.footprints["a"] = ["service:db:5432"]
    suite.baseline()
    suite.change()
    suite.push()

    suite.push()

    assert [call.test for call in suite.calls] == ["a"]


def test_a_service_that_comes_back_makes_no_flake(empty):
    suite = Scripted(empty, lambda call, root: "refused" if call.test == "a" else "pass")
    suite.footprints["a"] = ["service:db:5432"]
    suite.baseline()
    suite.change()
    suite.script = lambda call, root: "wrong" if (call.test, call.code) == ("a", "new") else "pass"

    assert verdicts(suite.push()) == {"new": ["a"]}
    assert empty.tbase("flaky", "--json").json["flaky"] == []


@pytest.mark.parametrize(
    ("footprint", "can_guard", "status"), [(["port:8000"], True, 3), ([], False, 3), ([], True, 0)]
)
def test_a_pass_that_now_fails_on_both_sides_is_not_measured_if_it_may_use_a_port(
    empty, footprint, can_guard, status
):
    suite = Scripted(empty, lambda call, root: "pass", can_guard=can_guard)
    suite.footprints["a"] = footprint
    suite.baseline()
    suite.change()
    suite.script = lambda call, root: "in use" if call.test == "a" else "pass"

    assert [suite.push().status, suite.push().status] == [status, status]


def test_a_busy_port_excuses_nothing_where_the_background_left_the_test_out(empty):
    suite = Scripted(empty, lambda call, root: "wrong" if call.test == "a" else "pass")
    with socket.create_server(("127.0.0.1", 0)) as server:
        suite.footprints["a"] = [f"port:{server.getsockname()[1]}"]
        suite.baseline(slot="bg")
        suite.change()

        assert [suite.push().status, suite.push().status] == [3, 3]

    assert suite.push().status == 0


def test_a_service_that_refuses_excuses_nothing_until_a_baseline_records_that(empty):
    suite = Scripted(empty, lambda call, root: "Connection refused" if call.test == "a" else "pass")
    suite.footprints["a"] = ["service:db:5432"]
    suite.change()
    assert suite.push().error.code == "outage"

    suite.baseline()

    assert suite.push().status == 0


def test_a_skip_of_a_command_that_cannot_be_watched_is_not_replayed_over_a_change(empty, monkeypatch):
    monkeypatch.setattr("support.scripted._Runner.can_narrow", False)
    suite = Scripted(empty, lambda call, root: "skip" if call.test == "a" else "pass", can_guard=False)
    suite.baseline()
    suite.change()
    assert suite.push().status == 0

    suite.script = lambda call, root: "wrong" if (call.test, call.code) == ("a", "new") else "pass"

    assert verdicts(suite.push()) == {"new": ["a"]}


def every_other_run(codes, first="wrong"):
    ends = itertools.cycle([first, "pass" if first == "wrong" else "wrong"])
    return lambda call, root: next(ends) if call.test == "a" and call.code in codes else "pass"


def test_a_flake_that_the_change_brought_blocks_until_it_is_mended(empty):
    suite = Scripted(empty, every_other_run(["new"]))
    suite.baseline()
    suite.change()

    assert verdicts(suite.push()) == {"new": ["a"]}
    suite.script = every_other_run(["new"], first="pass")
    assert verdicts(suite.push()) == {"new": ["a"]}
    suite.change("mended")
    assert verdicts(suite.push()) == {}


def test_a_flake_that_the_base_has_too_does_not_block(empty):
    suite = Scripted(empty, lambda call, root: "pass")
    suite.baseline()
    suite.change()
    suite.script = every_other_run(["old", "new"])

    assert verdicts(suite.push()) == {"flaky": ["a"]}


def test_the_work_ahead_finds_a_new_flake_that_passes_at_first(empty):
    suite = Scripted(empty, every_other_run(["new"], first="pass"))
    suite.baseline()
    suite.change()

    assert suite.ahead()["status"] == 1
    suite.script = every_other_run(["new"], first="pass")
    assert suite.push().status == 1


def in_turn(ends):
    """Test a ends as the letters say, on the new code: p passes, and w fails. Then it passes."""
    left = iter(ends)
    return lambda call, root: (
        "wrong" if (call.test, call.code) == ("a", "new") and next(left, "p") == "w" else "pass"
    )


@pytest.mark.parametrize("ahead", ["pwww", "wpwww", "wppwwww"], ids=["late", "among-others", "sometimes"])
def test_a_new_flake_that_has_blocked_is_not_excused_by_the_next_passes(empty, ahead):
    suite = Scripted(empty, in_turn(ahead))
    suite.baseline()
    suite.change()
    assert suite.ahead()["status"] == 1

    for _ in range(2):
        suite.script = in_turn("pppw")
        assert verdicts(suite.push()) == {"new": ["a"]}


def test_a_busy_port_is_named_and_makes_no_test_flaky(empty):
    end = ["pass"]
    suite = Scripted(empty, lambda call, root: end[0], tests=["a"])
    suite.footprints["a"] = ["port:8000"]
    suite.baseline()
    suite.change()
    end[0] = "address in use"

    answer = suite.push()

    assert "8000" in answer.error.message
    assert not answer.suites[0].flakes


def test_a_blocked_push_names_what_was_not_committed(empty):
    suite = Scripted(empty, needing("helper", codes=["new"]))
    suite.change()
    empty.write({"helper": "", "code": "edited"})

    assert suite.push().uncommitted == ("helper", "code")


def test_work_ahead_finds_the_break_of_an_unrecorded_test_that_needs_another_file(empty):
    def script(call, root):
        if call == ("a", "old", False, call.guarded):
            (root / "ready").touch()
        return "not ready" if call.test == "b" and not (root / "ready").exists() else "pass"

    suite = Scripted(empty, script)
    suite.change()

    assert suite.ahead()["regressed"]
    assert verdicts(suite.push()) == {"new": ["b"]}
