"""A PostgreSQL server of the test's own, which listens on a private socket alone."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import tools

# PostgreSQL refuses to run as root.
USER = "nobody" if os.getuid() == 0 else None


def program(name):
    """Debian keeps the server's programs off PATH."""
    return next(iter(sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))), None) or tools.need(name)


@contextmanager
def postgres():
    """Gives the socket's folder. The user `postgres` needs no password there."""
    initdb, pg_ctl = program("initdb"), program("pg_ctl")
    # Not under pytest's folder: a socket's path must be short, and that user must reach it.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if USER:
            shutil.chown(folder, USER)

        def run(*argv):
            subprocess.run([*argv, "-D", f"{folder}/data"], cwd=folder, user=USER, check=True, env={})

        run(initdb, "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8")
        run(pg_ctl, "start", "--wait", "-l", "log", "-o", f"-F -k {folder} -c listen_addresses=")
        try:
            yield folder
        finally:
            run(pg_ctl, "stop", "--wait", "--mode=immediate")
