"""Hooking tbase into a project in each of the ways that users do."""

import hashlib
import json
import shutil
import subprocess
from functools import cache

import pytest
import yaml

from support import tools
from support.project import Project, wait_until

WAYS = ("native", "pre-commit", "prek")
MANIFEST = yaml.safe_load((tools.CHECKOUT / ".pre-commit-hooks.yaml").read_text())
# Only the tests of these two pay for a framework's start at every commit.
STAGES = [hook["stages"][0] for hook in MANIFEST if hook["id"] not in ("tbase-ahead", "tbase-staged")]
CONFIG = ".pre-commit-config.yaml"

# The one run that finds the file `hold` renames it to `held`, and waits until that is gone.
TEST_HOLD = """
import os, time

def test_hold():
    try:
        os.rename({top!r} + "/hold", {top!r} + "/held")
    except FileNotFoundError:
        return
    with open({top!r} + "/holder", "w") as file:
        file.write(str(os.getpid()))
    while os.path.exists({top!r} + "/held"):
        time.sleep(0.05)
"""


def through(*ways):
    """Runs a test that takes `hooked` in these ways only. It gets all three where they differ for it."""
    return pytest.mark.parametrize("hooked", ways, indirect=True)


def configure(project, framework, repo=None):
    """Commits a config with the manifest's hooks: those of `repo`, or else ones that run this checkout."""
    local = {"repo": "local", "hooks": [hook | {"language": "system"} for hook in MANIFEST]}
    project.env["PRE_COMMIT_HOME"] = project.env["PREK_HOME"] = str(project.top / framework)
    project.commit({CONFIG: json.dumps({"repos": [repo or local]}, indent=1)})


def install(project, way, stages=STAGES):
    types = [f"--hook-type={stage}" for stage in stages]
    run = project.tbase("install") if way == "native" else project.run(way, "install", *types)
    assert run.status == 0, run.output


def hook_up(project, way, stages=STAGES):
    """Gives the project a remote that has `main`, and then hooks."""
    if way != "native":
        configure(project, way)
    project.add_remote()
    install(project, way, stages)
    return project


def configure_published(project, framework):
    """Like `configure`, with tbase built and installed by the framework from a repository of its own."""
    repo, home = _published(framework)
    configure(project, framework, repo)
    project.env["PRE_COMMIT_HOME"] = project.env["PREK_HOME"] = str(home)


@cache
def _published(framework):
    listing = [
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        ":!tests",
        ":!benchmarks",
    ]
    names = subprocess.check_output(listing, cwd=tools.CHECKOUT, text=True).split("\0")
    files = {name: path.read_bytes() for name in names if (path := tools.CHECKOUT / name).is_file()}
    key = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:12]

    def build(folder):
        source = Project(folder, "source").init(files)
        hooks = [{"id": hook["id"]} for hook in MANIFEST]
        repo = {"repo": str(source.root), "rev": source.git("rev-parse", "HEAD"), "hooks": hooks}
        (folder / "repo.json").write_text(json.dumps(repo))
        user = Project(folder, "user").init()
        configure(user, framework, repo)
        run = user.run(framework, "install-hooks")
        assert run.status == 0, run.output
        shutil.rmtree(user.root)

    folder = tools.cached(f"{framework}-{key}", build)
    return json.loads((folder / "repo.json").read_text()), folder / framework


def script(path, body, shell="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{shell}\n{body}\n")
    path.chmod(0o755)
    return path


def use_git(project, has_config_hooks):
    git = tools.tool("git", "git") if has_config_hooks else tools.need("git", ">=2.32,<2.54")
    (project.top / "bin/git").symlink_to(git)


def break_add(project):
    project.edit("calc.py", "a + b", "a + b + 1")


def recorded(project, branch="main"):
    """The commit of the branch's entry, once the recorder is done."""
    project.wait_for_recorder()
    return project.status()["branches"].get(branch, {}).get("commit")


class Hold:
    """Adds a test that keeps the next run of the suite waiting."""

    def __init__(self, project):
        self.top = project.top
        project.commit({"tests/test_hold.py": TEST_HOLD.format(top=str(self.top))})
        (self.top / "hold").touch()

    def reached(self):
        """The id of the process that waits."""
        holder = self.top / "holder"
        wait_until(lambda: holder.exists() and holder.read_text())
        return int(holder.read_text())

    def release(self):
        (self.top / "held").unlink()


def process(pid, field):
    """One column of `ps`, or "" if the process is gone."""
    return subprocess.run(
        [tools.need("ps"), "-o", f"{field}=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()


def alive(pid):
    return process(pid, "stat")[:1] not in ("", "Z")
