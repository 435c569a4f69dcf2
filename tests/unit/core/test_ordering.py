from git_tbase.core.model import Failure, Group, Impact, Outcome, Reason, Result
from git_tbase.core.ordering import Part, likeliest_files, likeliest_part, urgent_files
from git_tbase.core.plan import Plan, ReplaySource
from support.records import record_with

SECONDS = {"test_a.py::slow": 5, "test_a.py::quick": 1, "test_cart.py::slow": 5, "test_cart.py::quick": 1}
FAILURE = Failure("", "", fails_alone=True)


def groups(results):
    files = {result.file for result in results}
    return {file: Group(tuple(one for one in results if one.file == file)) for file in sorted(files)}


def part(changed, share=0.25, by_test=True, failing=(), tolerated=()):
    known = groups([Result(id, id.partition("::")[0], Outcome.PASSED, time) for id, time in SECONDS.items()])
    failures = groups([Result(id, id.partition("::")[0], Outcome.FAILED, failure=FAILURE) for id in failing])
    plan = Plan(
        sources=[ReplaySource(record_with(failures, {}), Impact(), identical=False)],
        known=known,
        tests=dict.fromkeys(SECONDS, Reason("cause", "")),
        files=frozenset(known),
        tolerated=frozenset(tolerated),
    )
    return likeliest_part(plan, changed, (), share, by_test)


def test_the_quick_tests_named_after_the_change_go_first():
    assert part({"cart.py"}) == Part({"test_cart.py"}, ("test_cart.py::quick",), {"test_cart.py::slow"})


def test_a_push_tries_only_the_files_that_fit_in_its_share():
    seconds = {"test_cart.py": 50, "test_a.py": 4, "test_b.py": 7, "test_c.py": 39}
    known = groups([Result(file, file, Outcome.PASSED, time) for file, time in seconds.items()])
    plan = Plan(known=known, tests=dict.fromkeys(seconds, Reason("cause", "")), files=frozenset(known))

    assert likeliest_files(plan, {"cart.py"}, 0.1).files == {"test_a.py"}
    assert likeliest_files(plan, {"b.py"}, 0.1).files == {"test_b.py"}
    assert likeliest_files(plan, {"cart.py"}, 0.01) is None


def test_an_edited_test_file_stays_whole_and_in_order():
    assert part({"test_a.py"}).first == ("test_a.py", "test_cart.py::quick")


def test_the_last_new_failure_goes_before_all():
    failing = ["test_a.py::slow", "test_cart.py::slow"]

    assert part({"cart.py"}, failing=failing, tolerated=failing[1:]).first == (
        failing[0],
        "test_cart.py::quick",
    )
    assert part({"cart.py"}, share=0, failing=failing[:1]).first == (failing[0],)


def test_a_runner_of_whole_files_gets_whole_files():
    assert part({"cart.py"}, by_test=False).files == {"test_cart.py"}


def test_there_is_no_part_if_it_would_be_none_or_all():
    assert part({"cart.py"}, share=0) is None
    assert part({"test_a.py", "test_cart.py"}) is None
    assert part({"other.py"}, by_test=False) is None


def test_the_urgent_files_are_those_that_have_most_in_common_with_the_edit():
    causes = {f"test_{name}.py::test_page": "notes.py:render_markdown" for name in "abcdefghijklmnopqrst"}
    causes |= {
        "test_x.py::testMarkdownLinks": "notes.py:render_markdown",
        "test_y.py::test_page": "notes.py:rare",
    }
    causes |= {"test_z.py::test_page": "what tests leave behind"}
    known = groups([Result(id, id.partition("::")[0], Outcome.PASSED, 1) for id in causes])
    plan = Plan(known=known, tests={id: Reason(cause, "") for id, cause in causes.items()})

    assert urgent_files(plan, {"notes.py"}) == ["test_x.py", "test_y.py", "test_a.py"]
