"""Describing a failure: cheaply, the same in every checkout, and without the values of variables."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

from ..plan import Plan
from .paths import replacer
from .redaction import without_values
from .rounds import rounds_of
from .statements import position_of, statement_at

MESSAGE_LIMIT = 2_000
TRACEBACK_LIMIT = 8_000
SIGNATURE_LIMIT = 500
FRAME_LIMIT = 30
CAUSE_LIMIT = 5

INSTALLED = re.compile(r"^.*/(?:site|dist)-packages/")
NUMBERED_TEMP = re.compile(r"(?<![\w.-])/[\w./-]*/pytest-of-[^/\s]+/pytest-\d+(?:/popen-gw\d+)?")
# The probe and the standard library can lie inside the checkout without being the project's code.
NOT_THE_PROJECTS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(os.__file__) + os.sep,
)


class Failure(NamedTuple):
    """A failure as the journal carries it. Two with the same signature count as failing the same way."""

    message: str
    signature: str
    traceback: str
    file: str | None
    line: int | None
    in_setup: bool = False
    spots: Sequence[Any] = ()
    """For each failure in the test: the arguments of tbase's `spot_of`."""

    def in_subtest(self, name: str) -> Failure:
        return self._replace(spots=[(trail, message, name, *rest) for trail, message, _, *rest in self.spots])


class Frame(NamedTuple):
    path: str
    line: int
    function: str
    file: str | None
    """From the repository root, if the code is the project's."""


def truncate(text: str, limit: int) -> str:
    """Cut the middle out of a text that is longer than `limit`."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def encodable(text: str) -> str:
    """`text` with lone surrogates escaped, so that it is valid UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def combine(failures: Sequence[Failure], seeds: Sequence[str] = ()) -> Failure:
    """Merge the failures of a test's subtests and phases into one. Their number is in the signature."""
    first = failures[0]
    signature = "; ".join(sorted({failure.signature for failure in failures} - {""}))
    message = first.message
    if len(failures) > 1:
        signature = f"{len(failures)} failures: {signature}"
        message += f"\n(and {len(failures) - 1} more in this test)"
    text = truncate("\n\n".join(failure.traceback for failure in failures), TRACEBACK_LIMIT)
    if seeds:
        text += f"\nSeeded with: {' '.join(seeds)}"
    spots = [spot for failure in failures for spot in failure.spots]
    return first._replace(message=message, signature=signature[:SIGNATURE_LIMIT], traceback=text, spots=spots)


class Describer:
    """Turns exceptions into `Failure`s, with this checkout's paths taken out."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        tops = (plan.root, plan.worktree)
        self.without_paths = replacer(
            {plan.folder: "<tmp>", **dict.fromkeys(tops, "."), **{top + os.sep: "" for top in tops}}
        )

    def from_text(self, text: str, file: str, line: int | None) -> Failure:
        """Describe a failure that has no exception, such as a strict xfail that passed."""
        message = self.clean(text, MESSAGE_LIMIT)
        return Failure(message, "", self.clean(text, TRACEBACK_LIMIT), file, line, spots=[((), message, "")])

    def headline(self, error: BaseException) -> str:
        return self.clean(message_of(error), MESSAGE_LIMIT).partition("\n")[0]

    def from_error(self, error: BaseException, file: str, line: int | None) -> Failure:
        """Describe `error`. `file` and `line` are the test's, for when no frame is the project's."""
        leaves = leaves_of(error)
        frames = self.frames(leaves[0]) or self.frames(error)
        own = [frame for frame in frames if frame.file == file] or [frame for frame in frames if frame.file]
        if own:
            file, line = own[-1].file or file, own[-1].line
        elif is_doctest(leaves[0]):
            line = doctest_line(leaves[0]) or line
        return Failure(
            self.clean("\n".join(map(message_of, leaves[:CAUSE_LIMIT])), MESSAGE_LIMIT),
            "; ".join(sorted({self.signature(leaf, error) for leaf in leaves} - {""})),
            self.clean("\n\n".join(map(self.traceback, leaves[:CAUSE_LIMIT])), TRACEBACK_LIMIT),
            file,
            line,
            spots=[
                (self.trail(leaf, error, file), self.headline(leaf), "", self.rounds(leaf, file))
                for leaf in leaves
            ],
        )

    def rounds(self, error: BaseException, file: str) -> list[tuple[int, int]]:
        """Return the round that each loop in the test's own file was in, outermost first."""
        calls = traceback.walk_tb(error.__traceback__)
        own = ((frame, line) for frame, line in calls if self.project_file(frame.f_code.co_filename) == file)
        return [one for frame, line in own for one in rounds_of(frame, line or 0)]

    def trail(self, error: BaseException, outer: BaseException, file: str) -> list[tuple[str, int]]:
        """Return the file and line of each of the project's statements that was running, outermost first."""
        if is_doctest(error):
            return [(file, doctest_line(error) or 0)]
        calls = [
            call
            for one in {id(outer): outer, id(error): error}.values()
            for call in traceback.walk_tb(one.__traceback__)
        ]
        callees = [*(frame.f_code.co_name for frame, _ in calls[1:]), ""]
        return [
            (own, position_of(frame.f_code.co_filename, line or 0, callee in ("__exit__", "__aexit__")))
            for (frame, line), callee in zip(calls, callees)
            if (own := self.project_file(frame.f_code.co_filename))
        ]

    def signature(self, error: Any, outer: BaseException) -> str:
        """The error's type, with the project's innermost function and statement. `outer` is its group."""
        kind = type(error).__name__
        if is_missing_fixture(error):
            return f"{kind}: {error.argname}"
        if is_doctest(error):
            raised = f" ({error.exc_info[0].__name__})" if hasattr(error, "exc_info") else ""
            return f"{kind}{raised}: {error.example.source.strip()}"
        frames = self.frames(outer)
        if error is not outer:
            frames += self.frames(error)
        for frame in reversed(frames):
            if frame.file:
                return f"{kind} in {frame.function}: {statement_at(frame.path, frame.line)}"
        return ""

    def traceback(self, error: BaseException) -> str:
        chain = [error]
        while len(chain) < CAUSE_LIMIT:
            cause = cause_of(chain[-1])
            if cause is None:
                break
            chain.append(cause)
        return "\n\nwhich came from:\n".join(
            "\n".join([*self.frame_lines(link), truncate(message_of(link), MESSAGE_LIMIT)]) for link in chain
        )

    def frame_lines(self, error: BaseException) -> Iterator[str]:
        frames = self.frames(error)
        if len(frames) > FRAME_LIMIT:
            yield f"[cut to the last {FRAME_LIMIT} of {len(frames)} frames]"
        for frame in frames[-FRAME_LIMIT:]:
            path = frame.file or INSTALLED.sub("", frame.path).removeprefix(sys.base_prefix + os.sep)
            yield f"{path}:{frame.line}: in {frame.function}"
            yield f"    {linecache.getline(frame.path, frame.line).strip()}"

    def frames(self, error: BaseException) -> list[Frame]:
        """The error's frames from the project's first one on. Those before it are the test framework's."""
        locations = [
            (frame.f_code.co_filename, line or 0, frame.f_code.co_name)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not _is_unittests_own(frame.f_globals)
        ]
        if isinstance(error, SyntaxError) and isinstance(error.filename, str):
            locations.append((error.filename, error.lineno or 0, "<module>"))
        return [
            Frame(path, line, function, self.project_file(path))
            for path, line, function in dropwhile(
                lambda location: not self.project_file(location[0]), locations
            )
            if not path.startswith("<frozen ")
        ]

    def project_file(self, path: str) -> str | None:
        file = self.plan.relative(path)
        if not file or INSTALLED.match("/" + file) or path.startswith(NOT_THE_PROJECTS):
            return None
        return file

    def clean(self, text: str, limit: int) -> str:
        """Remove variables' values and this run's paths from `text`, and truncate it to `limit`."""
        # The first truncation only bounds the work.
        text = self.without_paths(without_values(truncate(text, 4 * limit)))
        return truncate(encodable(NUMBERED_TEMP.sub("<tmp>", text)), limit)


def _is_unittests_own(variables: dict[str, Any]) -> bool:
    """Whether these are the globals of a module that unittest leaves out of its own tracebacks."""
    return "__unittest" in variables and str(variables.get("__name__")).startswith("unittest.")


def leaves_of(error: Any) -> list[BaseException]:
    """The errors in an exception group or a doctest with several, else the error itself."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "BaseExceptionGroup" in kinds:
        return [leaf for part in error.exceptions for leaf in leaves_of(part)]
    return list(error.failures) if "MultipleDoctestFailures" in kinds else [error]


def cause_of(error: Any) -> BaseException | None:
    if is_doctest(error):
        return error.exc_info[1] if hasattr(error, "exc_info") else None
    cause: BaseException | None = error.__cause__
    return cause if cause is not None or error.__suppress_context__ else error.__context__


def is_missing_fixture(error: BaseException) -> bool:
    """Whether `error` is pytest's `FixtureLookupError`."""
    return any(
        kind.__name__ == "FixtureLookupError" and kind.__module__ in ("pytest", "_pytest.fixtures")
        for kind in type(error).__mro__
    )


def came_from_set_up(error: BaseException) -> bool:
    """Whether `error` came from a `TestCase`'s set-up, which pytest counts as part of the test's call."""
    names = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    return not {"_callSetUp", "_pre_setup"}.isdisjoint(names)


def is_doctest(error: BaseException) -> bool:
    return type(error).__module__ == "doctest"


def doctest_line(error: Any) -> int | None:
    return None if error.test.lineno is None else int(error.test.lineno + error.example.lineno + 1)


def message_of(error: Any) -> str:
    if is_missing_fixture(error):
        return error.msg or f"fixture {error.argname!r} not found"
    if is_doctest(error):
        got = message_of(error.exc_info[1]) if hasattr(error, "exc_info") else error.got.strip()
        return f"{error.example.source.strip()}: expected {error.example.want.strip()!r}, got {got!r}"
    try:
        text = str(error)
    except Exception:  # The failure is still reported, and its message says what happened.
        text = "<its __str__ failed>"
    if type(error) is not AssertionError or not text.startswith("assert "):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    # Hypothesis puts its failing example in a note.
    return "\n".join([text, *map(str, getattr(error, "__notes__", ()))])
