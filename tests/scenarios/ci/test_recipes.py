"""The recipes in docs/ci.md."""

import re
import subprocess

import yaml

from support import builds, tools
from support.project import SAMPLE

PAGE = (tools.CHECKOUT / "docs/ci.md").read_text()
(SETTINGS,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


def test_the_github_workflow_passes_actionlint(tmp_path):
    actionlint = tools.tool("actionlint", "actionlint")

    done = subprocess.run([actionlint, "-"], input=GITHUB, cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")


def run_gitlab_job(build, name, **variables):
    """Returns the tests that its script ran."""
    run = build.run("sh", "-ec", "\n".join(yaml.safe_load(GITLAB)[name]["script"]), env=variables)
    assert run.status == 0, run.output
    return run.executed


def test_the_gitlab_jobs_run_only_what_each_change_reaches(empty):
    project = empty.init(SAMPLE | {".tbase.toml": SETTINGS}, branch="trunk")
    project.add_remote()

    def record():
        jobs = {index: builds.gitlab_push(project, "0" * 40) for index in "12"}
        return [
            name
            for index, job in jobs.items()
            for name in run_gitlab_job(job, "tbase-record", CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
        ]

    assert len(record()) == 3
    project.edit("calc.py", "a + b", "b + a")
    project.commit()
    project.push()
    assert record() == ["test_add"]
    project.switch("feature", new=True)
    project.edit("calc.py", "a * b", "b * a")
    project.commit()
    project.push("origin", "HEAD:refs/pull/1/head")

    assert run_gitlab_job(builds.gitlab_request(project, "trunk"), "tbase-gate") == ["test_mul"]
