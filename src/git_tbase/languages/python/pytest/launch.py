"""The command and the environment that start pytest with the probe in it."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.settings import SEED, Command, Suite
from git_tbase.languages.python.pytest.arguments import classify
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext

PROBE = Path(__file__).parents[3] / "probe"
# Up to these, starting workers takes longer than it saves.
FEW_TESTS = 8
FEW_FILES = 1


def narrowed(request: Request) -> bool:
    """Return whether the request asks for less than the whole suite."""
    return request.files is not None or request.only is not None


def command(suite: Suite, python: Path, folder: Path) -> Command:
    """Return the suite's `command`, adapted to keep the probe importable, or else `python -m pytest`."""

    def adapt(text: str, quote: Callable[[str], str]) -> str:
        # A command may have been written for the junit runner. Its report is not read.
        text = text.replace("{report}", quote(str(folder / "report.xml")))
        return re.sub(r"\bPYTHONPATH=", lambda match: match[0] + quote(f"{PROBE}{os.pathsep}"), text)

    if isinstance(suite.command, str):
        return adapt(suite.command, shlex.quote)
    return tuple(adapt(word, str) for word in suite.command or ()) or (str(python), "-m", "pytest")


def environment(
    suite: Suite,
    request: Request,
    context: RunContext,
    folder: Path,
    args: Sequence[str],
    variables: Mapping[str, str],
) -> dict[str, str]:
    """Write the probe's plan into `folder`, and return the variables to start pytest with.

    Arguments go through variables too, so that they reach a pytest behind `make` or `uv run`.
    """
    own, asked = _redirect_paths(suite.args, suite, context), _redirect_paths(request.args, suite, context)
    named = _tests_by_file([*own.targets, *asked.targets])
    plan = folder / "plan.json"
    # Hypothesis's Unicode tables are slow to build, so they are kept. Examples come from plain runs alone.
    hypothesis = context.cache / "hypothesis"
    shutil.rmtree(hypothesis / "examples", ignore_errors=True)
    plain = context.worktree / suite.root / (os.environ.get("HYPOTHESIS_STORAGE_DIRECTORY") or ".hypothesis")
    fields = {"asked": asked.words, "named": named, "hypothesis_folders": [str(hypothesis), str(plain)]}
    plan.write_text(json.dumps(_plan(request, context, folder) | fields))
    ours = ["-p", "tbase_probe.pytest.plugin", "-o", f"cache_dir={folder / 'cache'}"]
    addopts = shlex.join([*args, *own.words, *asked.words, *ours])
    env = {**context.env, **variables}
    paths = [*filter(None, [env.get("PYTHONPATH")]), str(PROBE)]
    return env | {
        "TBASE_PLAN": str(plan),
        "PYTEST_ADDOPTS": f"{context.env.get('PYTEST_ADDOPTS', '')} {addopts}",
        "PYTHONPATH": os.pathsep.join(paths),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(hypothesis),
        "COVERAGE_FILE": str(folder / "coverage"),
    }


class _Arguments(NamedTuple):
    words: list[str]
    targets: list[tuple[str, str]]
    """Each path that now leads into the checkout, with the test that was named in it or ""."""


def _redirect_paths(args: Sequence[str], suite: Suite, context: RunContext) -> _Arguments:
    """Point the paths in `args` at the scratch checkout, and drop those that it does not have.

    The `::test` part goes to the probe instead. Another commit may lack a path or a test, and pytest would
    then run nothing at all.
    """
    words: list[str] = []
    targets = []
    for argument in classify(args):
        path, _, name = argument.words[0].partition("::")
        file = os.path.relpath(context.worktree / suite.root / path, context.worktree)
        is_ours = (
            not path.startswith("-") and not file.startswith("..") and os.path.exists(context.worktree / file)
        )
        if not (context.scratch and is_ours):
            words.extend(argument.words)
        elif os.path.exists(context.root / file):
            words.append(str(context.root / file))
            targets.append((file, name))
    return _Arguments(words, targets)


def _tests_by_file(targets: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    """Group the tests named in `targets` by file, but for files that are also asked for whole."""
    named: dict[str, list[str]] = {}
    for file, name in targets:
        if not any(Path(file).is_relative_to(whole) for whole, part in targets if not part):
            named.setdefault(file, []).append(name)
    return named


def _plan(request: Request, context: RunContext, folder: Path) -> dict[str, object]:
    """Return the fields of the probe's `Plan`."""
    files = request.files
    few_tests = request.only is not None and len(request.only) <= FEW_TESTS
    few_files = request.only is None and files is not None and len(files) <= FEW_FILES
    workers = None  # As the project's own settings say.
    if few_tests or few_files:
        workers = 0
    elif request.jobs > 1:
        workers = request.jobs
    return {
        "root": os.path.realpath(context.root),
        "worktree": os.path.realpath(context.worktree),
        "folder": str(folder),
        "files": None if files is None else list(files),
        "exclude": list(request.exclude),
        "only": None if request.only is None else list(request.only),
        "skip": list(request.skip),
        "first": request.first,
        "may_stop": not narrowed(request),
        "workers": workers,
        "seed": SEED,
        "traced": request.trace,
        "watched": sorted(request.watched),
        "addopts": context.env.get("PYTEST_ADDOPTS"),
    }
