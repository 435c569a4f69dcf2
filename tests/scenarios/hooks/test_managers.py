"""Hook managers, their recipes in docs/hooks.md, and wrappers that drop git's input."""

import json
import os
import re
import subprocess

import pytest

from support import tools
from support.hooks import break_add, script, use_git

pytestmark = pytest.mark.runner("tiny")

PAGE = (tools.CHECKOUT / "docs/hooks.md").read_text()
BLOCKS = re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL)
INSTALL = {"lefthook": ["lefthook", "install"], "husky": ["husky"], "simple-git-hooks": ["simple-git-hooks"]}
SPY = 'cat > "$HOME/seen"; exit 0'
# Each has a pre-push hook of the user's, which reads git's input.
SETTINGS = {
    "lefthook": {
        "lefthook.yml": "pre-push:\n  scripts:\n    mine:\n      runner: sh\n      use_stdin: true\n",
        ".lefthook/pre-push/mine": SPY,
    },
    "husky": {".husky/pre-push": SPY},
    "simple-git-hooks": {"package.json": json.dumps({"simple-git-hooks": {"pre-push": SPY}})},
}
NO_INPUT = "the hook got no refs on stdin"


def add_managers_to_path(project):
    tools.need("node")

    def install(folder):
        (folder / "package.json").write_text("{}")
        command = [tools.need("npm"), "install", "--no-audit", "--no-fund", "--ignore-scripts", *INSTALL]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    project.env["PATH"] += f":{tools.cached('npm-three-hook-managers', install)}/node_modules/.bin"


def follow_recipe(project, manager):
    for path, text in BLOCKS:
        if manager in path:
            project.write({path: text})
            (project.root / path).chmod(0o755)
    project.commit()


def hook_problems(project):
    checks = project.tbase("doctor", "--json").json["checks"]
    return [check["problem"]["cure"] for check in checks if check["name"] == "hooks" and check["problem"]]


@pytest.fixture(params=INSTALL)
def manager(project, request):
    add_managers_to_path(project)
    project.git("config", "tbase.record", "off")
    return request.param


@pytest.mark.parametrize("manager", ["lefthook", "husky"], indirect=True)
def test_the_recipe_gates_every_push_and_doctor_knows_it(project, manager):
    follow_recipe(project, manager)
    project.add_remote()
    assert hook_problems(project) == [{"lefthook": "lefthook install", "husky": "npx husky"}[manager]]
    assert project.run(*INSTALL[manager]).status == 0
    assert hook_problems(project) == []
    project.switch("topic", new=True)
    break_add(project)
    project.commit()

    up_to_date = project.push("origin", "main")
    project.switch("main")
    breaking = project.push("origin", "topic")

    assert (up_to_date.status, up_to_date.executed, "tbase:" in up_to_date.output) == (0, [], False)
    assert (breaking.status, "test_add" in breaking.output, NO_INPUT in breaking.output) == (1, True, False)


def test_a_new_git_keeps_the_gate_out_of_the_managers_reach(project, manager):
    use_git(project, has_config_hooks=True)
    project.tbase("install")
    project.commit(SETTINGS[manager])
    assert f"{manager} may drop tbase's hooks" in project.tbase("doctor").stderr

    run = project.tbase("install", "--json")

    assert project.run(*INSTALL[manager]).status == 0
    assert (run.json["config_hooks"], hook_problems(project)) == (True, [])


def test_an_old_git_gets_the_gate_through_the_managers_settings_if_asked(project, manager):
    use_git(project, has_config_hooks=False)
    project.commit(SETTINGS[manager])
    project.add_remote()

    unasked = project.tbase("install", "--json")
    assert (unasked.status, unasked.json["error"]["message"].split()[0]) == (2, manager)
    assert 'git tbase hook pre-push "$@"' in unasked.json["error"]["cure"].replace("\\", "")
    assert project.git("status", "--porcelain") == ""

    assert "no push is checked until you run" in project.tbase("install", "--edit").stderr
    assert project.run(*INSTALL[manager]).status == 0
    again = project.tbase("install", "--json").json
    assert (again["edited"], again["warnings"]) == ([], [])
    project.switch("topic", new=True)
    commit = project.commit()
    assert project.push().status == 0
    assert commit in (project.top / "home/seen").read_text()
    break_add(project)
    project.commit()
    breaking = project.push()
    assert (breaking.status, "test_add" in breaking.output, NO_INPUT in breaking.output) == (1, True, False)
    assert f"{manager} still runs tbase" in project.tbase("uninstall").stderr


@pytest.mark.parametrize("answer", ["y", ""])
def test_install_asks_a_person_before_it_edits(project, answer):
    use_git(project, has_config_hooks=False)
    project.commit(SETTINGS["husky"])
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())

    command = [tools.BIN / "git-tbase", "install"]
    done = subprocess.run(command, cwd=project.root, env=project.env, stdin=terminal, stderr=terminal)

    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, project.git("diff", "--name-only")) == (
        (0, ".husky/pre-push") if answer else (2, "")
    )


def test_a_wrapper_that_drops_input_and_arguments_is_still_a_gate(project):
    project.add_remote()
    project.switch("topic", new=True)
    break_add(project)
    project.commit()
    script(project.root / ".git/hooks/pre-push", "git tbase hook pre-push </dev/null")

    up_to_date = project.push("origin", "main")
    project.switch("main")
    breaking = project.push("origin", "topic")

    assert (up_to_date.status, up_to_date.output) == (0, "Everything up-to-date\n")
    assert (breaking.status, "test_add" in breaking.output, NO_INPUT in breaking.output) == (1, True, True)
