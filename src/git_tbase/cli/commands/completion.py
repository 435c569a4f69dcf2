"""`git tbase completion SHELL`: prints a script that completes both `git tbase` and `git-tbase`."""

import argparse

import shtab

from git_tbase.cli.arguments import build_parser
from git_tbase.cli.render.console import Console

# Each shell's completion for git looks for a function of this name; shtab's knows only `git-tbase`.
FOR_GIT = {
    "bash": """
_git_tbase() {
  local start=${__git_cmd_idx:-1}
  local COMP_WORDS=("${words[@]:start}") COMP_CWORD=$((cword - start))
  _shtab_git_tbase
  compopt +o nospace 2>/dev/null || :
}
""",
    "zsh": '_git-tbase() { _shtab_git_tbase "$@" }',
}


def run(args: argparse.Namespace, console: Console) -> int:
    parser = build_parser()
    _complete_files(parser)
    script = shtab.complete(parser, args.shell, preamble=FOR_GIT[args.shell])
    console.report({}, script.split("\n"))
    return 0


def _complete_files(parser: argparse.ArgumentParser) -> None:
    """Tell shtab which arguments are file names, in every command."""
    for action in parser._actions:
        if action.metavar == "FILE":
            vars(action)["complete"] = shtab.FILE
        elif isinstance(action.choices, dict):
            for command in action.choices.values():
                _complete_files(command)
