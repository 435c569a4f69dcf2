"""`git tbase tests`: lists the tests that use a file or a function."""

from argparse import Namespace

from git_tbase.cli.render.console import Console
from git_tbase.engine.options import Options
from git_tbase.engine.session import open_session
from git_tbase.operations.tests import tests


def run(args: Namespace, console: Console) -> int:
    console.json_on_error = {"tests": (), "suites": ()}
    with open_session(console) as session:
        suites = tests(session, Options.from_flags(args), args.subject)
    ids = [test.id for suite in suites for test in suite.tests]
    by_suite = [
        {"name": suite.name, "commit": suite.record.commit, "tests": [test.id for test in suite.tests]}
        for suite in suites
    ]
    console.report({"tests": ids, "suites": by_suite}, ids)
    if not ids and not console.json:
        console.say(f"tbase: no recorded test uses {args.subject}")
    return 0
