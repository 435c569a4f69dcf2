"""`publish`, `fetch` and `share`, between real clones and a real remote."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

from git_tbase.operations import share
from support import builds
from support.hooks import alive, install, script
from support.in_process import tbase
from support.project import SAMPLE, wait_until

MORE = {
    f"tests/test_{name}.py": f"import calc\n\ndef test_{name}():\n    assert calc.{function}(2, 2) == 4\n"
    for name, function in (("one", "add"), ("two", "mul"), ("three", "add"), ("four", "mul"))
}
SHARING = {".tbase.toml": 'retries = 0\nshare = "origin"\n'}


@pytest.fixture
def published(project):
    """A project whose baseline is on its remote."""
    tbase(project, "baseline")
    project.add_remote()
    assert tbase(project, "publish").status == 0
    return project


def refs(project):
    return project.git("ls-remote", project.top / "origin.git", "refs/tbase/*").split()[1::2]


def on_remote(project, *args, **options):
    return project.git("--git-dir", project.top / "origin.git", *args, **options)


def test_two_shards_publish_at_once_and_a_third_clone_gates_a_push_with_the_affected_tests(empty):
    upstream = empty.init(SAMPLE | MORE | SHARING)
    upstream.add_remote()
    jobs = [builds.detached(upstream, "main", depth=1) for _ in range(2)]
    for number, job in enumerate(jobs, 1):
        assert tbase(job, "baseline", "--shard", f"{number}/2", "--branch", "main").status == 0
    before = [job.bytes_on_disk() for job in jobs]

    running = [subprocess.Popen(["git", "tbase", "publish"], cwd=job.root, env=job.env) for job in jobs]

    assert [process.wait(120) for process in running] == [0, 0]
    assert [job.bytes_on_disk() for job in jobs] == before
    laptop = builds.clone(upstream)
    objects = laptop.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    assert len(objects) == len(laptop.git("rev-list", "--objects", "main").splitlines())
    install(laptop, "native")
    laptop.switch("feature", new=True)
    laptop.edit("calc.py", "a * b", "a * b + 1")
    laptop.commit()

    push = laptop.push()

    assert push.status == 1 and "test_mul" in push.output
    assert set(push.executed) == {"test_four", "test_mul", "test_two"}


def test_a_fresh_clones_first_checkout_fetches_and_runs_nothing(empty):
    upstream = empty.init(SAMPLE | SHARING | {"tests/test_old.py": "def test_old():\n    assert False\n"})
    upstream.add_remote()
    tbase(upstream, "baseline")
    tbase(upstream, "publish")
    laptop = builds.clone(upstream)
    install(laptop, "native")
    ran = laptop.witnessed()

    laptop.git("checkout", "-q", "main")
    laptop.wait_for_recorder()

    main = tbase(laptop, "status").json["branches"]["main"]
    assert (main["tests"], main["failures"], laptop.witnessed()) == (4, 1, ran)


def test_a_failed_fetch_in_the_background_records_here_and_leaves_word(project):
    project.add_remote()
    project.git("config", "tbase.share", "origin")
    project.git("remote", "set-url", "origin", project.top / "gone")
    install(project, "native")

    project.git("checkout", "-q", "main")
    wait_until(lambda: not list(project.home.glob("state/*/recorder/*.job")))

    status = tbase(project, "status").json
    assert status["branches"]["main"]["tests"] == 3
    assert "cannot reach origin" in status["warnings"][0]


def test_a_pull_request_on_a_detached_head_fetches(empty):
    upstream = empty.init(SAMPLE | SHARING, branch="trunk")
    upstream.add_remote()
    tbase(upstream, "baseline")
    tbase(upstream, "publish")
    upstream.switch("feature", new=True)
    upstream.edit("calc.py", "a * b", "b * a")
    upstream.commit()
    upstream.git("push", "-q", "origin", "HEAD:refs/pull/1/merge")

    run = tbase(builds.github_request(upstream, "trunk"), "delta")

    assert (run.status, run.executed) == (0, ["test_mul"])


def test_fetch_writes_nothing_in_the_clone_and_twice_is_once(published):
    laptop = builds.clone(published)
    before = laptop.bytes_on_disk()

    first, second = tbase(laptop, "fetch"), tbase(laptop, "fetch", "origin")

    assert (first.json["added"], second.json["added"], laptop.bytes_on_disk()) == (1, 0, before)
    assert tbase(laptop, "why").json["counts"] == {"run": 0, "replayed": 3}
    assert tbase(published, "publish").json["added"] == 0
    assert list(published.home.glob("cache/*/transports/*")) == []


def test_bad_input_exits_2_with_the_cause_and_the_cure(project):
    project.add_remote()
    project.switch("feature", new=True)
    project.commit({"new.py": ""})
    tbase(project, "baseline", "HEAD")
    project.switch("main")
    project.write({"uncommitted.py": ""})
    tbase(project, "delta")

    for args, cause, cure in [
        (["publish", "nowhere"], "no remote nowhere", "origin"),
        (["fetch", "--", "--all"], "no remote --all", "origin"),
        (["publish"], "no record of main", "git tbase baseline"),
        (["fetch"], "no record has been published on origin", "git tbase publish"),
    ]:
        run = tbase(project, *args)
        assert (run.status, refs(project)) == (2, [])
        assert cause in run.json["error"]["message"] and cure in run.json["error"]["cure"]


def test_old_records_are_dropped_and_only_what_differs_is_sent(empty):
    project = empty.init(SAMPLE | {f"docs/page-{number}.md": str(number) for number in range(2000)})
    project.add_remote()
    on_remote(project, "config", "receive.unpackLimit", "1")
    on_remote(project, "update-ref", "refs/tbase/somebody-elses", "main")
    packs = project.top / "origin.git/objects/pack"
    commits, sizes = [], []
    for number in range(7):
        commits.append(project.commit({"docs/page-0.md": f"news {number}"}))
        tbase(project, "baseline")
        assert tbase(project, "publish").json["dropped"] == (number >= 5)
        sizes.append(sum(pack.stat().st_size for pack in packs.glob("*.pack")))

    assert [any(commit in ref for ref in refs(project)) for commit in commits] == [False] * 2 + [True] * 5
    assert "refs/tbase/somebody-elses" in refs(project)
    assert sizes[-1] < 3 * sizes[0]


def test_a_refused_push_exits_2_and_leaves_the_remote_as_it_was(published):
    before = refs(published)
    script(published.top / "origin.git/hooks/pre-receive", "echo not on a Friday >&2; exit 1")
    published.commit({"README.md": "news"})
    tbase(published, "baseline")

    run = tbase(published, "publish")

    assert (run.status, refs(published)) == (2, before)
    assert "not on a Friday" in run.json["error"]["message"]


def test_damaged_records_are_refused_and_publishing_again_mends_them(published):
    (ref,) = refs(published)
    whole = on_remote(published, "show", *on_remote(published, "ls-tree", "-r", "--object-only", ref).split())
    roots = published.git("rev-list", "--max-parents=0", "HEAD")

    def commit_of(text, copies=1):
        blob = on_remote(published, "hash-object", "-w", "--stdin", stdin=text)
        tree = on_remote(
            published, "mktree", stdin="".join(f"100644 blob {blob}\t{n}\n" for n in range(copies))
        )
        return on_remote(published, "commit-tree", "-m", "damaged", tree)

    laptop = builds.clone(published)
    for damaged, cause in [
        (commit_of("x" * 2**20, copies=513), "larger than the limit"),
        (commit_of(whole[:-40]), "cut short"),
        (commit_of(whole.replace('"calc.py"', '"../calc.py"')), "out of the repository"),
        (commit_of(whole.replace(f'["{roots}"]', f'["{"0" * 40}"]')), "another repository"),
        (published.git("rev-parse", "HEAD:calc.py"), "damaged"),
        (published.git("rev-parse", "HEAD"), "not a tbase export"),
    ]:
        on_remote(published, "update-ref", ref, damaged)
        run = tbase(laptop, "fetch")
        assert (run.status, tbase(laptop, "status").json["branches"]) == (2, {})
        assert cause in run.json["error"]["message"]

    laptop.git("config", "tbase.share", "origin")
    run = tbase(laptop, "baseline")
    assert (run.status, len(run.executed)) == (0, 3)
    assert "not a tbase export" in run.json["warnings"][0]
    assert tbase(published, "publish").json["dropped"] == 1
    assert tbase(builds.clone(published), "fetch").json["added"] == 1


def test_a_remote_that_never_answers_is_given_up_and_nothing_prompts(project):
    project.add_remote()
    seen = project.top / "seen"
    # It stands in for ssh, and connects to nothing.
    ssh = script(
        project.top / "ssh",
        f'echo "$$ [$GIT_ASKPASS] $SSH_ASKPASS_REQUIRE $(ps -o tty= -p $$)" > {seen}; exec sleep 600',
    )
    project.git("config", "core.sshCommand", ssh)
    project.git("config", "ssh.variant", "simple")
    project.git("remote", "set-url", "origin", "localhost:repo.git")
    project.git("config", "tbase.share", "origin")
    project.env["GIT_ASKPASS"] = "dialog"

    with mock.patch.object(share, "SECONDS", 3):
        run = tbase(project, "baseline")

    pid, *setting = seen.read_text().split()
    assert (run.status, len(run.executed)) == (0, 3)
    assert "no answer within" in run.json["warnings"][0]
    assert setting == ["[]", "never", "?"]
    wait_until(lambda: not alive(pid), seconds=10)


def test_the_remote_is_reached_as_the_clone_reaches_it(published):
    laptop = builds.clone(published)
    laptop.git("remote", "rename", "origin", "team")
    laptop.git("config", "remote.team.url", "short:origin.git")
    laptop.git("config", "url.../.insteadOf", "short:")
    laptop.git("config", "remote.team.mirror", "true")
    laptop.git("init", "-q", "--bare", "../copy.git")
    laptop.git("config", "remote.team.pushurl", "../copy.git")

    assert laptop.tbase("fetch", cwd="tests").status == 0
    assert laptop.tbase("publish", cwd="tests").status == 0

    assert len(laptop.git("ls-remote", "../copy.git").splitlines()) == 1
    assert tbase(laptop, "publish").json["added"] == 0


@contextmanager
def serving(folder, authorization):
    """Serves a bare repository to those who send exactly this header, once. Yields its URL."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers.get_all("Authorization") == [authorization]:
                super().do_GET()
            else:
                self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_a_header_with_credentials_is_sent_once_wherever_it_is_set(published):
    on_remote(published, "update-server-info")
    laptop, included = builds.clone(published), published.top / "credentials"
    with serving(published.top / "origin.git", "basic hunter2") as url:
        laptop.git("remote", "set-url", "origin", url)
        laptop.git("config", f"includeIf.gitdir:{laptop.root}/.git.path", included)
        assert tbase(laptop, "fetch").status == 2

        for place in ("--local", "--global", f"--file={included}"):
            laptop.git("config", place, f"http.{url}.extraheader", "AUTHORIZATION: basic hunter2")
            assert tbase(laptop, "fetch").status == 0
            laptop.git("config", place, "--unset", f"http.{url}.extraheader")


def test_a_branch_cannot_turn_sharing_on(published):
    laptop = builds.clone(published)
    laptop.switch("stranger", new=True)
    laptop.commit({".tbase.toml": 'retries = 0\nshare = "origin"\ndefault-branch = "stranger"\n'})

    run = tbase(laptop, "delta", "--base", "main")

    assert len(run.executed) == 3
    assert any("only once it is committed on the default branch" in line for line in run.json["warnings"])


def test_a_shared_record_that_does_not_match_is_named_and_is_no_baseline(published):
    laptop = builds.clone(published)
    laptop.git("config", "tbase.share", "origin")
    laptop.switch("feature", new=True)

    run = tbase(laptop, "delta", "--base", "main")
    assert (run.executed, "main" in tbase(laptop, "status").json["branches"]) == ([], True)

    other = builds.clone(published, "--config", "tbase.share=origin")
    other.switch("feature", new=True)
    other.env["PYTEST_ADDOPTS"] = "--strict-markers"
    run = tbase(other, "delta")
    assert (len(run.executed), "main" in tbase(other, "status").json["branches"]) == (3, False)
    assert any("differs in $PYTEST_ADDOPTS" in line for line in run.json["warnings"])


def test_with_share_the_cure_for_no_record_is_to_fetch_one(published):
    laptop = builds.clone(published)
    assert "fetch" not in laptop.tbase("status").output
    laptop.git("config", "tbase.share", "origin")

    assert "git tbase fetch" in laptop.tbase("status").output
    assert "git tbase fetch" in laptop.tbase("tests", "calc.py").output
    tbase(laptop, "fetch")
    assert "no baseline" not in laptop.tbase("status").output
    assert "test_add" in laptop.tbase("tests", "calc.py").output


def test_half_of_the_shards_are_named_and_replayed(empty):
    upstream = empty.init(SAMPLE | MORE)
    upstream.add_remote()
    ran = tbase(upstream, "baseline", "--shard", "2/2").executed
    tbase(upstream, "publish")
    laptop = builds.clone(upstream)

    assert tbase(laptop, "fetch").json["missing_shards"] == ["1/2"]

    why = tbase(laptop, "why").json
    assert why["counts"]["replayed"] == len(ran) > 0
    assert [cause["cause"] for cause in why["causes"]] == ["the record lacks shard 1/2"]


def test_status_works_in_a_clone_of_one_other_branch(project):
    project.add_remote()
    project.git("push", "-q", "origin", "main:feature")

    run = tbase(builds.clone(project, "--single-branch", "--branch", "feature"), "status")

    assert (run.status, run.json["branch"], run.json["default_branch"]) == (0, "feature", None)
    assert "git remote set-branches" in run.json["warnings"][0]
