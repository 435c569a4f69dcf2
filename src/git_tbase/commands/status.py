from argparse import Namespace

from git_tbase.operations.session import open_session
from git_tbase.operations.status import status
from git_tbase.render.console import Console
from git_tbase.render.status import show
from git_tbase.triggers import notices, recorder


def run(args: Namespace, console: Console) -> int:
    with open_session(console) as session:
        # Asked first: a recording that ends in between must not show as over with nothing stored.
        recording = recorder.state(session.folders).recording
        for line in notices.pending(session.folders):
            console.warn(line)
        show(console, status(session), recording)
    return 0
