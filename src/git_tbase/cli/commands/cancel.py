"""`git tbase cancel`: stops a background recording."""

import argparse
from pathlib import Path

from git_tbase.cli.render.console import Console
from git_tbase.git.repository import discover
from git_tbase.hooks.background import control
from git_tbase.system.folders import folders_for


def run(args: argparse.Namespace, console: Console) -> int:
    cancelled = control.cancel(folders_for(discover(Path.cwd()).common_dir))
    line = "stopped the recording" if cancelled else "nothing is being recorded"
    console.report({"cancelled": cancelled}, [f"tbase: {line}"])
    return 0
