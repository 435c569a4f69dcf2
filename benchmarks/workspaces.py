"""Undoes real commits of a JavaScript workspace, and compares `git tbase delta` with its own tools.

python benchmarks/workspaces.py CLONE [--commits 5] [--regressions 3] [--tsc FOLDER] [--wall]

CLONE is a clean clone whose packages are installed, with Turborepo or pnpm, and no settings for tbase. Each
change undoes a recent commit at the tip, so that one installation and one recording serve all. A regression
undoes only the source of a commit that has tests too. With --tsc, it measures only a suite that checks the
types of FOLDER. Both sides start warm from the tip. Figures are CPU seconds, unless --wall is given.

Exits 1 if tbase misses a regression.
"""

import argparse
import json
import re
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from clones import Clone, refuse
from harness import Run, Shell, show, workbench

TARGET, TSC_TARGET = 0.7, 1.2
BRANCH = ("--branch", "workspace-benchmark")
SOURCE = ":(glob)**/src/**/*.ts*"
TEST_FILE = re.compile(r"(?:^|/)(?:tests?|__tests__)/|\.(?:test|spec)\.")


class Bench:
    """One clone, with tbase's records and the peers' caches in a private folder."""

    def __init__(self, clone: Clone, top: Path, by_wall: bool) -> None:
        self.clone, self.top, self.by_wall = clone, top, by_wall
        self.tip = clone.git("rev-parse", "HEAD")
        self.shell = Shell(clone.root, top / "tbase")
        programs = clone.root / "node_modules/.bin"
        self.shell.env |= {"PATH": f"{self.shell.env['PATH']}:{programs}", "TURBO_TELEMETRY_DISABLED": "1"}
        self.shell.env.pop("CI", None)

    def seconds(self, *runs: Run) -> float:
        return sum(run.seconds if self.by_wall else run.cpu_seconds for run in runs)

    def record(self, *args: str) -> Run:
        self.clone.check_out(self.tip)
        run = self.shell.tbase("baseline", *BRANCH, *args)
        self.shell.save_records()
        return run

    def delta(self, *args: str) -> Run:
        self.shell.restore_records()
        return self.shell.tbase("delta", "--base", self.tip, *BRANCH, *args, expect=(0, 1, 2, 3))

    def undone(self, folder: str = ".", keep_tests: bool = False) -> Iterator[str]:
        """Undo each recent commit to the source that can be, newest first, and yield its subject."""
        git = self.clone.git
        for line in git("log", "--first-parent", "--format=%h %s", self.tip, "--", SOURCE).splitlines()[:-1]:
            commit = line.split()[0]
            paths = git(
                "diff", "--name-only", "--no-renames", f"{commit}^", commit, "--", folder
            ).splitlines()
            code = [path for path in paths if not path.endswith((".json", ".yaml", ".md"))]
            source = [path for path in code if not TEST_FILE.search(path)]
            if not source or (keep_tests and source == code):
                continue
            self.clone.check_out(self.tip)
            patch = self.top / "patch"
            git("diff", f"--output={patch}", commit, f"{commit}^", "--", *(source if keep_tests else code))
            if self.clone.shell.run("git", "apply", "--index", patch).status == 0:
                git("commit", "-q", "-m", f"Undo {line}")
                yield line[:60]

    def peer(self) -> list[Run]:
        """Test what the change affects, as the project's own tool does."""
        if (self.clone.root / "turbo.json").exists():
            return [self._turbo("test", "--affected")]
        # pnpm builds nothing by itself, and a changed package's dependents would import its old build.
        changed = self._listed(f"[{self.tip}]")
        imported = [name for name in changed if self._listed(f"...^{name}", with_tests=True)]
        builds = [self.shell.run("pnpm", "--filter", name, "--if-present", "build") for name in imported]
        return [*builds, self.shell.run("pnpm", "--no-bail", "--filter", f"...[{self.tip}]", "test")]

    def warm_peer(self) -> None:
        """Leave the tip's builds in the worktree and in Turborepo's cache."""
        if (self.clone.root / "turbo.json").exists():
            self._turbo("test")
        else:
            self.shell.run("pnpm", "--recursive", "--if-present", "build")

    def _turbo(self, *args: str) -> Run:
        options = ("--continue", "--no-daemon", f"--cache-dir={self.top / 'turbo'}")
        return self.shell.run("turbo", "run", *args, *options, TURBO_SCM_BASE=self.tip)

    def _listed(self, selector: str, with_tests: bool = False) -> list[str]:
        listing = self.shell.run("pnpm", "--filter", selector, "list", "--depth=-1", "--json").stdout
        packages = json.loads(listing) if listing.startswith("[") else []
        manifests = (json.loads(Path(one["path"], "package.json").read_text()) for one in packages)
        return [one["name"] for one in manifests if not with_tests or "test" in one.get("scripts", {})]


def compare_commits(bench: Bench, count: int) -> None:
    ours = theirs = 0.0
    for subject in islice(bench.undone(), count):
        run, peer = bench.delta(), bench.peer()
        suites = run.json["suites"]
        started = sum(suite["counts"]["ran"] > 0 for suite in suites.values())
        print(
            f"{bench.seconds(run):6.1f}s against {bench.seconds(*peer):6.1f}s  exit {run.status}, theirs"
            f" {peer[-1].status}  {run.json['counts']['ran']:4} of {run.json['counts']['total']} tests,"
            f" {started} of {len(suites)} suites  {subject}",
            flush=True,
        )
        ours, theirs = ours + bench.seconds(run), theirs + bench.seconds(*peer)
    if theirs:
        show("delta / the workspace's own tool", ours / theirs, TARGET, f"{ours:.1f}s against {theirs:.1f}s")


def regressions(bench: Bench) -> Iterator[bool]:
    """Yield, for each real regression, whether tbase named a test. A run of every test decides the others."""
    for subject in bench.undone(keep_tests=True):
        run = bench.delta()
        named = run.json["new_failures"]
        if named or bench.delta("--all").json["new_failures"]:
            first = named[0]["id"][:90] if named else "MISSED"
            print(f"{bench.seconds(run):6.1f}s  {len(named):3} new  {subject}\n{'':17}{first}", flush=True)
            yield bool(named)


def compare_type_checks(bench: Bench, folder: str, count: int) -> None:
    command = "tsc --noEmit --emitDeclarationOnly false"
    settings = f"[suites.default]\nrunner = 'tsc'\nroot = {json.dumps(folder)}\ncommand = '{command}'\n"
    (bench.clone.root / ".tbase.toml").write_text(settings)
    state, warm = bench.top / "tsbuildinfo", bench.top / "warm.tsbuildinfo"
    plain = (*command.split(), "-p", folder, "--incremental", "--tsBuildInfoFile", state)
    bench.record()
    bench.shell.run(*plain)
    shutil.copy(state, warm)
    ours = theirs = 0.0
    bench.shell.tbase("delta", "--all", "--base", bench.tip)  # The worktree has a cache of its own.
    caches = {path: path.read_bytes() for path in bench.shell.home.rglob("cache/**/tsbuildinfo")}
    for subject in islice(bench.undone(folder), count):
        shutil.copy(warm, state)
        for path, content in caches.items():
            path.write_bytes(content)
        run, peer = bench.delta(), bench.shell.run(*plain)
        print(f"{bench.seconds(run):6.1f}s against {bench.seconds(peer):6.1f}s  exit {run.status}  {subject}")
        ours, theirs = ours + bench.seconds(run), theirs + bench.seconds(peer)
    if theirs:
        show(
            "a tsc suite / tsc --incremental", ours / theirs, TSC_TARGET, f"{ours:.1f}s against {theirs:.1f}s"
        )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=5)
    parser.add_argument("--regressions", type=int, default=3)
    parser.add_argument("--tsc", metavar="FOLDER")
    parser.add_argument("--wall", action="store_true")
    options = parser.parse_args()
    with workbench() as top:
        clone = Clone(options.clone.resolve(), top)
        if not (clone.root / "node_modules").is_dir() or (clone.root / ".tbase.toml").exists():
            refuse(f"{clone.root} is not ready", "install its packages, and remove .tbase.toml")
        bench = Bench(clone, top, options.wall)
        with clone.restored():
            clone.git("checkout", "-q", "--detach")
            if options.tsc:
                compare_type_checks(bench, options.tsc, options.commits)
                return 0
            recording = bench.record()
            print(
                f"{bench.seconds(recording):6.1f}s to record {recording.json['counts']['total']} tests",
                flush=True,
            )
            named = list(islice(regressions(bench), options.regressions))
            print(f"{sum(named)} of {len(named)} regressions named", flush=True)
            if options.commits:
                clone.check_out(bench.tip)
                bench.warm_peer()
                compare_commits(bench, options.commits)
    return 0 if all(named) else 1


if __name__ == "__main__":
    sys.exit(main())
