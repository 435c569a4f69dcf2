import pytest

from git_tbase.core.model import Failure, Outcome, Result, Spot, Verdict
from git_tbase.core.old_failures import (
    earlier_round,
    how_worse,
    is_another_row,
    may_be_renumbered,
    renumbered,
)
from git_tbase.core.verdict import Finding, judge_failure

OTHER = "def test_other():\n    assert get('/a').status == 200\n    assert price(1) == 2\n"
# A line that ends with "!" is where the test fails.
BASE = """
def test_flow():
    assert get('/').status == 200
    log_in()
    assert get('/').status == 200 !
    assert price(3) == 4
"""


def failing(source, signature="same", **fields):
    lines = [number for number, line in enumerate(source.splitlines(), 1) if line.endswith("!")]
    spots = (Spot(tuple(("t.py", line) for line in lines)),)
    failure = Failure("", signature, **{"spots": spots} | fields)
    return Result("t.py::test_flow[1]", "t.py", Outcome.FAILED, failure=failure)


def worse(head, base, now="", before=""):
    return how_worse(
        head, base, lambda _: now.replace(" !", "").encode(), lambda _: before.replace(" !", "").encode()
    )


def failing_at(source, text):
    return source.replace(" !", "").replace(text, f"{text} !", 1)


REFORMATTED = (
    BASE.replace("'", '"').replace("assert get", "assert (\n        get").replace("200", "200\n    )")
)
HELPER = "\ndef check():\n    assert get('/').status == 200 !\n"


@pytest.mark.parametrize(
    ("head", "is_earlier"),
    [
        (BASE + OTHER, False),
        (failing_at(BASE, "200") + OTHER, True),
        (failing_at(BASE, "== 4") + OTHER, False),
        ("\n\n\n" + failing_at(BASE, "200") + OTHER, True),
        (OTHER + BASE, False),
        (OTHER + failing_at(BASE, "log_in()"), True),
        (REFORMATTED + OTHER, False),
        (failing_at(REFORMATTED, "assert (") + OTHER, True),
        (BASE.replace("get", "fetch") + OTHER, False),
        (BASE.replace("200 !", "201 !") + OTHER, False),
        (failing_at(BASE.replace("200 !", "201"), "200") + OTHER, True),
        (BASE.replace(" !", "").replace("log_in()", "log_in()\n    assert fresh() !") + OTHER, True),
        (BASE.replace("    log_in()\n", "") + OTHER, False),
        (BASE.replace("assert get('/').status == 200 !", "check() !") + HELPER + OTHER, False),
    ],
    ids=range(14),
)
def test_a_failure_is_earlier_only_if_it_comes_before_the_same_statement(head, is_earlier):
    how = worse(failing(head), failing(BASE + OTHER), head, BASE + OTHER)

    assert how == ("it now fails before the point that it reached at the base" if is_earlier else None)


def in_subtests(*names, message=None):
    return failing("", spots=tuple(Spot((("t.py", 3),), message or name, name) for name in names))


def test_more_subtests_or_other_ones_are_worse_and_fewer_or_renamed_ones_are_not():
    assert "has 3 failures, and had 2" in worse(in_subtests("a", "b", "c"), in_subtests("a", "b"))
    assert "a subtest that did not fail" in worse(in_subtests("c"), in_subtests("a", "b"))
    assert worse(in_subtests("b"), in_subtests("a", "b")) is None
    assert worse(in_subtests("c", message="a"), in_subtests("a"), now="# renamed") is None
    assert "a subtest that did not fail" in worse(in_subtests("c", message="a"), in_subtests("a"))


def test_set_up_comes_first_and_a_place_that_is_lost_counts_as_earlier():
    assert "set-up" in worse(failing(BASE, in_setup=True), failing(BASE))
    assert worse(in_subtests("a", "b"), failing(BASE, in_setup=True)) is None
    assert "before the point" in worse(failing("", "timed out"), failing(BASE))
    assert worse(failing(""), failing(BASE)) is None


def table(ends):
    """A case for each letter: "." passes, and any other is the message of a failure."""
    cases = (
        Result(
            f"t::row{number}",
            "t",
            *((Outcome.PASSED,) if end == "." else (Outcome.FAILED, 0, Failure(end, "s"))),
        )
        for number, end in enumerate(ends)
    )
    return {case.id: case for case in cases}


@pytest.mark.parametrize(
    ("before", "now", "edited", "new"),
    [
        (".a", "..a", False, []),
        ("..a", ".a", False, []),
        ("ab", "ba", True, []),
        (".a", ".aa", True, ["t::row2"]),
        (".a", ".ba", True, ["t::row1"]),
        ("a.", "b", True, ["t::row0"]),
        ("a.", ".a", False, ["t::row1"]),
        ("a.", "b.", True, []),
        (["a\nData: (1)", "."], [".", "a\nData: (2)", "."], True, []),
        (["a\nData: (1)", "."], ["a\nData: (2)"], True, ["t::row0"]),
    ],
)
def test_each_old_failure_excuses_one_case_of_a_table_that_changed(before, now, edited, new):
    base, head = table(before), table(now)
    findings = [
        Finding(judge_failure(one, base.get(id)), one, base.get(id))
        for id, one in head.items()
        if one.failure
    ]

    cases = may_be_renumbered(findings, head, list(base.values()), True, lambda file: edited)

    assert [
        one.result.id for one in renumbered(findings, cases, head, base) if one.verdict is Verdict.NEW
    ] == new


def with_message(result, message):
    return result._replace(failure=result.failure._replace(message=message))


@pytest.mark.parametrize(
    ("source", "is_steady", "is_new"),
    [
        ("test('a', () => {\n  for (const row of rows) {\n    check(row) !", True, True),
        ("test('a', () => {\n  rows.forEach((row) => {\n    check(row) !", True, True),
        ("test('a', () => {\n  for (const row of rows) {\n    check(row) !", False, False),
        ("for (const row of rows) {\n  test(row, () => {\n    check(row) !", True, False),
        ("test('a', () => {\n  for (const row of rows) {\n  }\n  check('for it') !", True, False),
    ],
)
def test_another_message_in_a_loop_may_be_an_earlier_rounds(source, is_steady, is_new):
    head, base = (with_message(failing(source), message) for message in ("1 != 2", "3 != 4"))
    reads = [lambda path: source.encode()] * 2

    assert bool(earlier_round(head, base, *reads, is_steady)) is is_new
    assert earlier_round(failing(source, "edited"), failing(source), *reads, is_steady) is None


@pytest.mark.parametrize(
    ("rows", "is_new"),
    [("(3, 4), (1, 2)", True), ("(1, 5), (3, 4)", False), ("(1, 2), (3, 4), (1, 4)", False)],
)
def test_a_case_is_another_if_the_rows_have_changed_places(rows, is_new):
    now, before = (f"ROWS = [{one}]\ncheck(row) !" for one in (rows, "(1, 2), (3, 4)"))
    head, base = with_message(failing(now), "3 != 4"), with_message(failing(before), "1 != 2")
    others = [base, base._replace(id="t.py::test_flow[2]")]

    assert (
        is_another_row(head, base, lambda: others, lambda _: now.encode(), lambda _: before.encode())
        is is_new
    )


def test_a_row_that_is_added_on_the_failing_line_only_renumbers_the_old_failure():
    def signed(ends, rows):
        failure = Failure("a", f"each({rows}, check)")
        return {id: one._replace(failure=one.failure and failure) for id, one in table(ends).items()}

    base, head = signed(".a", "[1, 0]"), signed("..a", "[2, 1, 0]")
    case = head["t::row2"]

    assert renumbered([Finding(Verdict.NEW, case)], [case], head, base)[0].verdict is Verdict.UNCHANGED
