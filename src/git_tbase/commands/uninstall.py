"""`git tbase uninstall`: removes the native hooks and puts back what was there."""

import argparse
from pathlib import Path

from git_tbase.git.repository import discover
from git_tbase.render.console import Console
from git_tbase.store.folders import folders_for
from git_tbase.triggers import recorder
from git_tbase.triggers.installation import uninstall


def run(args: argparse.Namespace, console: Console) -> int:
    repo = discover(Path.cwd())
    files = uninstall(repo, console)
    recorder.cancel(folders_for(repo.common_dir))
    line = f"removed {', '.join(file.name for file in files)}" if files else "no native hooks were installed"
    console.report({"hooks": [str(file) for file in files]}, [f"tbase: {line}"])
    return 0
