"""The command and the environment that start pytest with the probe in it."""

import json
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_tbase.runners.protocol import SEED, Request
from git_tbase.runners.pytest.arguments import classify
from git_tbase.settings import Suite
from git_tbase.workspace.site import Site

PROBE = Path(__file__).parents[2] / "probe"
# Up to these, starting workers takes longer than it saves.
FEW_TESTS = 8
FEW_FILES = 1


def narrowed(request: Request) -> bool:
    return request.files is not None or request.only is not None


def environment(
    suite: Suite,
    request: Request,
    site: Site,
    folder: Path,
    args: Sequence[str],
    variables: Mapping[str, str],
) -> dict[str, str]:
    """Everything goes through variables, so that it reaches a pytest behind `make` or `uv run` too."""
    plan = folder / "plan.json"
    asked, named = _asked(suite, request, site)
    plan.write_text(json.dumps(_plan(request, site, folder) | {"asked": asked, "named": named}))
    ours = ["-p", "tbase_probe.plugin", "-o", f"cache_dir={folder / 'cache'}"]
    addopts = shlex.join([*args, *suite.args, *asked, *ours])
    # Hypothesis's Unicode tables are slow to build, but its examples would carry over between runs.
    hypothesis = site.cache / "hypothesis"
    shutil.rmtree(hypothesis / "examples", ignore_errors=True)
    env = {**site.env, **variables}
    paths = [*filter(None, [env.get("PYTHONPATH")]), str(PROBE)]
    return env | {
        "TBASE_PLAN": str(plan),
        "PYTEST_ADDOPTS": f"{site.env.get('PYTEST_ADDOPTS', '')} {addopts}",
        "PYTHONPATH": os.pathsep.join(paths),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(hypothesis),
        "COVERAGE_FILE": str(folder / "coverage"),
    }


def _asked(suite: Suite, request: Request, site: Site) -> tuple[list[str], dict[str, list[str]]]:
    """The user's arguments, and file -> the tests that they name in it.

    Another commit may lack a path or a test that the user named, and pytest would then run nothing.
    """
    if not (site.scratch and narrowed(request)):
        return list(request.args), {}
    words: list[str] = []
    named: dict[str, list[str]] = {}
    for argument in classify(request.args):
        if argument.words[0].startswith(("-", "@")):
            words += argument.words
            continue
        path, _, name = argument.words[0].partition("::")
        file = os.path.relpath(site.worktree / suite.root / path, site.worktree)
        if os.path.exists(site.root / file):
            words.append(str(site.root / file))
            named.setdefault(file, []).append(name)
    return words, {file: names for file, names in named.items() if all(names)}


def _plan(request: Request, site: Site, folder: Path) -> dict[str, object]:
    """The fields of the probe's `Plan`."""
    files = request.files
    few_tests = request.only is not None and len(request.only) <= FEW_TESTS
    few_files = request.only is None and files is not None and len(files) <= FEW_FILES
    return {
        "root": os.path.realpath(site.root),
        "worktree": os.path.realpath(site.worktree),
        "folder": str(folder),
        "files": None if files is None else list(files),
        "exclude": list(request.exclude),
        "only": None if request.only is None else list(request.only),
        "skip": list(request.skip),
        "first": request.first,
        "may_stop": not narrowed(request),
        "workers": 0 if few_tests or few_files else request.jobs if request.jobs > 1 else None,
        "seed": SEED,
        "addopts": site.env.get("PYTEST_ADDOPTS"),
    }
