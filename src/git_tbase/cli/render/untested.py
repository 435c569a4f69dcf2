"""The part of a verdict that names the changed functions which no test runs."""

from collections.abc import Iterator, Sequence
from typing import Any

from git_tbase.cli.render.text import Line, count, first_few
from git_tbase.core.untested import Untested

_MOST_NAMES = 5


def as_json(functions: Sequence[Untested]) -> dict[str, list[dict[str, Any]]]:
    return {
        key: [
            {"file": function.file, "name": function.name, "line": function.line}
            for function in functions
            if function.is_certain is is_certain
        ]
        for key, is_certain in (("untested", True), ("maybe_untested", False))
    }


def title(number: int, is_certain: bool) -> str:
    what = count(number, "changed function")
    return (
        f"no test runs {what}" if is_certain else f"{what} may have no test: part of the run was not traced"
    )


def lines(functions: Sequence[Untested]) -> Iterator[Line]:
    for is_certain, style in ((True, "yellow"), (False, "dim")):
        found = [function for function in functions if function.is_certain is is_certain]
        if found:
            yield ""
            yield f"  {title(len(found), is_certain)}", style
            names = [f"    {one.file}:{one.line} {one.name}" for one in found]
            yield from first_few(names, _MOST_NAMES, "; git tbase delta --json lists each one")
