"""An old failure excuses only itself: telling whether a test that fails on both sides has got worse."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from operator import ne
from typing import NamedTuple

from git_tbase.core.model import Impact, Reason, Record, Result, Spot, Verdict
from git_tbase.core.verdict import (
    OLD,
    Finding,
    failed,
    failure_of,
    same_failure,
    same_message,
    same_signature,
)

Read = Callable[[str], bytes | None]
"""Gives a file's content on one side, or None if that side lacks it."""

VALUES = "\nData: "
"""In a message, this comes before the values of a case whose id has only a number."""

_WORDS_BEFORE, _WORDS_AFTER = 2_000, 600
"""How much of the source around a failing line is compared."""
_LOOP = re.compile(rb"(?:^|[{;])\s*(?:async )?(?:for|foreach|while)\b|\.forEach\(")
_FUNCTION = re.compile(rb"\b(?:def|fn|func|function)\b|=>")
_HAS_A_WORD = re.compile(rb"\w")


def how_worse(head: Result, base: Result, read_head: Read, read_base: Read) -> str | None:
    """Say how a test's failure is worse than the one at the base, if it is."""
    now, before = failure_of(head), failure_of(base)
    if now is before or not head.is_test or before.in_setup or not before.spots:
        return None
    if now.in_setup:
        return "it now fails in its set-up, which it got past at the base"
    if len(now.spots) > len(before.spots):
        return f"it now has {len(now.spots):,} failures, and had {len(before.spots):,} at the base"

    def is_earlier(spot: Spot, others: Sequence[Spot]) -> bool:
        here = _place(spot, head, read_head)
        places = [there for other in others if (there := _place(other, base, read_base))]
        if here is None or not any(here.file == there.file or not read_base(here.file) for there in places):
            # The order cannot be told. Moving or reformatting code does not change a signature.
            return bool(places) and not same_signature(head, base)
        orders = [_order(here, there) for there in places]
        return -1 in orders and 0 not in orders

    for spot in dict.fromkeys(now.spots):
        alike = [old for old in before.spots if old.subtest == spot.subtest]
        # Only an edit renames a subtest: "False is not true" alone does not show that two are the same.
        if not alike and (not spot.subtest or read_head(head.file) != read_base(base.file)):
            alike = [old for old in before.spots if old.gist == spot.gist]
        if not alike and spot.subtest and any(old.subtest for old in before.spots):
            return "it now fails in a subtest that did not fail at the base"
        if is_earlier(spot, list({old.trail: old for old in alike or before.spots}.values())):
            return "it now fails before the point that it reached at the base"
    return None


def earlier_round(
    head: Result, base: Result, read_head: Read, read_base: Read, is_steady: bool
) -> str | None:
    """Say why a failure in a loop counts as one of an earlier round than at the base, if it does.

    `is_steady` says that the test's message is the same in each run of one content.
    """
    sides = _first_places(head, base, read_head, read_base)
    if sides is None:
        return None
    now, before = (failure_of(one).spots[0].rounds for one in (head, base))
    if now and len(now) == len(before) and min(map(min, now + before)) >= 0:
        # With as many rounds before it as at the base, or as many after it, it is the same row.
        pairs = zip(now, before, strict=True)
        moved = next(((new, old) for new, old in pairs if all(map(ne, new, old))), None)
        return "it now fails in an earlier round of its loop" if moved and moved[0] < moved[1] else None
    if is_steady and not same_message(head, base) and all(map(_is_in_a_loop, sides)):
        return "it fails in a loop with another message, so maybe in a round that it got past at the base"
    return None


def is_another_row(
    head: Result, base: Result, others: Callable[[], Iterable[Result]], read_head: Read, read_base: Read
) -> bool:
    """Return whether a numbered case fails in another way, while words in its file have changed places."""
    sides = _first_places(head, base, read_head, read_base)
    if sides is None or same_message(head, base) or sides[0].source == sides[1].source:
        return False
    if len(_tables(others(), {head.file}).get(_table_of(head), ())) < 2:
        return False
    new, old = (side.source.splitlines() for side in sides)
    for split in (
        bytes.splitlines,
        re.compile(rb"\w+").findall,
    ):  # The lines that differ, and then their words.
        old, new = split(b"\n".join(old)), split(b"\n".join(new))
        edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
        old = [part for _, start, end, _, _ in edits for part in old[start:end]]
        new = [part for _, _, _, start, end in edits for part in new[start:end]]
        if any(map(_HAS_A_WORD.search, set(old) & set(new))):
            return True
    return False


def can_compare(head: Result, base: Result) -> bool:
    """Return whether a recorded failure tells enough for `how_worse`. An older tbase kept only one line."""
    now, before = failure_of(head), failure_of(base)
    return bool(before.spots) or (len(now.spots) < 2 and now.line == before.line)


class _Place(NamedTuple):
    """Where a failure is in the test's own file."""

    file: str
    source: bytes
    test: bytes
    """The test's name, as the source may spell it."""
    lines: tuple[int, ...]
    """Of each call, outermost first."""


def _place(spot: Spot, test: Result, read: Read) -> _Place | None:
    own = _own_file(spot, test)
    if own is None:
        return None
    name = re.split(r"[\[/]| with data set", test.id.rpartition("::")[2])[0].encode(errors="replace")
    return _Place(own, read(own) or b"", name, tuple(line for file, line in spot.trail if file == own))


def _first_places(
    head: Result, base: Result, read_head: Read, read_base: Read
) -> tuple[_Place, _Place] | None:
    """Return where a test first fails on each side, if both are known."""
    now, before = failure_of(head), failure_of(base)
    if now is before or not (head.is_test and now.spots and before.spots) or now.spots[0].subtest:
        return None
    here, there = _place(now.spots[0], head, read_head), _place(before.spots[0], base, read_base)
    return (here, there) if here and there else None


def _is_in_a_loop(place: _Place) -> bool:
    """Return whether one of the calls is in a loop of its own function, going by the indentation."""
    lines = place.source.splitlines()
    for line in place.lines:
        depth = math.inf
        for text in reversed(lines[:line]):
            if text.strip() and (indent := len(text) - len(text.lstrip())) < depth:
                if _LOOP.search(text):
                    return True
                if _FUNCTION.search(text) and depth < math.inf:
                    break
                depth = depth if text.strip() == b"{" else indent
    return False


def _own_file(spot: Spot, test: Result) -> str | None:
    files = [file for file, _ in spot.trail]
    return test.file if test.file in files else next(iter(files), None)


def with_moved_lines(impact: Impact, record: Record, changed: Collection[str]) -> Impact:
    """Add to `impact` the failures in edited files. Replayed, they would point at the wrong lines."""
    moved = {
        old.id: Reason(file, f"failed in {file}, which you changed")
        for old in (record.results() if changed and record.header.counts.failed else ())
        for spot in failure_of(old).spots
        if (file := _own_file(spot, old)) and file in changed
    }
    return replace(impact, tests={**moved, **impact.tests}) if moved else impact


def _order(head: _Place, base: _Place) -> int:
    """Return -1 if the head's place comes before the base's, 1 if it comes after it, and else 0."""
    for line, old_line in zip(head.lines, base.lines, strict=False):
        if head.source == base.source:
            old_line_now, line_then = range(old_line, old_line + 1), range(line, line + 1)
        else:
            old_line_now, line_then = _counterparts(head, line, base, old_line)
        if any(one in old_line_now for one in head.lines[1:]) or any(
            one in line_then for one in base.lines[1:]
        ):
            return 0  # The statement has moved into a helper, or out of one.
        if old_line_now and line not in old_line_now:
            return -1 if line < old_line_now.start else 1
        if line_then and old_line not in line_then:
            return -1 if line_then.start < old_line else 1
    return 0


def _counterparts(head: _Place, line: int, base: _Place, old_line: int) -> tuple[range, range]:
    """Return the lines that each failing line is on the other side; none if it was edited.

    Only words are compared, so line breaks, quotes and commas do not count.
    """
    new, old = _words_around(head, line), _words_around(base, old_line)
    matcher = SequenceMatcher(None, [word for word, _ in old], [word for word, _ in new], autojunk=False)
    pairs = [
        (old[start + step][1], new[new_start + step][1])
        for start, new_start, size in matcher.get_matching_blocks()
        for step in range(size)
    ]

    def span(lines: list[int], words: int) -> range:
        return range(lines[0], lines[-1] + 1) if lines and len(lines) == words else range(0)

    return (
        span([now for then, now in pairs if then == old_line], sum(at == old_line for _, at in old)),
        span([then for then, now in pairs if now == line], sum(at == line for _, at in new)),
    )


def _words_around(place: _Place, line: int) -> list[tuple[bytes, int]]:
    """Return the words from the test's name, wherever the test has moved, to some way past `line`."""
    lines = list(enumerate(place.source.splitlines(), 1))
    start = max((number for number, text in lines[:line] if place.test in text), default=1)
    before, after = (
        [(word, number) for number, text in part for word in re.findall(rb"\w+", text)]
        for part in (lines[start - 1 : line], lines[line : line + _WORDS_AFTER])
    )
    return before[-_WORDS_BEFORE:] + after[:_WORDS_AFTER]


def may_be_renumbered(
    findings: Iterable[Finding],
    head: Mapping[str, Result],
    base: Sequence[Result],
    knows_all: bool,
    is_edited: Callable[[str], bool],
) -> list[Result]:
    """Return the failing cases that may have had another number at the base, since their table has changed.

    `base` is what is known of the base's tests, and `knows_all` says that those are all.
    """
    doubted = [
        found.result
        for found in findings
        if found.verdict in (Verdict.NEW, *OLD)
        and not (found.base and same_failure(found.result, found.base))
    ]
    files = {result.file for result in doubted}
    now, before = _tables(head.values(), files), _tables(base, files)

    def may_be(case: Result) -> bool:
        cases, old = now.get(_table_of(case), {}), before.get(_table_of(case), {})
        if len(cases.keys() | old.keys()) < 2 or (knows_all and not any(map(failed, old.values()))):
            return False
        return (
            is_edited(case.file) or bool(old.keys() - cases.keys()) or (knows_all and len(cases) > len(old))
        )

    return list(filter(may_be, doubted))


def renumbered(
    findings: Iterable[Finding],
    cases: Sequence[Result],
    head: Mapping[str, Result],
    base: Mapping[str, Result],
) -> list[Finding]:
    """Judge `cases` by how they fail, and not by their numbers. Each failure of the base excuses one case."""
    tables = _tables(base.values(), {case.file for case in cases})
    taken = {id for id, old in base.items() if failed(old) and id in head and same_failure(head[id], old)}
    was: dict[str, Result | None] = {}
    for case in cases:
        table = tables.get(_table_of(case), {})
        free = [old for old in table.values() if failed(old) and old.id not in taken]
        alike = [old for old in free if same_failure(case, old)]
        if not alike and table.keys() <= head.keys():
            # No case has gone, so values that differ may just be random.
            alike = [old for old in free if same_failure(_without_values(case), _without_values(old))]
        alike = alike or [old for old in free if _has_other_rows_on_its_line(case, old)]
        was[case.id] = old = next(iter(alike), None)
        taken.update([old.id] if old else [])

    def judged(found: Finding) -> Finding:
        case = found.result
        if old := was.get(case.id):
            return Finding(Verdict.UNCHANGED, case, old, f"it was {old.id} at the base")
        if case.id not in was or found.verdict not in OLD:
            return found
        if case.id in taken or not tables.get(_table_of(case), {}).keys() <= head.keys():
            return found.as_new("its table has changed, and no case of it failed like this at the base")
        return found

    return list(map(judged, findings))


def _has_other_rows_on_its_line(case: Result, old: Result) -> bool:
    """Return whether two failures differ only in that one's line, which holds the table, is longer."""
    shorter, longer = sorted((re.findall(r"\w+", failure_of(one).signature) for one in (case, old)), key=len)
    rest = iter(longer)
    return same_message(case, old) and all(word in rest for word in shorter)


def _without_values(case: Result) -> Result:
    failure = failure_of(case)
    return case._replace(failure=failure._replace(message=failure.message.partition(VALUES)[0]))


def _tables(results: Iterable[Result], files: Collection[str]) -> dict[tuple[str, str], dict[str, Result]]:
    tables: dict[tuple[str, str], dict[str, Result]] = {}
    for result in results:
        if result.is_test and result.file in files:
            tables.setdefault(_table_of(result), {})[result.id] = result
    return tables


def _table_of(case: Result) -> tuple[str, str]:
    """Return what the numbered cases of one test have in common. The first of equal names has no number."""
    return case.file, re.sub(r" ?[#<]\d+>?|\d+", "", case.id)
