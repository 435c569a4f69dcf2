"""The variables that tests start with."""

import sys

from git_tbase.scratch.variables import environment


def test_every_variable_that_git_calls_local_is_dropped(project):
    local = dict.fromkeys(project.git("rev-parse", "--local-env-vars").split(), "x")

    assert environment(local).keys().isdisjoint(local)


def test_the_hash_seed_is_fixed_unless_the_user_chose_one():
    assert environment({})["PYTHONHASHSEED"].isdigit()
    assert environment({"PYTHONHASHSEED": "random"})["PYTHONHASHSEED"] == "random"


def test_tbases_own_environment_is_on_path_only_if_it_is_the_projects_too(tmp_path, monkeypatch):
    (tmp_path / "pyvenv.cfg").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    path = f"{tmp_path}/bin:/usr/bin"

    assert environment({"PATH": path})["PATH"] == "/usr/bin"
    assert environment({"PATH": path, "VIRTUAL_ENV": str(tmp_path)})["PATH"] == path
