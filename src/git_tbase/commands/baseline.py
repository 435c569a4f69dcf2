from argparse import Namespace

from git_tbase.operations.baseline import baseline
from git_tbase.operations.options import Options
from git_tbase.operations.session import open_session
from git_tbase.render.baseline import BLANK, show
from git_tbase.render.console import Console
from git_tbase.triggers import recorder


def run(args: Namespace, console: Console) -> int:
    console.blank = BLANK
    with open_session(console, branch=args.branch) as session, recorder.yielding(session.folders):
        result = baseline(session, Options.from_flags(args), rev=args.rev, name=args.name)
        if result.error is None:
            recorder.clear_failure(session.folders)
    show(console, result)
    return result.error.status if result.error else 0
