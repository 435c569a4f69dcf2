"""Puts a man page, made from the command-line parser, into the wheel: `git tbase --help` opens it."""

import sys
import tempfile
from pathlib import Path

from argparse_manpage.manpage import Manpage
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ManPageHook(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path.insert(0, str(Path(self.root, "src")))
        from git_tbase.cli.arguments import build_parser

        parser = build_parser()
        parser.man_short_description = self.metadata.core.description
        page = Manpage(parser, format="single-commands-section")
        page.source, page.manual = f"git-tbase {self.metadata.version}", "Git Manual"
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name, "git-tbase.1")
        path.write_text(str(page), encoding="utf-8")
        build_data["shared_data"][str(path)] = f"share/man/man1/{path.name}"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
