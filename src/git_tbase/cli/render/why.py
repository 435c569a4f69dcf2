"""The report of `why`: the tests that would run, by cause, or the reason for each test asked about."""

import time
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.text import Line, age, count, duration, first_few
from git_tbase.core.wording import some
from git_tbase.operations.why import Answer, Cause, Why

_MOST_NAMES = 5
_MOST_ANSWERS = 20


def show(console: Console, why: Why) -> None:
    run = sum(len(cause.tests) for cause in why.causes)
    seconds = sum(cause.seconds for cause in why.causes)
    data = {
        "counts": {"run": run, "replayed": why.replayed},
        "upper_bound": why.is_upper_bound,
        "seconds": seconds,
        "causes": list(map(_cause_json, why.causes)),
        "tests": list(map(_answer_json, why.answers)),
    }
    lines = list(_answer_lines(why) if why.answers else _cause_lines(why, run, seconds))
    if why.is_upper_bound:
        lines += [
            "",
            ("This is an upper bound: a run loads the changed code first, and may need fewer.", "dim"),
        ]
    console.report(data, lines)


def _cause_json(cause: Cause) -> dict[str, Any]:
    return {
        "suite": cause.suite,
        "cause": cause.name,
        "whole_suite": cause.whole,
        "tests": [test.id for test in cause.tests],
        "collect": cause.files,
        "seconds": cause.seconds,
    }


def _answer_json(answer: Answer) -> dict[str, Any]:
    reason, record = answer.reason, answer.record
    return {
        "suite": answer.suite,
        "id": answer.test.id,
        "runs": reason is not None,
        "reason": reason and reason.summary,
        "chain": reason.chain if reason else (),
        "rules": reason.rules if reason else (),
        "record": record and {"id": record.id, "commit": record.commit, "created": record.created},
    }


def _cause_lines(why: Why, run: int, seconds: float) -> Iterator[Line]:
    if run:
        what = f"{count(run, 'test')} would run (about {duration(seconds)})"
    elif any(cause.whole for cause in why.causes):
        what = "every test without a record would run" if why.replayed else "the whole suite would run"
    else:
        what = "only new tests would run" if why.causes else "nothing would run"
    yield f"tbase: {why.head_label} against {why.base_label}: {what}, {why.replayed:,} replayed", "bold"
    several = len({cause.suite for cause in why.causes}) > 1
    for cause in why.causes:
        yield ""
        yield f"  {_cause_title(cause, several)}", "bold"
        yield from first_few([f"    {test.id}" for test in cause.tests], _MOST_NAMES)
        if cause.files:
            yield f"    any new tests in {some(cause.files)}"


def _cause_title(cause: Cause, several_suites: bool) -> str:
    title = f"[{cause.suite}] {cause.name}" if several_suites else cause.name
    facts = []
    if cause.whole:
        facts.append("the whole suite")
    if cause.tests:
        facts.append(f"{count(len(cause.tests), 'test')}, {duration(cause.seconds)}")
    return f"{title} ({'; '.join(facts)})" if facts else title


def _answer_lines(why: Why) -> Iterator[Line]:
    for answer in why.answers[:_MOST_ANSWERS]:
        yield answer.test.id, "bold"
        if answer.reason:
            yield f"  would run: it {answer.reason.summary}"
            for step, rule in zip_longest(answer.reason.chain, answer.reason.rules):
                yield f"    {step} [{rule}]" if rule else f"    {step}"
        elif record := answer.record:
            origin = f"the record of {record.commit[:7]}, {age(time.time() - record.created)}"
            yield f"  is replayed ({answer.test.outcome}) from {origin}: nothing it depends on has changed"
    if len(why.answers) > _MOST_ANSWERS:
        yield f"and {len(why.answers) - _MOST_ANSWERS:,} more; give more of the id, or use --json", "dim"
