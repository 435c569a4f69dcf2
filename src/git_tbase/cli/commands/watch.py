"""`git tbase watch`: a `delta` after each save."""

import threading
from argparse import Namespace
from dataclasses import replace
from functools import partial

from git_tbase.cli.commands.delta import judge
from git_tbase.cli.render.console import Console
from git_tbase.cli.render.delta import JSON_ON_ERROR, show
from git_tbase.core.errors import Interrupted, MeasureError, SetupError, TbaseError
from git_tbase.core.model import Result
from git_tbase.core.verdict import failure_of
from git_tbase.core.wording import some
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.operations.delta import Delta
from git_tbase.operations.watch import Job, Watcher
from git_tbase.system import shelf
from git_tbase.system.fork_server import Channel, fork_server


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = JSON_ON_ERROR
    try:
        with (
            shelf.opened(),
            fork_server(partial(_one_verdict, args)) as start,
            open_session(console, branch=args.branch) as session,
        ):
            return Watcher(session, start, _Notices(console)).run()
    except KeyboardInterrupt:
        return Interrupted.status  # This is how it is meant to end, so there is nothing to report.


class _Notices:
    """Says on stderr what happens between the verdicts."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def waiting(self) -> None:
        self._console.say("", ("tbase: waiting for a save; Ctrl-C stops", "dim"), "")

    def dropped(self, saves: list[str]) -> None:
        self._console.say((f"tbase: {some(saves)} changed, so the run starts again", "dim"))


class _RunConsole(Console):
    """The console of one run, which warns of nothing once that run is dropped."""

    def __init__(self, json: bool, dropped: threading.Event) -> None:
        super().__init__(json)
        self._dropped = dropped

    def warn(self, text: str) -> None:
        if not self._dropped.is_set():
            super().warn(text)

    def failing(self, results: list[Result]) -> None:
        """Show the first of these failures at once. The verdict follows."""
        if results and not self._dropped.is_set():
            first = results[0]
            more = f" and {len(results) - 1:,} more fail" if len(results) > 1 else " fails"
            message = failure_of(first).message.partition("\n")[0]
            self.say((f"tbase: {first.id}{more}; checking whether that is new", "red"), f"  {message}")


def _one_verdict(args: Namespace, channel: Channel) -> None:
    """Make one `delta` in a process of its own, and show it unless a newer save has come."""
    job = Job(channel)
    console = _RunConsole(args.json, job.dropped)
    console.json_on_error, console.verbose = JSON_ON_ERROR, args.verbose
    written: set[str] = set()
    outcome: Delta | Exception
    try:
        with job.interrupted_when_dropped(), open_session(console, branch=args.branch) as session:
            written = session.written
            options = replace(Options.from_flags(args), watching=True, on_failures=console.failing)
            outcome = judge(session, args, options)
    except KeyboardInterrupt:
        outcome = Interrupted()
    except Exception as error:
        outcome = error
    console.end()
    if not job.may_show(written):
        return
    try:
        if isinstance(outcome, Delta):
            show(console, outcome)
        elif not isinstance(outcome, TbaseError):
            console.crash(outcome)
        elif console.fail(outcome) == SetupError.status:
            job.end_watch(SetupError.status)
    except BrokenPipeError:
        job.end_watch(MeasureError.status)
