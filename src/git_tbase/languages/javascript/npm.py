"""Reading the scripts of a package.json, and finding its node_modules."""

import re
import shlex
from pathlib import Path
from typing import Any

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.paths import upwards_from
from git_tbase.core.settings import Found
from git_tbase.runners.common.commands import OPERATORS, TOKEN, called_by
from git_tbase.runners.common.manifests import table

NPM_TEST = "npm test"
RUNNERS = ("jest", "vitest", "mocha", "node")
TSC = "tsc"
# `bun test` is bun's own runner, and no script.
RUNS_SCRIPT = (
    r"(?P<variables>(?:\w+=\S* )*)(?P<wrapper>(?:cross-env|env|env-cmd|dotenvx?|nyc|c8|xvfb-run) (?:.*? )?)?"
    r"(?:(?:npm|pnpm|yarn|bun(?! test\b))"
    r"(?: -s| --silent)?(?: run| run-script)?(?: -s| --silent| --if-present)*|node --run)"
    r" (?!-)(?P<name>[\w:./@-]+)(?: --(?= |$))?(?P<args>.*)"
)
OTHER_PACKAGES = r"\s(?:--workspaces?|--?ws|-w|--prefix|--filter|-F|-r|--recursive)(?![\w-])"
_START = r"^(?:cross-env |\w+=\S* )*(?:(?:npx|bunx|(?:npm|pnpm|yarn|bun)(?: exec| run)?) )?(?:\S*/\.?bin/)?"
# By its program or subcommand only. Any other step may prepare for the tests.
_CHECKER = (
    rf"{_START}(?:(?:[\w-]*(?:lint|prettier|-check)[\w-]*|standard|xo|biome|tsd)(?: |$)"
    r"|[\w-]+ (?:lint|check|typecheck|format|fmt)(?:[ :]|$))|--noEmit"
)
_TYPE_CHECK = rf"{_START}(?:tsc|vue-tsc|tsgo)(?: |$)(?!.*--(?:clean|init|version)\b)"
_RUNS_SEVERAL = rf"{_START}(run-s|run-p|npm-run-all2?|concurrently|conc|pnpm run(?= ['\"]?/)) (.*)"


def split_steps(command: str) -> list[list[str]]:
    """Return the words of each step of a shell command."""
    steps: list[list[str]] = [[]]
    for token in re.findall(TOKEN, command):
        if token in OPERATORS:
            steps.append([])
        else:
            steps[-1].append(token)
    return list(filter(None, steps))


def steps_of(command: str, scripts: dict[str, Any]) -> list[str]:
    """Split `command` into steps, and expand each `npm run NAME` into the steps of that script."""
    expanded: list[str] = []
    for step in map(" ".join, split_steps(command)):
        if step.startswith(("cd ", "(cd ")):
            scripts = {}  # Another folder has other scripts.
        match = re.fullmatch(RUNS_SCRIPT, step)
        if match and match["name"] in scripts and not re.search(OTHER_PACKAGES, step.partition(" -- ")[0]):
            name = match["name"]
            others = {other: text for other, text in scripts.items() if other != name}
            texts = (
                scripts.get(f"pre{name}", ""),
                f"{scripts[name]}{match['args']}",
                scripts.get(f"post{name}", ""),
            )
            inner = (each for text in texts for each in steps_of(str(text), others))
            expanded += (_wrapped(each, match["variables"], match["wrapper"] or "") for each in inner)
        elif commands := _run_together(step, scripts):
            expanded += steps_of(" && ".join(commands), scripts)
        else:
            expanded.append(step)
    return expanded


def _wrapped(step: str, variables: str, wrapper: str) -> str:
    """Return a step of a script that is started with these variables, and through a wrapper such as nyc."""
    if does_nothing(step) or is_checker(step):
        return step
    return variables + re.sub(r"^(?:\w+=\S* )*", lambda own: own[0] + wrapper, step)


def _run_together(step: str, scripts: dict[str, Any]) -> list[str]:
    """Return the commands that a step such as `run-s lint test:*` stands for."""
    match = re.fullmatch(_RUNS_SEVERAL, step)
    commands: list[str] = []
    with suppress_and_log(ValueError, re.error):
        words = shlex.split(match[2]) if match else []
        for before, word in zip(["", *words], words, strict=False):
            if word.startswith("-") or (
                re.fullmatch("-[ncpsm]|--(names|prefix.*|success)", before) and "conc" in step
            ):
                continue
            short = re.fullmatch(r"(?:npm|pnpm|yarn|bun):(.*)", word)
            if match and match[1].startswith("conc") and not short:
                commands.append(word)
                continue
            glob, _, args = (short[1] if short else word).partition(" ")
            # One star stops at a colon.
            regex = (
                glob[1:-1]
                if glob[:1] == "/"
                else "^"
                + re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", ".*" if short else "[^:]*")
                + "$"
            )
            commands += [f"npm run {name} {args}" for name in scripts if re.search(regex, name)]
    return commands


def runner_of(step: str) -> str | None:
    """Return the JavaScript runner that a step starts, which may be the type checker."""
    if re.search(_TYPE_CHECK, step):
        return TSC
    is_plain = does_nothing(step) or re.match(r"(?:rm|rimraf|mkdir|cp|mv) ", step)
    return None if is_plain else next((name for name in called_by(step) if name in RUNNERS), None)


def is_checker(step: str) -> bool:
    """Return whether a step lints, formats or checks types."""
    return not called_by(step) and re.search(_CHECKER, step) is not None


def does_nothing(step: str) -> bool:
    """Return whether a step is one of the shell's own that neither tests nor builds."""
    return re.match(r"\(?(?:echo|exit|true|cd|export|set|unset|:)(?: |$)", step) is not None


def script_for(runner: str, command: str, package: dict[str, Any], found: Found) -> str | None:
    """Return the step of `command` that starts `runner`, after those that prepare for it; None if none does.

    A script with fewer calls than `found.call`, as at an older commit, gives its last.
    """
    steps = steps_of(command, table(package, "scripts"))
    calls = list(dict.fromkeys(step for step in steps if runner_of(step) == runner))
    if not calls:
        return None
    own, text = calls[: found.call or 1][-1], ""
    for step in steps[: steps.index(own)]:
        is_test = runner_of(step) in RUNNERS or set(called_by(step)) - set(RUNNERS)
        if is_test or is_checker(step) or step in found.dropped:
            continue
        if step in found.may_fail:
            text = (
                f"{text.removesuffix(' && ')} || exit ; {step} ; "
                if text.endswith(" && ")
                else f"{text}{step} ; "
            )
        else:
            text += f"{step} && "
    return text + own


def module_folders(root: Path, folder: str) -> list[Path]:
    """Return each node_modules that serves `folder`, nearest first: workspaces hoist their packages."""
    candidates = (root / parent / "node_modules" for parent in upwards_from(folder))
    return [candidate for candidate in candidates if candidate.is_dir()]
