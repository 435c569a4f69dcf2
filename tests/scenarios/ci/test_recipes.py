"""The recipes in docs/ci.md."""

import re
import subprocess

import yaml

from support import builds, tools

PAGE = (tools.CHECKOUT / "docs/ci.md").read_text()
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


def test_the_github_workflow_passes_actionlint(tmp_path):
    actionlint = tools.tool("actionlint", "actionlint")

    done = subprocess.run([actionlint, "-"], input=GITHUB, cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")


def run_gitlab_job(build, name, **variables):
    """Its script, after the one line of set-up that installs nothing."""
    jobs = yaml.safe_load(GITLAB)
    script = "\n".join([jobs[".tbase"]["before_script"][-1], *jobs[name]["script"]])
    run = build.run("sh", "-ec", script, env=variables)
    assert run.status == 0, run.output


def test_the_gitlab_jobs_record_a_baseline_that_replays(empty):
    project = empty.init(branch="trunk")
    project.add_remote()
    join = builds.gitlab_push(project, "0" * 40)
    for index in "12":
        build = builds.gitlab_push(project, "0" * 40)
        run_gitlab_job(build, "tbase-record", CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
        artifact = f".tbase-ci/shard-{index}"
        join.write({artifact: (build.root / artifact).read_bytes()})

    run_gitlab_job(join, "tbase-join")
    project.tbase("import", join.root / ".tbase-ci/baseline")

    assert (list(project.status()["branches"]), project.delta().executed) == (["trunk"], [])
