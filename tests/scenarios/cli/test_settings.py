def test_args_define_the_suite(project):
    project.commit({".tbase.toml": 'args = ["-k", "not mul"]'})

    run = project.baseline()

    assert (run.executed, run.json["write"]) == (["test_add", "test_sub"], "complete")


def test_listed_variable_is_part_of_the_fingerprint_but_its_value_is_not_stored(project):
    project.commit({".tbase.toml": 'env = ["DATABASE_URL"]'})
    project.baseline(env={"DATABASE_URL": "secret-one"})

    same, other = (project.delta(env={"DATABASE_URL": value}) for value in ("secret-one", "secret-two"))

    assert (same.counts["ran"], other.counts["ran"]) == (0, 3)
    assert any("differs in $DATABASE_URL" in line for line in other.json["warnings"])
    assert not any(
        b"secret-" in path.read_bytes() for path in project.home.glob("state/*/*") if path.is_file()
    )


def test_retries_setting(project):
    project.write({".tbase.toml": "retries = 0"})
    project.edit("calc.py", "a + b", "a + b + 1")

    assert project.delta().executed.count("test_add") == 3  # traced, untraced, and at the base


def test_untraced_suite_is_replayed_whole_or_run_whole(project):
    project.commit({".tbase.toml": "trace = false"})
    project.baseline()
    assert project.delta().executed == []

    project.edit("calc.py", "a + b", "b + a")

    assert project.delta().executed == ["test_add", "test_sub", "test_mul"]
