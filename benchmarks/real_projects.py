"""Gates pushes to real projects, with tbase installed as users install it.

    python benchmarks/real_projects.py [--project NAME] [--source wheel|git] [--way native|pre-commit]

Each project gets a fault on its default branch, and no tbase settings. What tbase says is checked
against plain pytest. The git URL is that of this checkout, so it installs what is committed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from projects import PROJECTS, UV, Checkout, prepare, run

CHECKOUT = Path(__file__).resolve().parents[1]
SOURCES = ("wheel", "git")
WAYS = ("native", "pre-commit")
MANIFEST = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())


class Fault(NamedTuple):
    file: str
    right: str
    wrong: str


# The old fault, and the one that a branch brings.
FAULTS = {
    "jinja2": (
        Fault(
            "src/jinja2/filters.py",
            "len(_word_re.findall(soft_str(s)))",
            "len(_word_re.findall(soft_str(s))) + 1",
        ),
        Fault("src/jinja2/filters.py", "soft_str(s).upper()", "soft_str(s).title()"),
    ),
    "click": (
        Fault("src/click/utils.py", '" ".join(words)  # no truncation needed', '"_".join(words)  # cut'),
        Fault("src/click/termui.py", "return strip_ansi(text)", "return strip_ansi(text) + '!'"),
    ),
    "sqlparse": (
        Fault("sqlparse/utils.py", "val = val[1:-1]", "val = val[1:]"),
        Fault("sqlparse/__init__.py", "str(stmt).strip() for", "str(stmt) for"),
    ),
}

LIST_FAILURES = """
import json, sys, pytest
class Plugin:
    failed = set()
    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failed.add(report.nodeid)
pytest.main(["-q", "-p", "no:cacheprovider"], [Plugin()])
print(json.dumps(sorted(Plugin.failed)))
"""


class Missed(Exception):
    pass


def expect(condition: object, evidence: object) -> None:
    if not condition:
        raise Missed(evidence)


@cache
def installed(source: str, top: Path) -> tuple[Path, dict[str, Any]]:
    """A folder with git-tbase and pre-commit alone, and the entry for .pre-commit-config.yaml."""
    folder = top / source
    if source == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", folder, CHECKOUT)
        url = next(folder.glob("*.whl")).as_uri()
        repo = {"repo": "local", "hooks": [hook | {"additional_dependencies": [url]} for hook in MANIFEST]}
    else:
        commit = run("git", "-C", CHECKOUT, "rev-parse", "HEAD")
        url = f"git+{CHECKOUT.as_uri()}@{commit}"
        repo = {"repo": CHECKOUT.as_uri(), "rev": commit, "hooks": [{"id": hook["id"]} for hook in MANIFEST]}
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    run(*UV, "pip", "install", "--python", folder / "venv/bin/python", f"git-tbase[pre-commit] @ {url}")
    (folder / "bin").mkdir()
    for name in ("git-tbase", "pre-commit"):
        (folder / "bin" / name).symlink_to(folder / "venv/bin" / name)
    return folder / "bin", repo


@dataclass
class User:
    checkout: Checkout
    env: dict[str, str]

    def attempt(self, *argv: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(argv, cwd=self.checkout.root, env=self.env, capture_output=True, text=True)

    def do(self, *argv: str | Path) -> str:
        done = self.attempt(*argv)
        expect(done.returncode == 0, done.stdout + done.stderr)
        return done.stdout.strip()

    def ask(self, command: str) -> Any:
        return json.loads(self.attempt("git", "tbase", command, "--json").stdout)

    def status_when_idle(self) -> Any:
        """Wait for the background work, whose job exists by the time that a hook returns."""
        while (status := self.ask("status"))["recording"]:
            time.sleep(1)
        return status

    def commit(self, file: str, old: str, new: str) -> None:
        path = self.checkout.root / file
        expect(old in path.read_text(), f"{file} does not hold {old}")
        path.write_text(path.read_text().replace(old, new, 1))
        self.do("git", "commit", "-qam", f"Edit {file}")

    def branch_off(self, branch: str, *edit: str) -> None:
        self.do("git", "switch", "-qc", branch, "main")
        self.commit(*edit)

    def push(self, branch: str) -> tuple[bool, str]:
        done = self.attempt("git", "push", "origin", branch)
        return done.returncode == 0, done.stdout + done.stderr

    def failing(self) -> set[str]:
        """By plain pytest."""
        return set(json.loads(self.do(self.checkout.python, "-B", "-c", LIST_FAILURES).splitlines()[-1]))

    def files(self) -> set[Path]:
        """Ignored ones too."""
        paths = (path.relative_to(self.checkout.root) for path in self.checkout.root.rglob("*"))
        return {path for path in paths if path.parts[0] != ".git"}


def set_up(name: str, source: str, way: str, top: Path) -> User:
    programs, repo = installed(source, top)
    folder = top / f"{name}-{source}-{way}"
    others = [entry for entry in os.get_exec_path() if not Path(entry, "git-tbase").exists()]
    env = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"} | {
        "PATH": os.pathsep.join([str(programs), *others]),
        "TBASE_HOME": str(folder / "tbase"),
        "PRE_COMMIT_HOME": str(top / "pre-commit"),
    }
    user = User(prepare(name, folder / name), env)
    if way == "pre-commit":
        config = {"default_install_hook_types": [hook["stages"][0] for hook in MANIFEST], "repos": [repo]}
        (user.checkout.root / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
        user.do("git", "add", "-f", ".pre-commit-config.yaml")
    user.commit(*FAULTS[name][0])
    user.do("git", "clone", "-q", "--bare", ".", folder / "origin.git")
    user.do("git", "remote", "add", "origin", folder / "origin.git")
    user.do("git", "fetch", "-q", "origin")
    user.do("git", "switch", "-qc", "start")
    user.do(
        *(("git", "tbase", "install") if way == "native" else ("pre-commit", "install", "--install-hooks"))
    )
    return user


def ids(report: Any, key: str) -> set[str]:
    return {item["id"] for item in report[key]}


def steps(user: User, old: Fault, new: Fault) -> Iterator[str]:
    already = user.failing()
    files = user.files()

    user.do("git", "switch", "-q", "main")
    status = user.status_when_idle()
    entry = status["branches"].get("main", {})
    expect(entry.get("commit") == user.do("git", "rev-parse", "main"), status)
    expect(entry["failures"] == len(already) > 0, (entry, already))
    yield f"a checkout recorded {entry['tests']} tests, {entry['failures']} failing"

    # This push and the last come at once, and take over from the work ahead.
    user.branch_off("harmless", new.file, new.right, new.right.replace(")", " )", 1))
    accepted, output = user.push("harmless")
    expect(accepted and f"{len(already)} already failing" in output, output)
    yield "a harmless branch was pushed"

    user.branch_off("breaking", *new)
    ahead = (status := user.status_when_idle())["ahead"]
    broken = user.failing() - already
    expect(ahead and ahead["commit"] == user.do("git", "rev-parse", "HEAD"), status)
    expect(ids(ahead, "new_failures") == broken, (ahead, broken))
    yield "a breaking commit was judged ahead of its push"

    accepted, output = user.push("breaking")
    expect(not accepted and any(test in output for test in broken), output)
    expect(not user.do("git", "ls-remote", "origin", "breaking"), "the remote has the branch")
    expect(ids(report := user.ask("delta"), "new_failures") == broken, (report, broken))
    yield f"it was refused, for the {len(broken)} tests that it broke"

    user.branch_off("fix", old.file, old.wrong, old.right)
    accepted, output = user.push("fix")
    fixed = already - user.failing()
    expect(accepted and f"{len(fixed)} resolved" in output, output)
    expect(ids(report := user.ask("delta"), "resolved_failures") == fixed, (report, fixed))
    yield f"the fix resolved {len(fixed)}"

    user.status_when_idle()
    expect(user.files() == files, user.files() ^ files)
    expect(not (changes := user.do("git", "status", "--porcelain")), changes)
    yield "nothing was left in the worktree"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--project", choices=PROJECTS, action="append")
    parser.add_argument("--source", choices=SOURCES, action="append")
    parser.add_argument("--way", choices=WAYS, action="append")
    args = parser.parse_args()
    cases = list(product(args.project or PROJECTS, args.source or SOURCES, args.way or WAYS))
    passed = 0
    with tempfile.TemporaryDirectory() as top:
        for name, source, way in cases:
            print(f"{name} {PROJECTS[name][0]}, tbase from {source}, {way} hooks", flush=True)
            user = None
            try:
                user = set_up(name, source, way, Path(top).resolve())
                for number, line in enumerate(steps(user, *FAULTS[name]), 1):
                    print(f"  {number}. {line}", flush=True)
                passed += 1
            except Missed as missed:
                print(f"  MISSED: {missed}", flush=True)
            finally:
                if user:
                    user.attempt("git", "tbase", "cancel")
    print(f"{passed} of {len(cases)} passed")
    return passed != len(cases)


if __name__ == "__main__":
    sys.exit(main())
