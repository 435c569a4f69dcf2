"""The command line: its arguments, its commands and all that prints."""

from git_tbase.cli.main import main

__all__ = ["main"]
