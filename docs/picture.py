"""Draws blocked-push.svg from what examples/demo.sh prints on a terminal: python docs/picture.py"""

import io
import os
import pty
import re
from pathlib import Path

from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).resolve().parent
screen = bytearray()


def keep(terminal: int) -> bytes:
    data = os.read(terminal, 4096)
    screen.extend(data)
    return data


os.environ.update(TERM="xterm-256color", COLUMNS="90")
pty.spawn([str(DOCS.parent / "examples/demo.sh")], keep)
last_push = "$ git push" + screen.decode().replace("\r\n", "\n").rpartition("$ git push")[2]
# What a redrawn progress line wiped is not on the screen.
lines = [line.rpartition("\x1b[2K")[2] for line in last_push.rstrip().split("\n") if "so far" not in line]
console = Console(record=True, width=90, file=io.StringIO())
console.print(Text.from_ansi("\n".join(lines)))
svg = console.export_svg(title="", unique_id="push")
(DOCS / "blocked-push.svg").write_text(re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL))
