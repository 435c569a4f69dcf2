"""`git tbase status`: shows branches, baselines, any background recording and the last push."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.cli.render.status import show
from git_tbase.engine.session import open_session
from git_tbase.hooks import notices
from git_tbase.hooks.background import control
from git_tbase.operations.status import status


def run(args: Namespace, console: Console) -> int:
    with open_session(console) as session:
        # Asked first: a recording that ends in between must not show as over with nothing stored.
        recording = control.state(session.folders).recording
        for line in notices.pending(session.folders):
            console.warn(line)
        show(console, status(session), recording)
    return 0
