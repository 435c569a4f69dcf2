"""The settings to offer for the runners that tbase knows only through their JUnit XML."""

import re
from typing import NamedTuple

from git_tbase.languages.javascript.npm import split_steps
from git_tbase.runners.project_folder import ProjectFolder

# Both tools leave some errors out of their report, where an old failure would then explain the exit status.
# The function takes the arguments that tbase adds at the end. With CI set, a stray `only` is an error.
_SETTING = """command = '''
run() {{
  CI=true {call} \\
    {flags} "$@" >{{report}}.log 2>&1
  status=$?; cat {{report}}.log
  grep -q "{unreported}" {{report}}.log && exit 125; exit $status
}}; run
'''"""


class Recipe(NamedTuple):
    """How to have one tool write a report."""

    words: str
    """How a script calls the tool."""
    call: str
    flags: str
    unreported: str
    """What it prints about an error that its report lacks."""
    signs: tuple[str, ...]
    """Files that point to the tool, in a project with no test script."""


_RECIPES = (
    Recipe(
        "playwright test",
        "PLAYWRIGHT_JUNIT_OUTPUT_FILE={report} PLAYWRIGHT_JUNIT_INCLUDE_PROJECT_IN_TEST_NAME=1 \\\n"
        "    npx --no playwright test",
        "--reporter=junit,line --output={report}.files",
        "not a part of any test",
        tuple(f"playwright.config.{suffix}" for suffix in ("js", "ts", "mjs", "cjs", "mts", "cts")),
    ),
    Recipe(
        "bun test",
        "bun test",
        "--reporter=junit --reporter-outfile={report}",
        "Unhandled error between tests",
        ("bun.lock", "bun.lockb", "bunfig.toml"),
    ),
)


def for_script(script: str) -> list[str]:
    """Return the lines of settings for a script, with its variables and arguments; none if no recipe fits."""
    steps = [" ".join(words) for words in split_steps(script)]
    for step in steps:
        for recipe in _RECIPES:
            start = r"(?:cross-env )?((?:\w+=\S* )*)(?:(?:npx|bunx|(?:pnpm|yarn)(?: exec)?) )?"
            match = re.fullmatch(rf"{start}{recipe.words}((?: .*)?)", step)
            if match and "'''" not in step:
                others = re.sub(r"\s", " ", ", ".join(f"`{other}`" for other in steps if other != step))
                note = [f"# the script also runs {others}: put what the tests need under `setup`"]
                return [*(note if others else ()), _setting(recipe, match[1], match[2])]
    return []


def for_folder(folder: ProjectFolder) -> str | None:
    """Return the setting for the tool that a folder's files point to, if any."""
    return next((_setting(recipe) for recipe in _RECIPES if folder.has(*recipe.signs)), None)


def _setting(recipe: Recipe, variables: str = "", args: str = "") -> str:
    call = variables + recipe.call + args
    return _SETTING.format(call=call, flags=recipe.flags, unreported=recipe.unreported)
