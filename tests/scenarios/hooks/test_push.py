import pytest

from support.hooks import WAYS, break_add, configure, configure_published, hook_up, install, recorded, through

pytestmark = pytest.mark.runner("tiny")

SLOW = "import time\n\ndef test_slow():\n    time.sleep(600)\n"


@pytest.fixture(params=WAYS)
def hooked(project, request):
    """A framework gets only the pre-push stage, since it would start twice at each checkout."""
    return hook_up(project, request.param, ["pre-push"])


def blocked(run):
    return run.status != 0 and "tests/test_calc.py::test_add" in run.output and "Push blocked" in run.output


def commit_on(project, branch, broken=False):
    project.switch(branch, new=True)
    if broken:
        break_add(project)
    return project.commit({f"{len(branch)}.md": branch})


def refuses_only_new_failures(project):
    commit_on(project, "harmless")
    accepted = project.push()
    commit_on(project, "breaking", broken=True)
    assert accepted.status == 0 and "1 already failing" in accepted.output, accepted.output
    assert blocked(project.push())
    assert "breaking" not in project.git("ls-remote", "origin")


@pytest.mark.runner("pytest")
def test_native_hook_refuses_only_new_failures(project):
    project.edit("calc.py", "a - b", "b - a")
    project.commit()

    refuses_only_new_failures(hook_up(project, "native"))


@pytest.mark.runner("pytest")
def test_the_published_pre_push_hook_is_enough(project, framework):
    project.edit("calc.py", "a - b", "b - a")
    configure_published(project, framework)
    project.add_remote()
    install(project, framework, ["pre-push"])

    refuses_only_new_failures(project)

    project.switch("harmless")
    assert project.delta().executed == []


def test_the_published_checkout_hook_records(project, framework):
    configure_published(project, framework)
    install(project, framework)

    project.switch("main")

    assert recorded(project) == project.git("rev-parse", "main")


@through("native", "prek")
def test_the_commit_is_judged_once_and_not_the_worktree(hooked):
    hooked.edit(".tbase.toml", "retries = 0", "retries = 1")  # A retry in the worktree would pass.
    hooked.commit()
    commit_on(hooked, "sound")
    break_add(hooked)
    hooked.git("add", "calc.py")
    assert hooked.push("--dry-run", "origin", "sound").executed
    again = hooked.push()
    assert (again.status, again.executed) == (0, [])

    hooked.commit()
    hooked.git("checkout", "main", "--", "calc.py")
    assert blocked(hooked.push())


@pytest.mark.runner("pytest")
def test_the_commits_own_settings_apply(native):
    native.switch("topic", new=True)
    break_add(native)
    native.commit()
    native.commit({".tbase.toml": 'args = ["-k", "not add"]'})

    assert blocked(native.push("origin", "HEAD~1:refs/heads/topic"))
    assert native.push().status == 0


def test_whatever_names_the_commit_it_is_judged(hooked):
    commit_on(hooked, "topic", broken=True)
    hooked.git("tag", "-a", "-m", "release", "v1")
    assert blocked(hooked.push("origin", "HEAD:other-name"))

    hooked.git("switch", "-q", "-c", "elsewhere", "main")
    assert blocked(hooked.push("origin", "topic"))
    assert blocked(hooked.push("origin", "v1"))
    assert "elsewhere" not in hooked.status()["branches"]


def test_a_push_with_the_root_commit_is_judged(hooked):
    hooked.git("init", "-q", "--bare", hooked.top / "new.git")
    hooked.git("remote", "add", "new", hooked.top / "new.git")
    commit_on(hooked, "topic", broken=True)
    hooked.git("switch", "-q", "-c", "elsewhere", "main")

    assert blocked(hooked.push("new", "topic"))
    assert hooked.push("new", "main").status == 0


def test_each_of_several_commits_is_judged_once(native):
    commit_on(native, "first")
    commit_on(native, "second", broken=True)
    native.git("tag", "v1")
    native.git("switch", "-q", "-c", "third", "main")
    native.commit({".tbase.toml": "nonsense = 1"})

    run = native.push("origin", "first", "third", "second", "v1")

    assert blocked(run) and "unknown setting nonsense" in run.output
    assert run.output.count("1 new failure") == 1
    assert "first against main" in run.output


def test_a_framework_has_every_ref_judged(project, framework):
    hook_up(project, framework).git("config", "alias.send", "push -q origin")
    commit_on(project, "first")
    commit_on(project, "second", broken=True)

    assert blocked(project.run("git", "send", "first", "second"))


def test_a_commit_that_the_remote_has_is_judged_when_it_reaches_the_default_branch(native):
    commit_on(native, "topic", broken=True)
    native.push("--no-verify", "origin", "topic")

    assert blocked(native.push("origin", "topic:copy", "topic:main"))


@through("native", "prek")
def test_pushes_that_bring_no_code_run_nothing(hooked):
    commit_on(hooked, "topic", broken=True)
    hooked.push("--no-verify", "origin", "topic", "topic:doomed")
    hooked.git("tag", "-a", "-m", "release", "v1")
    hooked.git("notes", "add", "-m", "a note")

    for refspec in (":doomed", "refs/notes/commits", "topic", "v1"):
        run = hooked.push("origin", refspec)
        assert (run.status, run.executed) == (0, []), run.output


@pytest.mark.runner("pytest")
def test_a_branch_of_pages_is_let_through_but_not_one_with_tests(native):
    native.git("switch", "-q", "--orphan", "gh-pages")
    native.commit({"index.html": "hello"})
    native.git("tag", "file", "HEAD:index.html")
    run = native.push("origin", "gh-pages", "file")
    assert run.status == 0 and "gh-pages has a history of its own and no tests" in run.output

    native.commit({"tests/test_page.py": "def test_page():\n    assert False\n"})
    assert "test_page" in native.push().output
    assert native.git("rev-parse", "origin/gh-pages") == native.git("rev-parse", "HEAD~1")


def test_a_push_that_cannot_be_measured_is_blocked(native):
    native.commit({"tests/test_exit.py": "import os\n\ndef test_exit():\n    os._exit(0)\n"})

    run = native.push()

    assert run.status != 0 and "git push --no-verify" in run.output


@through("pre-commit")
def test_a_spent_budget_lets_the_push_go_on(hooked):
    hooked.git("config", "tbase.push-budget", "2")
    hooked.commit({"tests/test_slow.py": SLOW})

    run = hooked.push()

    assert run.status == 0 and "not checked" in run.output, run.output


def test_the_budget_is_for_the_whole_push(native):
    native.git("config", "tbase.push-budget", "3")
    for branch in ("first", "second"):
        native.switch(branch, new=True)
        native.commit({"tests/test_a.py": f"{SLOW}    assert {branch!r}\n"})

    run = native.push("origin", "first", "second")

    assert run.status == 0 and run.executed.count("test_slow") <= 1


@pytest.mark.runner("pytest")
def test_under_a_budget_the_likeliest_failures_run_first(project):
    slow = "import calc, time\n\ndef test_slow():\n    time.sleep(4 if calc.add(0, 0) == 0 else 600)\n"
    project.commit({"tests/test_a.py": slow, ".tbase.toml": "retries = 1"})
    project.baseline()
    hook_up(project, "native").git("config", "tbase.push-budget", "8")
    commit_on(project, "topic", broken=True)

    run = project.push()

    assert run.executed[0] == "test_add"
    assert blocked(run)


def test_running_the_stage_by_hand_judges_the_head(project, framework):
    configure(project, framework)
    commit_on(project, "topic", broken=True)

    assert blocked(project.run(framework, "run", "--hook-stage", "pre-push"))


@pytest.mark.parametrize("name", ["$(touch${IFS}pwned)'\";`x`", "naïve/\u2028/\udcff"])
def test_hostile_branch_names_stay_text(empty, name):
    project = empty.init(branch=name)
    hook_up(project, "native")
    project.switch(name)
    assert recorded(project, name)

    commit_on(project, f"{name}-2".replace("\udcff", "x"), broken=True)

    assert blocked(project.push("origin", f"HEAD:{name}"))
    assert not list(project.top.rglob("pwned"))
