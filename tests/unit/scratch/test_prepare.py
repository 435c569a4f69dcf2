import os
import re
import stat

import pytest

from git_tbase.core.errors import MeasureError
from git_tbase.scratch.claims import reclaim
from git_tbase.scratch.ledger import TrackedFolder
from support.contexts import as_user, checked_out, contents, open_context, shell

FILES = {"a.txt": "a", "sub/b.txt": "b", ".gitignore": "build/\n*.db\n"}


@pytest.fixture
def repo(empty):
    return empty.init(FILES)


def test_it_follows_commits_and_rewrites_only_what_differs(repo):
    repo.commit({"a.txt": None, "sub/b.txt": "2"})
    repo.commit({"a.txt/now a folder\n.txt": "c"})
    with open_context(repo, "HEAD~2") as context:
        written = (context.root / ".gitignore").stat().st_ctime_ns

    assert checked_out(repo) == contents(repo.root)
    assert checked_out(repo, "HEAD~2") == FILES
    assert (context.root / ".gitignore").stat().st_ctime_ns == written


def test_a_dirty_snapshot_is_checked_out_and_then_forgotten(repo):
    repo.write({"a.txt": "edited", "sub/b.txt": None, "new/run.sh": "#!/bin/sh\necho ran"})
    (repo.root / "new/run.sh").chmod(0o755)
    (repo.root / "link").symlink_to("a.txt")

    with open_context(repo, None) as context:
        assert contents(context.root) == contents(repo.root)
        assert shell(context, "new/run.sh") == "ran"
    assert checked_out(repo) == FILES


def test_nothing_that_tests_did_reaches_the_next_run(repo):
    with open_context(repo) as context:
        shell(context, "cp -p a.txt old; printf X > a.txt; touch -r old a.txt; rm sub/b.txt; touch left.db")
        shell(context, "mkdir -p target/x; touch target/x/f; chmod 0 target/x sub; git tag made")

    with open_context(repo) as context:
        assert contents(context.root) == FILES
        assert shell(context, "git tag") == ""


@pytest.mark.parametrize(
    ("mark", "change", "survives"),
    [
        ("CMakeCache.txt", {"a.c": "2"}, True),
        ("CMakeCache.txt", {"a.txt": "2"}, False),
        ("CMakeCache.txt", {"a.txt": None}, False),
        ("CMakeCache.txt", {"sub/CMakeLists.txt": ""}, False),
        (".rustc_info.json", {"a.txt": None}, True),
        ("CACHEDIR.TAG", {"a.c": "2"}, False),
    ],
)
def test_a_build_survives_only_what_its_compiler_would_notice(repo, mark, change, survives):
    with open_context(repo) as context:
        shell(context, f"mkdir build; touch build/a.o build/{mark}")
    repo.commit(change)

    assert ("build/a.o" in checked_out(repo)) == survives


def test_a_folder_that_another_commit_tracks_is_no_build_cache(repo):
    repo.write({"build/tool.py": "of the branch"})
    repo.git("add", "-f", "build")
    repo.commit()
    checked_out(repo)

    assert checked_out(repo, "HEAD~1") == FILES


@pytest.mark.parametrize("steps", range(5))
def test_an_update_that_dies_half_way_is_made_good(repo, monkeypatch, steps):
    checked_out(repo)
    repo.commit({".gitignore": "", "a.txt": "1", "build/tool.py": "2", "sub/b.txt": "3"})
    put, left = TrackedFolder.put, iter(range(steps))

    def dying(*args):
        if next(left, None) is None:
            raise SystemExit
        put(*args)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(TrackedFolder, "put", dying)
        checked_out(repo)

    assert checked_out(repo, "HEAD~1") == FILES


def test_damaged_notes_are_made_good(repo):
    with open_context(repo) as context:
        place = context.temp.parent.parent
    for note in (place / "ledger", *place.glob("git/*/index")):
        note.write_text("garbage")

    assert checked_out(repo) == FILES


def test_it_has_a_repository_of_its_own(repo):
    repo.git("tag", "-a", "-m", "release", "v1.0")
    repo.commit({"a.txt": "2"})
    before = repo.bytes_on_disk()

    with open_context(repo) as context:
        assert shell(context, "git diff-index HEAD; git status --porcelain; git branch --show-current") == ""
        assert shell(context, "git describe --dirty") == repo.git("describe")
        shell(
            context,
            "echo x > new; git add -A; git commit -qm test; git branch -f main; git gc -q --prune=now",
        )

    assert repo.bytes_on_disk() == before


def test_the_users_hooks_never_fire(repo):
    for name in ("post-checkout", "post-index-change", "reference-transaction"):
        hook = repo.top / "hooks" / name
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ntouch '{repo.top}/fired'")
        hook.chmod(0o755)
    repo.git("config", "--global", "core.hooksPath", repo.top / "hooks")

    assert checked_out(repo) == FILES
    assert not (repo.top / "fired").exists()


def test_attributes_and_filters_apply_as_in_the_worktree(repo):
    (repo.root / ".git/key").write_text("unlocked ")
    repo.git("config", "filter.crypt.smudge", 'cat "$(git rev-parse --git-dir)/key" -')
    checked_out(repo)
    repo.commit({".gitattributes": "a.txt filter=crypt\nsub export-ignore\n"})

    files = checked_out(repo)

    assert (files["a.txt"], files["sub/b.txt"]) == ("unlocked a", "b")


def test_links_in_a_commit_lead_no_write_or_removal_outside(repo):
    outside = repo.top / "outside"
    repo.write(
        {"../outside/b.txt": "precious", "../outside/a.txt": "precious", "a.txt": None, "sub/b.txt": None}
    )
    (repo.root / "sub").rmdir()
    (repo.root / "sub").symlink_to(outside)
    (repo.root / "a.txt").symlink_to(outside / "a.txt")
    repo.commit()

    assert checked_out(repo, "HEAD~1") == FILES
    assert checked_out(repo)["sub"] == f"-> {outside}"
    assert checked_out(repo, "HEAD~1") == FILES
    checked_out(repo)
    with as_user(repo) as (_, folders):
        reclaim(folders, [], force=True)

    assert contents(outside) == {"a.txt": "precious", "b.txt": "precious"}


def test_a_committed_link_to_the_worktrees_absolute_path_leads_to_the_checkout(repo):
    (repo.root / "link").symlink_to(repo.root / "a.txt")
    repo.commit()
    repo.write({"a.txt": "edited"})

    with open_context(repo) as context:
        assert shell(context, "cat link") == "a"


def test_an_ignored_file_is_not_written_through_a_link_of_the_commit(repo):
    (repo.top / "outside").mkdir()
    (repo.root / "data").symlink_to(repo.top / "outside")
    repo.commit()
    repo.commit({"data": None})
    repo.write({"data/big.db": "rows"})

    checked_out(repo, "HEAD~1", copy=("*.db",))

    assert contents(repo.top / "outside") == {}


@pytest.mark.parametrize("name", ["..", ".git", "link"])
def test_a_tree_that_git_would_not_check_out_is_refused(repo, name):
    link = repo.git("hash-object", "-w", "--stdin", stdin=str(repo.top))
    entries = f"120000 blob {link}\tlink\n040000 tree {repo.git('rev-parse', 'HEAD:sub')}\t{name}\n"
    commit = repo.git("commit-tree", "-m", "odd", repo.git("mktree", stdin=entries))

    with pytest.raises(MeasureError, match="cannot be checked out safely"):
        checked_out(repo, commit)


def test_overlapping_runs_get_their_own_checkout_and_slot(repo):
    repo.git("worktree", "add", "-q", repo.top / "linked")
    with (
        open_context(repo) as first,
        open_context(repo) as second,
        open_context(repo.at(repo.top / "linked")) as linked,
        open_context(repo, in_place=True) as here,
        open_context(repo, in_place=True) as here_too,
    ):
        slots = {context.env["TBASE_SLOT"] for context in (first, second, linked, here, here_too)}

    assert len({first.root, second.root, linked.root}) == 3
    assert len(slots) == 5 and all(re.fullmatch("[a-z0-9_]{1,16}", slot) for slot in slots)
    with open_context(repo) as again:
        assert (again.root, again.env["TBASE_SLOT"]) == (first.root, first.env["TBASE_SLOT"])


def test_it_is_for_its_owner_alone_yet_tests_keep_the_umask(repo):
    old = os.umask(0o002)
    try:
        with open_context(repo) as context:
            assert shell(context, "umask") == "0002"
    finally:
        os.umask(old)

    above = [folder for folder in context.root.parents if repo.home in folder.parents]
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in above} == {0o700}
    assert not context.temp.exists()


def test_a_folder_for_checkouts_that_cannot_be_used_costs_only_time(repo):
    with as_user(repo) as (_, folders):
        folders.checkouts.parent.write_text("in the way")

    with open_context(repo) as context:
        assert contents(context.root) == FILES
    assert not context.root.exists()


def test_only_idle_checkouts_that_are_old_or_homeless_are_reclaimed(repo):
    with as_user(repo) as (_, folders), open_context(repo) as context:
        assert reclaim(folders, [], force=True) == 0
    assert reclaim(folders, [repo.root], force=False) == 0

    assert reclaim(folders, [], force=False) > 0
    assert not context.root.exists()

    checked_out(repo)
    os.utime(context.temp.parent.parent / "used", (0, 0))
    assert reclaim(folders, [repo.root], force=False) > 0
