"""`git tbase install`: adds the native hooks."""

import argparse
from pathlib import Path

from git_tbase.cli.render.console import Console
from git_tbase.git.command import require_version
from git_tbase.git.repository import discover
from git_tbase.hooks.installation import install


def run(args: argparse.Namespace, console: Console) -> int:
    require_version()
    files, in_config = install(discover(Path.cwd()), console)
    lines = [f"tbase: installed {', '.join(file.name for file in files)} in {files[0].parent}"]
    if in_config:
        lines.append("       git's config starts them, so a git older than 2.54 will not")
    console.report({"hooks": [str(file) for file in files], "config_hooks": in_config}, lines)
    return 0
