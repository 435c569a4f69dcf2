import os
import shutil
from pathlib import Path

import pytest

from git_tbase.git.repository import discover
from git_tbase.hooks.diagnosis import problems
from support import tools
from support.hooks import break_add, configure, install, recorded, script, use_git

pytestmark = pytest.mark.runner("tiny")

SPY = 'echo "$(basename "$0") $*" >> "$HOME/seen"; cat >> "$HOME/seen"'


def seen(project):
    return (project.top / "home/seen").read_text()


def on_disk(project):
    """Content, modes and links."""
    return project.bytes_on_disk(), {
        path: (path.lstat().st_mode, path.is_symlink() and path.readlink())
        for path in project.root.rglob("*")
    }


def refuses_a_breaking_push(project):
    project.switch("breaking", new=True)
    break_add(project)
    project.commit()
    run = project.push()
    return run.status != 0 and "test_add" in run.output


@pytest.fixture
def hooks(project):
    project.add_remote()
    return project.root / ".git/hooks"


def test_existing_hook_keeps_its_name_arguments_and_input(project, hooks):
    script(hooks / "pre-push", SPY)
    install(project, "native")
    install(project, "native")

    assert refuses_a_breaking_push(project)
    ref, commit = "refs/heads/breaking", project.git("rev-parse", "HEAD")
    assert seen(project) == f"pre-push origin {project.top}/origin.git\nHEAD {commit} {ref} {'0' * 40}\n"


def test_existing_hooks_keep_their_exit_status(project, hooks):
    script(hooks / "pre-push", "exit 7")
    script(hooks / "post-checkout", "exit 5")
    install(project, "native")

    assert project.run(hooks / "pre-push", "origin", "url").status == 7
    assert project.run(hooks / "post-checkout", "a", "b", "0").status == 5


def test_linked_hooks_still_find_their_name_and_neighbours(project, hooks):
    script(project.root / "scripts/dispatch", 'exec "$0.d/$(cat "$(dirname "$0")/../../which")"')
    project.commit({"which": "spy"})
    (hooks / "post-checkout").symlink_to("../../scripts/dispatch")
    (hooks / "post-commit").symlink_to("post-checkout")
    script(hooks / "post-commit.d/spy", 'echo commit >> "$HOME/seen"')
    install(project, "native")
    script(hooks / "post-checkout.d/spy", 'echo checkout >> "$HOME/seen"')

    project.switch("topic", new=True)
    project.commit()

    assert seen(project) == "checkout\ncommit\n"


def test_git_lfs_still_uploads(project, hooks):
    tools.need("git-lfs")
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    install(project, "native")
    project.commit({"big.bin": b"payload"})

    assert project.push().status == 0
    assert [path.read_bytes() for path in project.top.glob("origin.git/lfs/objects/*/*/*")] == [b"payload"]


@pytest.mark.parametrize("before", ["hooks of all kinds", "no folder"])
def test_uninstall_puts_everything_back(project, hooks, before):
    script(hooks / "pre-push", SPY)
    script(hooks / "post-merge", SPY).chmod(0o600)
    (hooks / "post-checkout").symlink_to("nowhere")
    if before == "no folder":
        shutil.rmtree(hooks)
    original = on_disk(project)

    assert len(project.tbase("install", "--json").json["hooks"]) == 5
    install(project, "native")
    assert len(project.tbase("uninstall", "--json").json["hooks"]) == 5

    assert on_disk(project) == original
    assert project.tbase("uninstall", "--json").json["hooks"] == []


@pytest.mark.parametrize("again", [False, True])
def test_an_installation_from_before_the_post_commit_hook(project, hooks, again):
    script(hooks / "pre-push", "true")
    script(hooks / "post-commit", SPY)
    original = on_disk(project)
    install(project, "native")
    earlier = hooks.with_name("hooks.before-tbase") / "post-commit"
    earlier.replace(hooks / "post-commit")
    earlier.symlink_to("../hooks/post-commit")
    assert problems(discover(project.root)) == []

    if again:
        install(project, "native")
    project.run(hooks / "post-commit")
    project.tbase("uninstall")

    assert (seen(project), on_disk(project)) == ("post-commit \n", original)


@pytest.mark.parametrize(("framework", "order"), [("prek", "framework first"), ("pre-commit", "tbase first")])
def test_sharing_the_hook_with_a_framework_judges_once(project, hooks, framework, order):
    script(hooks / "pre-push", SPY)
    configure(project, framework)
    for way in (
        (framework, "native", framework) if order == "framework first" else ("native", framework, "native")
    ):
        install(project, way)
    project.switch("breaking", new=True)
    break_add(project)
    project.commit()

    run = project.push()

    assert run.status != 0
    assert run.output.count("Push blocked") == 1
    assert seen(project).count("refs/heads/breaking") == 1
    project.tbase("uninstall")
    assert SPY in (hooks / "pre-push.legacy").read_text()
    assert "Push blocked" in project.push().output


def test_no_hook_of_the_users_is_ever_lost(project, hooks):
    script(hooks / "pre-push", "echo first")
    install(project, "native")
    script(hooks / "pre-push", "echo second")
    (hooks / "post-merge").write_text((hooks / "post-merge").read_text() + "echo third\n")

    again, removal = project.tbase("install", "--json"), project.tbase("uninstall", "--json")

    assert (again.status, again.json["error"]["code"], len(removal.json["warnings"])) == (
        2,
        "hook-conflict",
        2,
    )
    texts = "".join(path.read_text() for path in hooks.parent.glob("hooks*/*"))
    assert all(f"echo {word}" in texts for word in ("first", "second", "third"))


@pytest.mark.parametrize("folder", [".git/my hooks", "untracked-hooks"])
def test_hooks_path_of_this_clone_is_used(project, hooks, folder):
    project.git("config", "core.hooksPath", folder)
    project.write({".git/info/exclude": "/untracked-hooks/\n"})
    script(project.root / folder / "pre-push", SPY)
    install(project, "native")

    assert project.git("status", "--porcelain") == ""
    assert refuses_a_breaking_push(project)
    assert "refs/heads/breaking" in seen(project)


@pytest.fixture(params=["tracked", "linked", "husky", "shared"])
def foreign_hook(project, hooks, request):
    """The user's pre-push hook, in a folder that tbase must not write."""
    folder = project.top / "shared" if request.param == "shared" else project.root / ".husky"
    hook = script(folder / "pre-push", 'echo ran >> "$HOME/seen"')
    if request.param == "linked":
        shutil.rmtree(hooks)
        hooks.symlink_to(folder)
    elif request.param == "husky":
        script(folder / "_/pre-push", 'sh -e "$(dirname "$0")/../pre-push" "$@"')
        project.write({".husky/_/.gitignore": "*"})
        project.git("config", "core.hooksPath", ".husky/_")
    else:
        project.git(
            "config", "--global" if request.param == "shared" else "--local", "core.hooksPath", folder
        )
    project.commit()
    return hook


@pytest.mark.parametrize("foreign_hook", ["linked", "husky"], indirect=True)
def test_folder_that_is_not_ours_gets_config_hooks(project, foreign_hook):
    use_git(project, has_config_hooks=True)
    original, neighbours = on_disk(project), sorted(foreign_hook.parent.rglob("*"))
    install(project, "native")
    project.tbase("uninstall")
    assert on_disk(project) == original

    assert project.tbase("install", "--json").json["config_hooks"]
    install(project, "native")

    assert sorted(foreign_hook.parent.rglob("*")) == neighbours
    assert refuses_a_breaking_push(project)
    assert seen(project) == "ran\n"


def test_folder_that_is_not_ours_gets_a_line_to_add_on_older_git(project, foreign_hook):
    use_git(project, has_config_hooks=False)
    original = on_disk(project)

    run = project.tbase("install", "--json")

    assert (run.status, on_disk(project)) == (2, original)
    where, line = run.json["error"]["cure"].split("\n")[:2]
    assert str(foreign_hook) in where
    script(foreign_hook, line)
    assert refuses_a_breaking_push(project)


@pytest.mark.runner("pytest")
def test_hooks_find_tbase_with_no_environment_active(project, hooks):
    install(project, "native")
    (project.root / ".venv").symlink_to(tools.shared_venv())
    project.write({".git/info/exclude": ".venv\n"})
    project.env["PATH"] = os.pathsep.join([str(Path(tools.need("git")).parent), os.defpath])
    del project.env["VIRTUAL_ENV"]

    assert refuses_a_breaking_push(project)


@pytest.mark.parametrize("state", ["missing", "broken"])
def test_without_tbase_checkouts_work_and_pushes_say_why_not(native, state):
    program = native.top / "bin/git-tbase"
    program.unlink()
    if state == "broken":
        script(program, "echo 'No module named git_tbase' >&2; exit 1")
    cause = "cannot find git-tbase" if state == "missing" else "No module named git_tbase"

    native.switch("topic", new=True)
    native.switch("main")
    native.commit()
    push = native.push()

    assert push.status != 0 and cause in push.stderr
    program.unlink(missing_ok=True)
    program.symlink_to(tools.BIN / "git-tbase")
    assert cause in native.tbase("status").output
    native.switch("main")
    assert recorded(native) and "failed" not in native.tbase("status").stderr
