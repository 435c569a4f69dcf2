"""Times the moments in which a person waits, on a real project: a small edit, and a push that is refused.

python benchmarks/waits.py CLONE --python PATH [--edit FILE:LINE] [--regressions 3] [-- PYTEST_ARGS]

CLONE and PATH are as for history.py. --edit names the first line of a statement in a function's body; a
harmless statement is put before it. A regression is a recent commit with its tests, and its parent's source.
"""

import argparse
import os
import re
import statistics
import sys
from pathlib import Path

from clones import Clone, Commit, refuse, run_to_the_end
from harness import Run, show, workbench, write
from history import BRANCH, LONG_SUITE, CannotMeasure, Tools

MOST_COMMITS = 60
IS_TEST = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$")


def own_seconds(run: Run) -> float:
    """Return the time of a run with `TBASE_DEBUG` in which none of its test processes ran."""
    log = Path(re.findall(r"debug log: (.*)", run.stderr)[0]).read_text()
    return run.seconds - sum(map(float, re.findall(r" ended: status -?\d+, ([\d.]+)s", log)))


def small_edit(clone: Clone, tools: Tools, file: Path, line: int, rounds: int) -> None:
    """Compare `delta` with plain pytest on just the tests that the edit reaches."""
    head, lines = clone.git("rev-parse", "HEAD"), file.read_bytes().splitlines(keepends=True)
    indent = re.findall(rb"^\s*", lines[line - 1])[0]
    tools.tbase("baseline", head, *BRANCH)
    tools.shell.env["TBASE_DEBUG"] = "1"
    runs = []
    for number in range(rounds + 1):
        write(file, b"".join([*lines[: line - 1], indent + b"str(%d)\n" % number, *lines[line - 1 :]]))
        tests = [
            test for cause in tools.tbase("why", "--base", head).json["causes"] for test in cause["tests"]
        ]
        if not tests:
            refuse(f"the edit to {file} reaches no test", "give --edit a line that the tests run")
        runs.append((tools.shell.tbase("delta", "--base", head, *BRANCH), tools.pytest(*tests)))
    del tools.shell.env["TBASE_DEBUG"], runs[0]  # The first round fills the caches.
    delta, plain = (statistics.median(run.seconds for run in side) for side in zip(*runs, strict=True))
    show(
        f"an edit / plain pytest on its {len(tests)} tests",
        delta / plain,
        0.6,
        f"{delta:.2f}s against {plain:.2f}s",
    )
    show("tbase's own seconds in that", statistics.median(own_seconds(run) for run, _ in runs), 0.4)
    show("tbase's own megabytes in that", max(run.megabytes for run, _ in runs), 100)


def regression(clone: Clone, tools: Tools, commit: Commit) -> bool:
    """Time the push that undoes the source of `commit`. Return whether that breaks a test."""
    changed = clone.git("diff", "--name-only", "--diff-filter=M", "-z", commit.parent, commit.id).split("\0")
    sources = [path for path in changed if path.endswith(".py") and not IS_TEST.search(path)]
    if not (sources and any(map(IS_TEST.search, changed))):
        return False
    clone.check_out(commit.id)
    clone.git("switch", "-q", "--detach")
    clone.git("checkout", commit.parent, "--", *sources)
    clone.git("commit", "-q", "-m", "Undo the source")
    undone = clone.git("rev-parse", "HEAD")
    clone.check_out(commit.id)
    before = tools.pytest()
    clone.check_out(undone)
    plain = tools.pytest()
    if not plain.failed - before.failed:
        return False
    xdist = tools.xdist()
    clone.check_out(commit.id)
    tools.tbase("baseline", commit.id, *BRANCH)
    clone.check_out(undone)
    push = pushed(clone, tools, over=commit.id)
    if "new failure" not in push.stdout + push.stderr or not push.status:
        raise CannotMeasure(f"the push was not refused for a new failure:\n{push.stdout}{push.stderr}")
    # A regression can make a plain run short, as when nothing imports.
    whole = before.seconds
    detail = f"{push.seconds:.1f}s; pytest {whole:.1f}s, xdist {xdist.seconds:.1f}s; {commit.subject[:40]}"
    target = 0.25 if whole > LONG_SUITE else round(1.5 + 1 / whole, 2)
    show(f"{commit.id[:9]} undone, until refused / plain pytest", push.seconds / whole, target, detail)
    return True


def pushed(clone: Clone, tools: Tools, over: str) -> Run:
    """Push HEAD to a private remote whose default branch is at `over`, with a hook that is not installed."""
    remote, hook = tools.top / "remote.git", tools.top / "hooks/pre-push"
    if not remote.exists():
        clone.git("clone", "-q", "--bare", "--shared", ".", str(remote))
        hook.parent.mkdir()
        hook.write_text('#!/bin/sh\nexec git tbase hook pre-push "$@"\n')
        hook.chmod(0o755)
    branch = clone.git("for-each-ref", "--count=1", "--format=%(refname:short)", "refs/heads")
    clone.git("-C", str(remote), "update-ref", f"refs/heads/{branch}", over)
    settings = ("-c", f"core.hooksPath={hook.parent}", "-c", f"tbase.default-branch={branch}")
    return tools.shell.run("git", *settings, "push", remote, f"HEAD:refs/heads/{branch}")


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path, metavar="CLONE")
    parser.add_argument("--python", type=os.path.abspath, required=True, metavar="PATH")
    parser.add_argument("--edit", metavar="FILE:LINE")
    parser.add_argument("--rounds", type=int, default=5, help="of the edit (default: 5)")
    parser.add_argument("--regressions", type=int, default=3, metavar="N", help="how many (default: 3)")
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split], argparse.Namespace(pytest_args=argv[split + 1 :]))
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.edit:
        name, _, line = options.edit.rpartition(":")
        file = options.clone / name
        if not (file.is_file() and line.isdecimal() and 0 < int(line) <= len(file.read_bytes().splitlines())):
            parser.error("--edit takes a file of the clone and one of its lines, as in shop/views.py:12")
        options.edit = (file, int(line))
    return options


def main() -> int:
    options = parse_arguments(sys.argv[1:])
    with workbench() as top:
        clone, python = Clone(options.clone.resolve(), top), Path(options.python)
        clone.check_environment(python, "pytest", "pytest-xdist", "pytest-testmon")
        tools, commits = (
            Tools(clone.root, top, python, options.pytest_args),
            clone.recent_commits(MOST_COMMITS),
        )
        found = 0
        with clone.restored():
            try:
                tools.warm_up()
                if options.edit:
                    small_edit(clone, tools, *options.edit, options.rounds)
                while commits and found < options.regressions:
                    found += regression(clone, tools, commits.pop())
            except CannotMeasure as error:
                print(f"not measured: {error}", file=sys.stderr)
                return 1
    if found < options.regressions:
        print(f"only {found} of the last {MOST_COMMITS} commits gave a regression")
    return 0


if __name__ == "__main__":
    run_to_the_end(main)
