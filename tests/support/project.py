"""A throwaway repository, driven through the real commands."""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import in_process, tools, warm
from support.crashes import assert_no_crash

# Loaded with PYTEST_PLUGINS, from outside the repository, so that tests can tell "ran" from "replayed".
WITNESS = """
import gc, os

# What is loaded by now stays to the end. Searching it for cycles takes a quarter of a short run.
gc.freeze()
# The tests themselves have the usual garbage collector. See `tools.shared_venv`.
gc.set_threshold(700)

def pytest_runtest_setup(item):
    line = f"{item.config.rootpath}\\t{item.nodeid!a}\\n"
    out = os.open({journal!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(out, line.encode())
    os.close(out)
"""

CALC = """
def add(a, b):
    return a + b


def sub(a, b):
    return a - b


def mul(a, b):
    return a * b
"""

TEST_CALC = """
import calc


def test_add():
    assert calc.add(2, 3) == 5


def test_sub():
    assert calc.sub(5, 3) == 2


def test_mul():
    assert calc.mul(2, 3) == 6
"""

SAMPLE = {
    "calc.py": CALC,
    "tests/test_calc.py": TEST_CALC,
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".gitignore": ".venv/\n",
}
# What downloads and toolchains need; nothing else of the caller's environment reaches a test.
INHERITED = ("PIP_", "UV_", "SSL_", "NODE_EXTRA", "REQUESTS_CA", "npm_config_", "TMPDIR", "LANG", "LC_")


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    journal: list
    root: Path

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def counts(self):
        return self.json["counts"]

    @property
    def executed(self):
        """The name of each pytest test that ran anywhere, in order, retries included."""
        return [name for _, name in self.journal]

    @property
    def executed_in_scratch(self):
        return [name for root, name in self.journal if not Path(root).is_relative_to(self.root)]

    def names(self, key):
        """The last part of each id under a JSON key, sorted."""
        return sorted(item["id"].rpartition("::")[2] for item in self.json[key])

    @property
    def verdicts(self):
        """Verdict -> names, for the verdicts that have any."""
        keys = {verdict: f"{verdict}_failures" for verdict in ("new", "unchanged", "changed", "resolved")}
        keys |= {verdict: verdict for verdict in ("flaky", "silenced", "removed")}
        return {verdict: self.names(key) for verdict, key in keys.items() if self.json[key]}


def _start(argv, cwd, env, stdin):
    text = {"text": True, "errors": "surrogateescape"}
    return subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=600, **text)


class Project:
    default_settings = None
    """What `init` commits as .tbase.toml, unless its files hold one."""

    def __init__(self, top, name="repo"):
        self.top = Path(top).resolve()
        self.root = self.top / name
        self.home = self.top / "tbase-home"
        self.journal = self.top / "journal"
        for folder in (self.root, self.top / "home", self.top / "witness", self.home / "cache"):
            folder.mkdir(parents=True, exist_ok=True)
        (self.top / "witness/witness.py").write_text(WITNESS.replace("{journal!r}", repr(str(self.journal))))
        (self.top / "home/.gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.com\n[advice]\ndetachedHead = false\n[gc]\nauto = 0\n"
            "[maintenance]\nauto = false\n"
            # Or each commit of a scenario with hooks would start a background run.
            "[tbase]\nahead = false\n"
            # The witness writes outside the checkout. See `as_a_new_user`.
            "isolated = true\n"
        )
        # Compiling pytest anew for each test would double the suite's time.
        if not (self.home / "cache/pycache").exists():
            (self.home / "cache/pycache").symlink_to(tools.bytecode_cache())
        self.env = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)} | {
            "HOME": str(self.top / "home"),
            "TBASE_HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONPATH": str(self.top / "witness"),
            "PYTEST_PLUGINS": "witness",
        }
        self._usual_env = dict(self.env)
        self.activate(tools.shared_venv())

    def as_a_new_user(self):
        """Goes back to tbase's defaults: commits are judged in the background, under the guard."""
        self.git("config", "--global", "--remove-section", "tbase")
        del self.env["PYTEST_PLUGINS"], self.env["PYTHONPATH"]
        return self

    def use_tiny_runner(self):
        """Makes `init` choose `tiny_runner.py`. A commit with settings of its own goes back to pytest."""
        source = Path(__file__).with_name("tiny_runner.py").read_text()
        program = self.top / "bin/run-tests"
        program.write_text(f"#!{sys.executable} -ISB\n{source}\nmain({str(self.journal)!r}, sys.argv[1])\n")
        program.chmod(0o755)
        self.default_settings = 'retries = 0\ncommand = ["run-tests", "{report}"]\n'

    def activate(self, venv):
        """Makes `venv` the active environment; None leaves none active."""
        commands = self.top / "bin"
        if not commands.exists():
            commands.mkdir()
            for name in ("git-tbase", "pre-commit", "prek", "uv"):
                (commands / name).symlink_to(tools.BIN / name)
        inherited = [entry for entry in tools.search_path() if Path(entry) != tools.BIN]
        self.env["PATH"] = os.pathsep.join([*([f"{venv}/bin"] if venv else []), str(commands), *inherited])
        self.env.pop("VIRTUAL_ENV", None)
        if venv:
            self.env["VIRTUAL_ENV"] = str(venv)

    def init(self, files=SAMPLE, branch="main", options=()):
        self.git("init", "-q", "-b", branch, *options)
        if self.default_settings:
            self.write({".tbase.toml": self.default_settings})
        self.commit(files)
        return self

    def at(self, root):
        """The same user and store, in another worktree or clone."""
        other = object.__new__(Project)
        other.__dict__ = {**self.__dict__, "root": Path(root), "env": dict(self.env)}
        return other

    def write(self, files):
        """Path -> text (dedented), bytes, or None to delete."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_text(textwrap.dedent(content).lstrip("\n"))

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def switch(self, branch, new=False):
        self.git("switch", "-q", *(["-c"] if new else []), branch)

    def add_remote(self, name="origin"):
        """A bare remote that has the current branch as its HEAD."""
        remote, branch = self.top / f"{name}.git", self.git("branch", "--show-current")
        self.git("clone", "-q", "--bare", ".", remote)
        self.git("remote", "add", name, remote)
        self.git("fetch", "-q", name)
        self.git("remote", "set-head", name, branch)
        return remote

    def run(self, *argv, cwd="", env=None, stdin="", may_crash=False, start_with=_start):
        """Runs any command. A crash of tbase fails the test, also behind a hook, unless `may_crash`."""
        start = len(self.witnessed())
        done = start_with([str(arg) for arg in argv], self.root / cwd, self.env | (env or {}), stdin)
        run = Run(done.returncode, done.stdout, done.stderr, self.witnessed()[start:], self.root)
        if not may_crash:
            assert_no_crash(run.output)
        return run

    def witnessed(self):
        """(root, name) for every pytest test that has run so far."""
        return [(root, id.rpartition("::")[2]) for root, id in self._journal_entries()]

    def witnessed_ids(self):
        return [id for _, id in self._journal_entries()]

    def _journal_entries(self):
        lines = self.journal.read_text().splitlines() if self.journal.exists() else []
        return [(root, id[1:-1]) for root, id in (line.split("\t") for line in lines)]

    def git(self, *args, **options):
        run = self.run("git", *args, **options)
        assert run.status == 0, run.output
        return run.stdout.strip()

    def tbase(self, *args, **options):
        """Runs a command of tbase's, by a fork if that can stand in. `run("git", "tbase")` never forks."""
        # git itself answers --help.
        if "--help" not in args and warm.can_stand_in(self.env | (options.get("env") or {}), self._usual_env):
            run = self.run(*args, start_with=warm.run, **options)
        else:
            run = self.run("git", "tbase", *args, **options)
        # With -v, the runner's own output goes to stderr too.
        if "-v" not in args and not options.get("may_crash"):
            assert "Traceback (most recent call last)" not in run.stderr, run.stderr
        return run

    def delta(self, *args, **options):
        return self.tbase("delta", "--json", *args, **options)

    def baseline(self, *args, **options):
        run = self.tbase("baseline", "--json", *args, **options)
        assert run.status == 0, run.output
        return run

    def start_feature(self, files):
        """Commits `files`, records the baseline, and switches to a new branch."""
        self.commit(files)
        self.baseline()
        self.switch("feature", new=True)

    def status(self):
        return self.tbase("status", "--json").json

    def push(self, *args, **options):
        return self.run("git", "push", *(args or ("origin", "HEAD")), **options)

    def wait_for_recorder(self):
        wait_until(lambda: not in_process.is_recording(self))

    def stored(self):
        """Everything in the store, to compare before and after."""
        dump = []
        for path in sorted(self.home.glob("state/*/*.sqlite")):
            with closing(sqlite3.connect(path)) as database:
                dump += database.iterdump()
        return dump

    def bytes_on_disk(self):
        """A digest of every file in the worktree and `.git`."""
        return {
            str(path.relative_to(self.root)): path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self.root.rglob("*")
        }


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
