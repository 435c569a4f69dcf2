"""The report of `flaky`: each flaky test with its history."""

import time
from collections.abc import Iterator

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.results import history_json, history_text
from git_tbase.cli.render.text import Line, age, count
from git_tbase.operations.flaky import Flake


def show(console: Console, flakes: list[Flake], several_suites: bool) -> None:
    items = [{"suite": flake.suite, "id": flake.id, **history_json(flake.history)} for flake in flakes]
    console.report({"flaky": items}, _lines(flakes, several_suites))


def _lines(flakes: list[Flake], several_suites: bool) -> Iterator[Line]:
    if not flakes:
        yield "tbase: no test has both passed and failed on the same content", "bold"
        return
    yield f"tbase: {count(len(flakes), 'flaky test')}{', worst first' if len(flakes) > 1 else ''}", "bold"
    yield ""
    for suite, id, history in flakes:
        yield f"  [{suite}] {id}" if several_suites else f"  {id}"
        yield f"    {history_text(history)}, last {age(time.time() - history.last_failure)}", "dim"
