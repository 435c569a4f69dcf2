"""`git tbase cancel`: stops a background recording."""

import argparse
from pathlib import Path

from git_tbase.git.repository import discover
from git_tbase.render.console import Console
from git_tbase.store.folders import folders_for
from git_tbase.triggers import recorder


def run(args: argparse.Namespace, console: Console) -> int:
    cancelled = recorder.cancel(folders_for(discover(Path.cwd()).common_dir))
    line = "stopped the recording" if cancelled else "nothing is being recorded"
    console.report({"cancelled": cancelled}, [f"tbase: {line}"])
    return 0
