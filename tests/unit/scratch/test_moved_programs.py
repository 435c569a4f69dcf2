import subprocess
from pathlib import Path

import pytest

from git_tbase.scratch.moved_programs import with_programs

MOVED = Path("/tmp/it's $a `b`/bin/python")


@pytest.mark.parametrize("spelling", ["env/bin/python", "'env/bin/python'", '"env/bin/python"'])
def test_the_shell_gets_the_new_path_whatever_the_quotes(spelling):
    command = with_programs(f"true && printf %s {spelling}", {"env/bin/python": MOVED})

    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == str(MOVED)


def test_only_whole_paths_are_replaced():
    command = ("env/bin/python", "myenv/bin/python", "env/bin/python3", "python")

    assert with_programs(command, {"env/bin/python": MOVED, "python": MOVED}) == (str(MOVED), *command[1:])
