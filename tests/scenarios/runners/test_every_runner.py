"""What every runner must do alike, with the real tool."""

import pytest

from support import tools
from support.stacks import STACKS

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


def assert_could_not_measure(run, cause):
    assert run.status == 3, run.output
    assert cause in run.json["error"]["message"]
    assert run.json["log"]


def test_new_resolved_and_old_failures_are_told_apart_and_the_checkout_is_untouched(stack, empty):
    stack.init(broken=["TestSub", "TestMul"])
    stack.breaks("TestAdd", "TestMul")
    before = empty.bytes_on_disk()
    empty.baseline()

    run = empty.delta()

    assert run.status == 1
    assert run.verdicts == {"new": ["TestAdd"], "resolved": ["TestSub"], "unchanged": ["TestMul"]}
    assert run.json["new_failures"][0]["file"] == stack.path("calc")
    assert empty.bytes_on_disk() == before


def test_without_a_baseline_the_failing_tests_run_at_the_base_and_an_old_one_with_its_file(stack, empty):
    empty.write({stack.path("other"): stack.source("other", {"TestOther": stack.checks("TestOther")})})
    stack.init(broken=["TestMul"])
    stack.breaks("TestAdd", "TestMul")

    run = empty.delta()

    assert run.verdicts == {"new": ["TestAdd"], "unchanged": ["TestMul"]}
    alone, with_file = run.executed_in_scratch[:2], run.executed_in_scratch[2:]
    assert (sorted(alone), sorted(with_file)) == (["TestAdd", "TestMul"], ["TestAdd", "TestMul", "TestSub"])


def test_one_case_of_a_new_table_is_new_and_reruns_alone_whatever_its_name(stack, empty):
    awkward = "a.b (c+) [d] ^e|f* {2} it's/x"
    stack.init()
    empty.write(stack.table("axb cc d e", awkward, f"{awkward}y", "f"))
    stack.breaks(awkward)

    run = empty.delta()

    assert run.verdicts == {"new": [stack.case(awkward)]}
    assert run.executed.count(awkward) == 2
    assert len(run.executed) == 3 + 4 + 1
    again = empty.run("sh", "-c", run.json["new_failures"][0]["reproduce"])
    assert (again.status, again.executed) == (1, [awkward])


def test_failure_that_is_skipped_deleted_or_filtered_out_is_never_resolved(stack, empty):
    stack.init(broken=["TestSub", "TestMul"])
    empty.baseline()
    option = {"go": "-run", "phpunit": "--filter", "node": "--test-name-pattern"}.get(stack.name, "-t")
    stack.breaks()
    narrowed = empty.delta("--", option, "TestAdd")
    stack.rewrite(TestSub=stack.skips, TestMul=None)

    run = empty.delta()

    assert (narrowed.verdicts, narrowed.executed, narrowed.json["write"]) == ({}, ["TestAdd"], "results-only")
    assert (run.status, run.verdicts) == (0, {"silenced": ["TestSub"], "removed": ["TestMul"]})


def test_file_that_does_not_load_is_a_failure_of_its_own(stack, empty):
    other = stack.path("other")
    empty.write({other: stack.source("other", {"TestOther": stack.checks("TestOther")})})
    stack.init()
    empty.baseline()
    empty.write({other: stack.unloadable})

    run = empty.delta()

    assert run.verdicts == {"new": ["other" if stack.name == "go" else other]}
    assert run.counts["passed"] == 3


def test_file_that_did_not_load_at_the_base_either_does_not_block(stack, empty):
    empty.write({stack.path("other"): stack.unloadable})
    stack.init()
    stack.breaks("nothing")

    run = empty.delta()

    assert (run.status, list(run.verdicts), run.counts["passed"]) == (0, ["unchanged"], 3)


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


def test_added_test_that_fails_is_new_and_one_that_passes_on_retry_is_flaky(stack, empty):
    stack.init(broken=["TestDiv"])
    stack.rewrite(TestSub=stack.flakes, TestDiv=stack.checks("TestDiv"))

    run = empty.delta()

    assert (run.verdicts, run.json["error"]) == ({"new": ["TestDiv"], "flaky": ["TestSub"]}, None)


def test_push_is_judged_by_its_commit_and_old_failures_pass(stack, empty):
    stack.init(broken=["TestMul"])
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
