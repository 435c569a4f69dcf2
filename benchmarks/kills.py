"""Kills tbase at random moments, then runs it eight times at once, and checks that no harm was done.

python benchmarks/kills.py [--kills 200] [--seed 1] [--django [--postgres HOST]]

With --django the faults are those of `kills_django.py`. HOST is that of a server with no other databases of
tbase's, on which the user `postgres` needs no password.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from git_tbase.store.store import open_store
from git_tbase.system.folders import folders_for
from kills_django import DjangoTrial
from projects import UV, run

TBASE = Path(sys.executable).with_name("git-tbase")
MODULES = 4
NEWEST = 10
"""Fewer records than tbase keeps when it collects, so none of them may go."""
TEST = "import m{0}\n\ndef test_{0}():\n    assert m{0}.value() > 0\n"
OLD_FAILURE = "def test_old():\n    assert False\n"
# Leaves a process behind, as careless suites do.
CARELESS = """
import subprocess, sys, m0

def test_careless():
    m0.value()
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
"""


class Trial:
    def __init__(self, top: Path, seed: int) -> None:
        self.top, self.root, self.chance = top, top / "repo", random.Random(seed)
        self.faults: Counter[str] = Counter()
        self.edits = 0
        os.environ |= {"TBASE_HOME": str(top / "home"), "VIRTUAL_ENV": str(top / "venv")}
        run(*UV, "venv", "--python", sys.executable, top / "venv")
        run(*UV, "pip", "install", "--python", top / "venv/bin/python", "pytest")
        run("git", "init", "-q", "-b", "main", self.root)
        for key, value in {"user.name": "Benchmark", "user.email": "a@example.com", "gc.auto": "0"}.items():
            self.git("config", key, value)
        for number in range(MODULES):
            self.edit(self.root, number, 1)
            (self.root / f"test_{number}.py").write_text(TEST.format(number))
        (self.root / "test_old.py").write_text(OLD_FAILURE)
        (self.root / "test_careless.py").write_text(CARELESS)
        self.commit()

    def git(self, *args: str | Path) -> str:
        return run("git", "-C", self.root, *args)

    def edit(self, tree: Path, module: int, sign: int) -> None:
        self.edits += 1
        (tree / f"m{module}.py").write_text(f"def value():\n    return {sign * self.edits}\n")

    def commit(self) -> str:
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def check(self, holds: bool, fault: str, detail: object = "") -> None:
        if not holds:
            self.faults[fault] += 1
            print(f"{fault}: {detail}", file=sys.stderr)

    def processes(self) -> dict[int, str]:
        """Those of this trial: each names its folder, for the interpreter or for the recorder's job."""
        lines = (line.split(None, 1) for line in run("ps", "-A", "-ww", "-o", "pid=,args=").splitlines())
        return {int(pid): command for pid, command in lines if f"{self.top}/" in command}

    def recorders(self) -> list[int]:
        return [pid for pid, command in self.processes().items() if "hooks.background.worker" in command]

    def complete_records(self) -> list[str]:
        """The snapshots whose records load, newest first."""
        events = SimpleNamespace(warn=lambda text: self.check(False, "records lost", text))
        with closing(open_store(folders_for(self.root / ".git"), events, writable=False)) as store:
            return [each.snapshot for each in store.headers("default") if each.complete and store.load(each)]

    def repository(self) -> dict[Path, bytes | None]:
        paths = (path for tree in (self.root, *self.top.glob("tree-*")) for path in tree.rglob("*"))
        return {path: path.read_bytes() if path.is_file() else None for path in paths}

    @contextmanager
    def harmless(self) -> Iterator[None]:
        records, before = self.complete_records()[:NEWEST], self.repository()
        yield
        deadline = time.monotonic() + 10
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.1)
        self.check(not left, "children left", left)
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.check(set(records) <= set(self.complete_records()), "records lost")
        self.check(self.repository() == before, "repository changed")

    def judge(self, tree: Path, broken: int) -> None:
        done = subprocess.run([TBASE, "delta", "--json"], cwd=tree, capture_output=True, text=True)
        report = json.loads(done.stdout)
        found = [[each["id"] for each in report.get(f"{kind}_failures", ())] for kind in ("new", "unchanged")]
        expected = [[f"test_{broken}.py::test_{broken}"], ["test_old.py::test_old"]]
        self.check((done.returncode, found) == (1, expected), "wrong verdicts", done.stdout)

    def round(self, victim: str, after: float | None) -> tuple[bool, float]:
        """Kills `victim` `after` seconds. Returns whether it was still running, and how long it ran."""
        self.git("switch", "-q", "main")
        self.edit(self.root, self.chance.randrange(MODULES), 1)
        main, broken = self.commit(), self.chance.randrange(MODULES)

        def break_a_test() -> str:
            self.git("switch", "-q", "-C", f"work-{self.edits}")
            self.edit(self.root, broken, -1)
            return self.commit()

        judges = victim in ("delta", "pre-push", "post-commit")
        refs = f"HEAD {break_a_test()} refs/heads/work {'0' * 40}\n" if judges else ""
        arguments = {
            "pre-push": ["hook", victim, "origin", "url"],
            "post-checkout": ["hook", victim, main, main, "1"],
            "post-commit": ["hook", victim],
        }
        with self.harmless():
            outcome = self.kill(arguments.get(victim, [victim]), refs, after)
        if not judges:
            break_a_test()
        with self.harmless():
            self.judge(self.root, broken)
        return outcome

    def kill(self, arguments: list[str], stdin: str, after: float | None) -> tuple[bool, float]:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        start = time.monotonic()
        with subprocess.Popen([TBASE, *arguments], cwd=self.root, stdin=subprocess.PIPE, **quiet) as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(stdin.encode(), after)
            process.kill()
        killed = process.returncode == -signal.SIGKILL
        # The hook of a checkout or a commit returns at once; what is left to kill is its worker.
        while recorders := self.recorders():
            if after is not None and time.monotonic() >= start + after:
                with suppress(ProcessLookupError):
                    os.kill(recorders[0], signal.SIGKILL)
                    killed = True
            time.sleep(0.02)
        return killed, time.monotonic() - start

    def at_once(self) -> None:
        trees = [self.top / f"tree-{number}" for number in range(MODULES)]
        for number, tree in enumerate(trees):
            self.git("worktree", "add", "-q", "-b", tree.name, tree, "main")
            self.edit(tree, number, -1)
        with self.harmless(), ThreadPoolExecutor(2 * MODULES) as pool:
            list(pool.map(self.judge, trees * 2, [*range(MODULES)] * 2))


def kill_at_random(trial: Trial, wanted: int) -> str:
    """Return what was done."""
    victims = ("baseline", "delta", "post-checkout", "pre-push", "post-commit")
    seconds = {victim: trial.round(victim, None)[1] for victim in victims}
    kills: Counter[str] = Counter()
    while kills.total() < wanted:
        victim = victims[kills.total() % len(victims)]
        if trial.chance.random() < 0.1:  # So that making a scratch checkout is cut short too.
            shutil.rmtree(folders_for(trial.root / ".git").cache, ignore_errors=True)
        killed, took = trial.round(victim, trial.chance.uniform(0, seconds[victim]))
        kills[victim] += killed
        # Aims at the whole of a run, also as the machine gets busier or quieter.
        seconds[victim] = seconds[victim] * 1.02 if killed else took
    trial.at_once()
    each = ", ".join(f"{victim}: {number}" for victim, number in kills.items())
    return f"{kills.total()} kills ({each}), then {2 * MODULES} runs at once in {MODULES} worktrees"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--django", action="store_true")
    parser.add_argument("--postgres", metavar="HOST")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder).resolve(), args.seed)
        if args.django:
            print(DjangoTrial(trial, str(TBASE), args.postgres).run(args.kills))
        else:
            print(kill_at_random(trial, args.kills))
    for fault in ("records lost", "wrong verdicts", "children left", "databases left", "repository changed"):
        print(f"{fault}: {trial.faults[fault]}")
    return 1 if trial.faults else 0


if __name__ == "__main__":
    sys.exit(main())
