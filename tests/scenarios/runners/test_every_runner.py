"""What every runner must do alike, with the real tool."""

import pytest

from support import tools
from support.stacks import STACKS, Go, Phpunit

KILLED = "the runner was killed by SIGKILL"
# What each runner can tell about a test that exits, and about one that is killed.
MIDWAY = {
    "jest": {"exits": "exited with status 0 before it finished its report", "killed": KILLED},
    "vitest": dict.fromkeys(["exits", "killed"], "worker died before it finished test/calc.test.js"),
    "node": dict.fromkeys(["exits", "killed"], "test/calc.test.js exited before its tests had finished"),
    "go": dict.fromkeys(["exits", "killed"], "exited midway, in TestSub"),
    "phpunit": {"exits": "exited midway with status 0 (TestSub)", "killed": KILLED},
}


@pytest.fixture(params=STACKS, ids=lambda stack: stack.name)
def stack(request, empty):
    return request.param(empty)


def group(stack, name):
    """What the ids of a test file start with."""
    return name if stack.name == "go" else stack.path(name)


def assert_could_not_measure(run, cause):
    assert run.status == 3, run.output
    assert cause in run.json["error"]["message"]
    assert run.json["log"]


def test_each_verdict_is_told_apart_and_the_checkout_is_untouched(stack, empty):
    other = stack.path("other")
    empty.write({other: stack.source("other", {"TestOther": stack.checks("TestOther")})})
    empty.write({stack.path("old"): stack.unloadable})
    tests = {name: stack.checks(name) for name in ("TestSkips", "TestGoes")}
    stack.init(broken=["TestSub", "TestMul", "TestSkips", "TestGoes"], **tests)
    empty.baseline()
    stack.breaks()
    option = {"go": "-run", "phpunit": "--filter", "node": "--test-name-pattern"}.get(stack.name, "-t")
    narrowed = empty.delta("--", option, "TestAdd")
    stack.breaks("TestAdd", "TestMul", "TestAdded")
    stack.rewrite(TestSkips=stack.skips, TestAdded=stack.checks("TestAdded"))
    empty.write({other: stack.unloadable})
    before = empty.bytes_on_disk()

    run = empty.delta()

    assert (narrowed.executed, narrowed.json["write"]) == (["TestAdd"], "results-only")
    assert narrowed.verdicts == {"unchanged": [group(stack, "old")]}
    assert (run.status, run.json["error"]) == (1, None)
    assert run.verdicts == {
        "new": ["TestAdd", "TestAdded", group(stack, "other")],
        "resolved": ["TestSub"],
        "unchanged": ["TestMul", group(stack, "old")],
        "silenced": ["TestSkips"],
        "removed": ["TestGoes"],
    }
    files = {failure["id"]: failure["file"] for failure in run.json["new_failures"]}
    assert files[f"{group(stack, 'calc')}::TestAdd"] == stack.path("calc")
    assert empty.bytes_on_disk() == before


def test_without_a_baseline_only_the_failures_run_again_whatever_their_names(stack, empty):
    """At the base they run alone, and an old one with its file too."""
    awkward = "a.b (c+) [d] ^e|f* {2} it's/x"
    empty.write({stack.path("sound"): stack.source("sound", {"TestSound": stack.checks("TestSound")})})
    stack.init(broken=["TestMul"])
    empty.write(stack.table("axb cc d e", awkward, f"{awkward}y", "f"))
    stack.breaks("TestAdd", "TestMul", awkward)

    run = empty.delta()

    assert run.verdicts == {
        "new": sorted(["TestAdd", stack.case(awkward)]),
        "unchanged": ["TestMul"],
    }
    assert [run.executed.count(name) for name in (awkward, f"{awkward}y", "axb cc d e", "f")] == [2, 1, 1, 1]
    alone, with_file = run.executed_in_scratch[:2], run.executed_in_scratch[2:]
    assert (sorted(alone), sorted(with_file)) == (["TestAdd", "TestMul"], ["TestAdd", "TestMul", "TestSub"])
    (case,) = (failure for failure in run.json["new_failures"] if failure["id"].endswith(stack.case(awkward)))
    again = empty.run("sh", "-c", case["reproduce"])
    assert (again.status, again.executed) == (1, [awkward])


@pytest.mark.parametrize("ending", ["exits", "killed"])
def test_run_that_ends_midway_is_not_green(stack, empty, ending):
    stack.init()
    stack.rewrite(TestSub=getattr(stack, ending))

    run = empty.delta()

    assert_could_not_measure(run, MIDWAY[stack.name][ending])
    assert (run.json["error"]["code"], run.json["write"], run.verdicts) == ("fault", "results-only", {})


def test_run_that_hangs_times_out_and_leaves_no_child(stack, empty):
    stack.init()
    stack.rewrite(TestSub=stack.hangs)

    assert_could_not_measure(empty.delta("--timeout", "3"), "timed out")
    assert f"tail -f {empty.journal}" not in empty.run(tools.need("ps"), "-A", "-ww", "-o", "args").stdout


def test_suite_without_tests_is_not_green(stack, empty):
    stack.settings += f'runner = "{stack.name}"\n'
    stack.init()
    empty.write({stack.path("calc"): None})

    assert_could_not_measure(empty.delta(), "no tests")


def test_error_status_without_a_failure_is_not_green(stack, empty):
    stack.init()
    empty.write(stack.fails_silently())

    assert_could_not_measure(empty.delta(), "reported no failure")


def test_one_that_passes_on_retry_is_flaky(empty):
    """Go keeps results of its own, and a retry must get past them."""
    stack = Go(empty).init()
    stack.rewrite(TestSub=stack.flakes)

    run = empty.delta()

    assert (run.verdicts, run.json["error"]) == ({"flaky": ["TestSub"]}, None)


def test_push_is_judged_by_its_commit_and_old_failures_pass(empty):
    """test_suites.py and test_workspaces.py push with Go's and Node's runners."""
    stack = Phpunit(empty).init(broken=["TestMul"])
    empty.switch("main")
    empty.add_remote()
    empty.switch("feature")
    empty.tbase("install")
    empty.commit(stack.library(["TestMul", "TestAdd"]))
    stack.breaks("TestMul")
    refused = empty.push()
    empty.commit(stack.library(["TestMul", "nothing"]))
    stack.breaks("TestMul", "TestAdd")

    accepted = empty.push()

    assert refused.status != 0
    assert "TestAdd" in refused.output
    assert accepted.status == 0, accepted.output


def test_shards_hold_each_test_once(stack, empty):
    empty.write(stack.table("one", "two"))
    stack.init()

    first, second = (empty.baseline("--shard", shard, "--jobs", "2") for shard in ("1/2", "2/2"))

    assert sorted(first.executed + second.executed) == ["TestAdd", "TestMul", "TestSub", "one", "two"]
