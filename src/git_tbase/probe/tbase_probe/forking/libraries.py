"""Under `watch`: a process that keeps libraries loaded, never the project's code, and forks for each save.

A run in a new process lists the libraries that its loading imports. `languages/python/runs/libraries.py` then
starts the same command again, which stops where the project's code would begin, and imports those.
"""

from __future__ import annotations

import fcntl
import importlib
import json
import os
import posix
import shutil
import signal
import sys
from _thread import _count
from typing import Any, NoReturn

from ..plan import Plan
from ..report.modules import module_files
from ..tracing.project_paths import ProjectPaths
from ..watching.start import running_watcher
from . import Unsafe
from .chance import Chance
from .descriptors import Descriptors
from .files import WrittenFiles, stamp_of
from .preloading import Hidden, Importer, Step, is_library
from .server import READY, serve

LIST = "libraries.json"
PATIENCE = 120
"""Seconds for all the imports. Nobody watches this process meanwhile."""


class Listing:
    """A finder that notes the order in which imports begin."""

    def __init__(self, plan: Plan) -> None:
        self.folder, self.paths = plan.folder, ProjectPaths(plan.root)
        self.sought: dict[str, None] = {}
        self.variables = dict(vars(os.environ)["_data"])
        self.is_late = any(map(self.paths.inside, module_files().values()))
        """Some of the project's code has run already, as a plugin or a script."""
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.sought[name] = None

    def finish(self) -> None:
        """The tests have loaded."""
        sys.meta_path.remove(self)
        files, now = module_files(), vars(os.environ)["_data"]
        listed = {
            "modules": [
                one for one in self.sought if one in files and is_library(one, files[one], self.paths)
            ],
            "project": sorted({one.partition(".")[0] for one in files if self.paths.inside(files[one])}),
            "changing": sorted({os.fsdecode(key) for key, _ in now.items() ^ self.variables.items()}),
        }
        if not self.is_late:
            with open(f"{self.folder}/{LIST}", "w") as file:
                json.dump(listed, file)


def keep_libraries(plan: Plan, channel: int, chance: Chance) -> Hidden:
    """Import the listed libraries, and wait. Return in each fork; this process ends when tbase hangs up."""

    def give_up(culprit: str) -> NoReturn:
        try:
            with open(f"{plan.folder}/stale", "w") as file:
                file.write(culprit)
        finally:
            posix._exit(1)

    try:
        # If tbase hangs up meanwhile, SIGIO ends this process and its children.
        fcntl.fcntl(channel, fcntl.F_SETOWN, -posix.getpgrp())
        fcntl.fcntl(channel, fcntl.F_SETFL, os.O_ASYNC)
        signal.alarm(PATIENCE)
        output = posix.fstat(1)
        steps = _import_all(plan)
        chance.stop()
        chance.check()
        stamps = {file: stamp_of(file) for file in module_files().values()}
        hidden = Hidden(steps, give_up)
        # Each fork's trace goes on from what the tracer has written so far.
        _trace_as(plan, 0)
        traces = WrittenFiles([f"{plan.folder}/traces"], [plan.folder])
        descriptors = Descriptors(output, channel)
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        shutil.rmtree(plan.folder)
        signal.alarm(0)
        fcntl.fcntl(channel, fcntl.F_SETFL, 0)
        posix.write(channel, READY % posix.getpgrp())
        pipe = serve(channel)
        traces.put_back()
        descriptors.reopen(pipe)
        posix.close(pipe)
    except BaseException:  # tbase sees that this process is gone, and does without it.
        posix._exit(1)
    if any(stamp_of(file) != stamp for file, stamp in stamps.items()):
        give_up("")
    chance.renew()
    importlib.invalidate_caches()
    _trace_as(plan, posix.getpid())
    sys.meta_path.insert(0, hidden)
    return hidden


def _trace_as(plan: Plan, pid: int) -> None:
    """Let only the process with this id write to the tracer's stream."""
    if plan.traced:
        from ..tracing.tracer import tracer

        tracer().recorder.stream.pid = pid


def _import_all(plan: Plan) -> list[Step]:
    """Import those of the listed modules that do not depend on the project. Forks try them out first."""
    with open(f"{plan.folder}/{LIST}", "rb") as file:
        listed = json.load(file)
    paths = ProjectPaths(plan.root)
    if _count() or any(map(paths.inside, module_files().values())):
        raise Unsafe("a plugin has started a thread, or is the project's")
    if plan.traced:
        from ..tracing.session import start_tracer

        start_tracer()
    importer = Importer(paths, running_watcher(), listed["project"], [*listed["changing"], "TBASE_SLOT"])
    names = listed["modules"]
    while rejected := _try_out(importer, names):
        names = [name for name in names if name not in rejected]
    steps = [importer.load(name) for name in names if name not in sys.modules]
    if not all(steps):
        raise Unsafe("an import went differently the second time")
    return list(filter(None, steps))


def _try_out(importer: Importer, names: list[str]) -> Any:
    """Return the names that `importer` rejects. One that it rejects may hide another."""
    reading, writing = posix.pipe()
    if not (pid := posix.fork()):
        try:
            signal.alarm(PATIENCE)
            if tracing := sys.modules.get("tbase_probe.tracing.session"):
                tracing.stop_tracing()
            rejected = [name for name in names if name not in sys.modules and not importer.load(name)]
            with open(writing, "w") as answer:
                json.dump(rejected, answer)
        finally:
            posix._exit(0)
    posix.close(writing)
    with open(reading, "rb") as answer:
        text = answer.read()
    posix.waitpid(pid, 0)
    return json.loads(text)
