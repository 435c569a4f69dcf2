"""The command line. The man page and the shell completions are made from this parser."""

import argparse
import math
import re
from typing import NoReturn

from git_tbase.core.errors import SetupError
from git_tbase.core.model import STAGED, Shard

EXIT_STATUS = (
    "Exit status: 0 nothing blocks, 1 a blocking verdict, 2 usage or set-up error, "
    "3 could not measure, 130 interrupted."
)


class _Parser(argparse.ArgumentParser):
    """Raises on a usage error instead of exiting, so that `--json` can report it."""

    def error(self, message: str) -> NoReturn:
        raise SetupError("usage", message, f"see: {self.prog.replace('git-tbase', 'git tbase')} -h")


def _jobs(text: str) -> int:
    if text.lower() == "auto":
        from git_tbase.core.settings import AUTO

        return AUTO
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise argparse.ArgumentTypeError(f"{text} is not a number of processes, 1 or more, or auto")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number of seconds above 0, such as 120 or 1.5")
    return float(text)


def _shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text} is not I/N with I from 1 to N, such as 2/4")
    return Shard(int(match[1]), int(match[2]))


def _name(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _add_base(parser: argparse.ArgumentParser) -> None:
    against = parser.add_mutually_exclusive_group()
    against.add_argument(
        "--base", metavar="REV", type=_name, help="compare with the merge-base of REV and the head"
    )
    against.add_argument("--against", metavar="NAME", type=_name, help="compare with a named baseline")


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    _add_base(parser)
    head = parser.add_mutually_exclusive_group()
    head.add_argument("--rev", type=_name, help="judge this commit instead of the working tree")
    head.add_argument(
        "--staged",
        action="store_const",
        dest="rev",
        const=STAGED,
        help="judge what `git commit` would commit",
    )


def _add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="run every test; replay nothing")
    parser.add_argument("--suite", metavar="NAME", help="this suite alone")
    parser.add_argument("--shard", metavar="I/N", type=_shard, help="part I of N of the suite")


def _add_running(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=_jobs, help="run tests in N processes, or auto")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=_seconds, help="stop a test run that takes longer"
    )
    parser.add_argument("--branch", metavar="NAME", type=_name, help="whose work this is, on a detached HEAD")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the test runner's output")


def _add_coverage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--coverage", action="store_true", help="give the coverage of the whole project")
    parser.add_argument(
        "--coverage-file",
        metavar="FILE",
        type=_name,
        help="also write it: LCOV for .info or .lcov, Cobertura for .xml, else coverage.py's data file",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="git-tbase",
        description="Did my change break a test? Runs the tests that a change can reach, "
        "tells new failures from old and flaky ones, and blocks only the new.",
        epilog=EXIT_STATUS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.set_defaults(json=False, verbose=False, runner_args=())
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    def command(name: str, summary: str, more: str = "", *, reports: bool = True) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {more}".strip()
        sub = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if reports:
            sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    delta = command(
        "delta", "judge the working tree against the base", "Arguments after -- go to the test runner."
    )
    _add_comparison(delta)
    _add_selection(delta)
    _add_running(delta)
    _add_coverage(delta)
    extent = delta.add_mutually_exclusive_group()
    extent.add_argument(
        "--fail-fast", action="store_true", help="try the likeliest tests first, and stop at a new failure"
    )
    extent.add_argument(
        "--audit",
        action="store_true",
        help="run every test, and list the new failures that selection would miss",
    )

    watch = command(
        "watch",
        "judge the working tree after each save",
        "With --json, one object a line. Arguments after -- go to the test runner.",
    )
    _add_base(watch)
    watch.add_argument("--suite", metavar="NAME", help="this suite alone")
    watch.add_argument("--fail-fast", action="store_true", help="stop even a quick run at a new failure")
    _add_running(watch)
    watch.set_defaults(rev=None)

    baseline = command("baseline", "record the results of a commit", "Exits 0 on a red suite.")
    what = baseline.add_mutually_exclusive_group()
    what.add_argument(
        "rev", nargs="?", metavar="REV", help="default: HEAD on the default branch, else the base"
    )
    what.add_argument("--name", type=_name, help="record the working tree as it is, for delta --against NAME")
    _add_selection(baseline)
    _add_running(baseline)
    _add_coverage(baseline)

    why = command("why", "say what delta would run, and why", "Runs nothing.")
    why.add_argument("test", nargs="?", metavar="TEST", help="a test's id, or part of it")
    _add_comparison(why)
    _add_selection(why)

    tests = command("tests", "list the tests that use a file or a function", "Runs nothing.")
    tests.add_argument("subject", metavar="PATH[:NAME]", type=_name, help="such as shop/cart.py:Cart.total")
    tests.add_argument("--suite", metavar="NAME", help="this suite alone")

    blame = command(
        "blame", "find the commit at which a test began to fail", "Runs that test in a scratch checkout."
    )
    blame.add_argument("test", metavar="TEST", type=_name, help="a test's id, or part of it")
    blame.add_argument("--rev", type=_name, help="search back from this commit instead of HEAD")
    blame.add_argument("--suite", metavar="NAME", help="this suite alone")
    _add_running(blame)

    flaky = command("flaky", "list the tests that both passed and failed on the same content", "Worst first.")
    flaky.add_argument("--suite", metavar="NAME", help="this suite alone")

    command("status", "show branches, baselines, any recording and the last push")
    install = command("install", "add native hooks beside the existing ones")
    install.add_argument(
        "--edit", action="store_true", help="add tbase to the settings of husky, lefthook or simple-git-hooks"
    )
    command("uninstall", "remove the native hooks")
    command("cancel", "stop a background recording")
    command("doctor", "check the set-up")
    command("gc", "reclaim space")
    remote = "default: the share setting, else origin"
    for name, summary in (
        ("publish", "put the default branch's records on a remote"),
        ("fetch", "import the records that were published on a remote"),
    ):
        command(name, summary).add_argument("remote", nargs="?", metavar="REMOTE", type=_name, help=remote)
    command("export", "write records to a file, for another machine").add_argument("file", metavar="FILE")
    command("import", "read exported records, and join shards").add_argument(
        "files", metavar="FILE", nargs="+"
    )

    exec_ = command(
        "exec", "run a shell command with the variables of the project's test task", reports=False
    )
    exec_.add_argument("line", metavar="COMMAND", help="text for the shell")
    exec_.add_argument("--suite", metavar="NAME", help="whose variables")

    hook = command("hook", "what the hooks call", reports=False)
    hook.add_argument(
        "stage",
        choices=("pre-push", "post-checkout", "post-merge", "post-rewrite", "post-commit", "pre-commit"),
    )
    hook.add_argument("args", metavar="ARGS", nargs=argparse.REMAINDER, help="what git gives the hook")

    command("completion", "print a shell's completion script", reports=False).add_argument(
        "shell", choices=("bash", "zsh")
    )
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse the command line. What follows `--` after `delta` or `watch` becomes `runner_args`."""
    parser = build_parser()
    if argv[:1] == ["help"]:
        argv = [*argv[1:2], "-h"]
    runner_args: list[str] = []
    if argv[:1] in (["delta"], ["watch"]) and "--" in argv:
        split = argv.index("--")
        argv, runner_args = argv[:split], argv[split + 1 :]
    args = parser.parse_args(argv)
    if args.command is None and not args.version:
        parser.error("no command was given")
    args.runner_args = tuple(runner_args)
    return args
