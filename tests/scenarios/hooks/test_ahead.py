"""The post-commit hook judges a commit in the background."""

import pytest

from support.hooks import Hold, alive, break_add, hook_up, install, recorded


def switch_on(project):
    project.git("config", "--global", "--unset", "tbase.ahead")
    return project


def verdict(project):
    project.wait_for_recorder()
    return project.status()["ahead"]


def jobs(project):
    return sorted(job.name.split("-")[1] for job in project.home.glob("state/*/recorder/ahead-*.job"))


@pytest.fixture
def topic(native):
    native.switch("topic", new=True)
    return native


@pytest.mark.runner("tiny")
def test_a_breaking_commit_is_named_before_its_push(hooked, request):
    install(hooked, request.node.callspec.params["hooked"], ["post-commit"])
    hooked.switch("topic", new=True)
    break_add(hooked)

    commit = switch_on(hooked).commit()
    hooked.git("checkout", "main", "--", "calc.py")

    assert hooked.status()["recording"]
    ahead = verdict(hooked)
    assert (ahead["commit"], ahead["base"], ahead["status"]) == (commit, hooked.git("rev-parse", "main"), 1)
    assert ahead["new_failures"] == [{"suite": "default", "id": "tests/test_calc.py::test_add"}]
    assert "1 test would block its push" in hooked.tbase("status").stdout
    assert str(hooked.root) not in {root for root, _ in hooked.witnessed()}
    assert hooked.status()["last_push"] is None


def test_the_push_afterwards_runs_nothing_but_the_first_control_of_an_old_failure(project):
    project.edit("calc.py", "a - b", "b - a")
    project.commit()
    hook_up(project, "native").switch("topic", new=True)
    project.edit("calc.py", "a * b", "b * a")
    switch_on(project).commit()
    assert verdict(project)["status"] == 0
    first = project.push()
    assert (first.status, first.executed, first.executed_in_scratch) == (0, ["test_sub"], [])
    project.edit("calc.py", "a + b", "b + a")
    project.commit()
    assert verdict(project)["status"] == 0

    run = project.push()

    assert (run.status, run.executed, "1 already failing" in run.output) == (0, [], True)


def test_a_push_that_comes_sooner_takes_over(topic):
    hold = Hold(switch_on(topic))
    pid = hold.reached()

    run = topic.push()

    assert (run.status, run.executed, alive(pid)) == (0, ["test_hold"], False)
    assert verdict(topic)["status"] == 0


def test_a_commit_waits_for_the_baseline_and_does_not_cancel_it(native):
    hold = Hold(native)
    native.switch("main")
    pid = hold.reached()
    native.switch("topic", new=True)

    switch_on(native).commit({"a.md": "a"})
    newest = native.commit({"a.md": "b"})

    assert (jobs(native), alive(pid)) == ([newest], True)
    hold.release()
    assert (verdict(native)["commit"], recorded(native)) == (newest, native.git("rev-parse", "main"))
    assert len(native.witnessed()) == 4


@pytest.mark.runner("tiny")
def test_only_the_end_of_a_series_of_commits_starts_a_run(topic):
    for name in "abc":
        topic.commit({f"{name}.md": name})
    switch_on(topic).git("switch", "-q", "--detach", "main")
    onto = topic.commit({"d.md": "d"})
    topic.git("bisect", "start")
    topic.git("switch", "-q", "-c", "picks")
    topic.commit({"b.md": "conflict"})
    topic.git("bisect", "reset", "picks")
    assert topic.run("git", "cherry-pick", "main..topic").status == 1
    assert jobs(topic) == []

    topic.git("cherry-pick", "--skip")
    assert jobs(topic) == [topic.git("rev-parse", "HEAD")]
    topic.tbase("cancel")

    assert topic.run("git", "rebase", "--exec", "test -e b.md", onto, "topic").status == 1
    assert jobs(topic) == []
    topic.git("rebase", "--continue")
    assert verdict(topic)["commit"] == topic.git("rev-parse", "topic")


def test_a_rebase_starts_nothing_without_the_post_commit_hook(topic):
    topic.commit({"a.md": "a"})
    (topic.root / ".git/hooks/post-commit").unlink()

    switch_on(topic).git("rebase", "-q", "--force-rebase", "main")

    assert jobs(topic) == []


def test_working_ahead_can_be_switched_off(topic):
    switch_on(topic).commit({".tbase.toml": "ahead = false"})
    topic.commit({".tbase.toml": 'record = "off"'})
    topic.git("config", "tbase.ahead", "no")
    topic.commit({".tbase.toml": "ahead = true"})
    topic.tbase("hook", "post-commit")

    assert (jobs(topic), topic.status()["ahead"], topic.witnessed()) == ([], None, [])


def test_a_commit_that_cannot_be_judged_says_why(topic):
    switch_on(topic).commit({".tbase.toml": 'inputs = ["nowhere/**"]'})

    ahead = verdict(topic)

    assert (ahead["status"], ahead["error"]["code"], topic.status()["warnings"]) == (2, "settings", [])
    assert "no file matches nowhere/**" in topic.tbase("status").stdout
