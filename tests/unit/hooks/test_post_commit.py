from git_tbase.hooks.post_commit import without_commit_variables


def test_the_tests_do_not_see_what_git_commit_sets():
    own = {"GIT_AUTHOR_NAME": "Ann", "GIT_COMMITTER_NAME": "Ann", "HOME": "/home/ann"}
    added = {"GIT_AUTHOR_EMAIL": "ann@example.com", "GIT_AUTHOR_DATE": "@1 +0000", "GIT_EDITOR": ":"}

    assert without_commit_variables(own | added) == own
