"""The command and the environment that start pytest with the probe in it."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.model import Tier
from git_tbase.core.settings import Suite
from git_tbase.languages.python.pytest.arguments import classify
from git_tbase.languages.python.pytest.config_files import NO_TESTS_CURE
from git_tbase.languages.python.pytest.known_cases import KnownCases
from git_tbase.languages.python.runs.framework import Framework, Launch
from git_tbase.languages.python.runs.plan import PROBE, keeping_importable, write_plan
from git_tbase.runners.protocol import Request
from git_tbase.scratch.context import RunContext


def _launch(cases: KnownCases, suite: Suite, request: Request, context: RunContext, folder: Path) -> Launch:
    """Return the suite's `command`, or else `python -m pytest`, with its variables.

    Arguments go through variables too, so that they reach a pytest behind `make` or `uv run`.
    """
    own, asked = _redirect_paths(suite.args, suite, context), _redirect_paths(request.args, suite, context)
    named = _tests_by_file([*own.targets, *asked.targets])
    fields = {"asked": asked.words, "named": named, "addopts": context.env.get("PYTEST_ADDOPTS")}
    env = write_plan(suite, request, context, folder, fields | cases.for_plan())
    env.pop("PYTEST_DEBUG_TEMPROOT", None)  # It would take `tmp_path` out of the run's own TMPDIR.
    tracing = ["-p", "tbase_probe.pytest.tracing"] if request.trace else []
    covering = ["-p", "tbase_probe.pytest.covering"] if request.coverage else []
    ours = ["-p", "tbase_probe.pytest.plugin", "-o", f"cache_dir={folder / 'cache'}"]
    addopts = shlex.join([*tracing, *covering, *own.words, *asked.words, *ours])
    env["PYTEST_ADDOPTS"] = f"{context.env.get('PYTEST_ADDOPTS', '')} {addopts}"
    env["PYTHONPATH"] = os.pathsep.join([*filter(None, [env.get("PYTHONPATH")]), str(PROBE)])
    if suite.command:
        return Launch(keeping_importable(suite.command, PROBE, folder), env)
    return Launch((str(context.programs["python"]), "-m", "pytest"), env)


def framework(cases: KnownCases) -> Framework:
    """Describe pytest, for one run."""
    return Framework(
        title="pytest",
        launch=partial(_launch, cases),
        must_start_again=cases.learn,
        chooses_tests=lambda args: any(argument.tier is Tier.RESULTS_ONLY for argument in classify(args)),
        usage_error=r"^(?:ERROR: (?!usage)|\S+(?: -m pytest)?: error: )(.+)",
        stopping_flags="-x or --maxfail",
        no_tests_cure=NO_TESTS_CURE,
        no_probe_cure=(
            "`command` must run pytest, and may add to PYTHONPATH and PYTEST_ADDOPTS but not replace them; "
            'if it runs something else, set runner = "unittest", "django" or "junit"'
        ),
        no_workers_cure="`jobs` needs pytest-xdist: pip install pytest-xdist",
    )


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
