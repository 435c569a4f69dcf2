"""The report of `blame`: the commit that broke a test, or why none is named."""

from collections.abc import Iterator
from typing import Any

from git_tbase.cli.render.console import Console, error_json, error_lines
from git_tbase.cli.render.text import Line, clip, count, duration
from git_tbase.core.bisection import State
from git_tbase.git.commits import Commit
from git_tbase.operations.blame import Answer, Blame

_COMMIT_KEYS = ("commit", "author", "email", "date", "subject")
JSON_ON_ERROR: dict[str, Any] = {
    **dict.fromkeys(("suite", "id", *_COMMIT_KEYS, "before", "message", "log")),
    "outcome": Answer.UNKNOWN,
    "candidates": (),
    "runs": 0,
}
_NO_CULPRIT = {
    Answer.PASSES: "passes at {}, so there is nothing to blame",
    Answer.SKIPPED: "is skipped at {}, so there is nothing to blame",
    Answer.FLAKY: "passes at {}, though it is flaky, so there is nothing to blame",
    Answer.UNKNOWN: "cannot be traced back from {} to one commit",
}
_BEFORE = {
    State.PASSES: "It passes at the parent.",
    State.SKIPPED: "It is skipped at the parent.",
    State.ABSENT: "The parent has no test of this name.",
    None: "That is the first commit.",
}
_MOST_CANDIDATES = 10


def show(console: Console, blame: Blame) -> None:
    data = {
        "ok": blame.error is None,
        "error": error_json(blame.error),
        "suite": blame.suite,
        "id": blame.test,
        "outcome": blame.answer,
        **_commit_json(blame.commit),
        "before": blame.before,
        "message": blame.message,
        "candidates": list(map(_commit_json, blame.candidates)),
        "runs": blame.runs,
        "log": str(blame.log),
    }
    console.report(data, _lines(blame))
    if blame.error:
        console.say(*error_lines(blame.error, blame.log))


def _commit_json(commit: Commit | None) -> dict[str, str | None]:
    return dict(zip(_COMMIT_KEYS, commit, strict=True)) if commit else dict.fromkeys(_COMMIT_KEYS)


def _lines(blame: Blame) -> Iterator[Line]:
    commit = blame.commit
    what = f"has failed since {commit.id[:7]}" if commit else _NO_CULPRIT[blame.answer].format(blame.tip[:7])
    yield f"tbase: {blame.test} {what} ({count(blame.runs, 'run')}, {duration(blame.seconds)})", "bold"
    if commit:
        yield ""
        yield f"  {commit.id[:7]} {commit.subject}", "bold red"
        yield f"  {commit.author} <{commit.email}>, {commit.date[:10]}"
        yield ""
        yield from (f"  {line}" for line in clip(blame.message or ""))
        yield f"  {_BEFORE[blame.before]}", "dim"
    if blame.candidates:
        yield ""
        for candidate in blame.candidates[:_MOST_CANDIDATES]:
            yield f"  {candidate.id[:7]} {candidate.subject} ({candidate.author})"
        if len(blame.candidates) > _MOST_CANDIDATES:
            yield "  and older ones", "dim"
