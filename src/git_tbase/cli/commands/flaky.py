"""`git tbase flaky`: lists the tests that have both passed and failed on the same content."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.flaky import show
from git_tbase.engine.session import open_session
from git_tbase.operations.flaky import flaky


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = {"flaky": ()}
    with open_session(console) as session:
        show(console, flaky(session, args.suite), several_suites=len(session.settings.suites) > 1)
    return 0
