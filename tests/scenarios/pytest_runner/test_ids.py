"""Ids that stay the same, and commands that reproduce them."""

import os
import sys

import pytest

from support.direct import Direct, outcomes

VOLATILE = """
    import datetime as dt, sys, tempfile, time, uuid
    from unittest import mock
    import pytest

    now = dt.datetime.now()

    @pytest.mark.parametrize("value", [
        now.isoformat(), now.strftime("%H:%M:%S %Y-%m-%d"), now.strftime("%m-%d-%Y %H:%M:%S"), repr(now),
        now.strftime("%Y%m%d%H%M%S"), now.strftime("%a, %d %b %Y %H:%M"), str(now.date()), str(now.time()),
        str(now + dt.timedelta(days=30)), time.time(), time.time_ns(), str(uuid.uuid4()), uuid.uuid4().hex,
        str(uuid.uuid1()), repr(object()), hex(id(now)), repr(mock.Mock()), __file__, sys.executable,
    ])
    def test_it(value): pass
"""
HOSTILE = r"""
    import pytest

    TEXTS = ["it's", '"q"', "-k", "$(touch x)", "`id` !!", "a::b]", "\x1b[2J", "é", "a\nb"]

    @pytest.mark.parametrize("text", TEXTS)
    def test_it(text): assert False
"""


def parameters(report):
    return [result.id.partition("[")[2] for result in report.results]


def test_what_changes_from_run_to_run_is_taken_out_of_ids(either):
    either.write({"tests/test_calc.py": VOLATILE})

    assert parameters(Direct(either).run()) == [
        *("<date>T<time>]", "<time> <date>]", "<date> <time>]", "datetime.datetime(<date>, <time>)]"),
        *("<date><time>]", "<date> <time>]<2>", "<date>]", "<time>]", "<date> <time>]<3>", "<time>]<2>"),
        *("<time>]<3>", "<uuid>]", "<uuid>]<2>", "<uuid>]<3>", "<object object at <address>>]", "<address>]"),
        *("<Mock id='<address>'>]", "<root>/tests/test_calc.py]", "<python>]"),
    ]


def test_a_path_in_an_id_is_the_same_however_long_the_checkouts_own_is(project):
    source = "import pytest\n@pytest.mark.parametrize('file', [__file__])\ndef test_it(file): pass"
    deep = project.at(project.top / ("deep" * 30))
    deep.write({"test_it.py": source})
    deep.git("init", "-q")

    assert parameters(Direct(deep).run()) == ["<root>/test_it.py]"]


def test_constant_ids_stay_as_they_are(project):
    project.env.pop("TMPDIR", None)  # The project may lie in it, as on macOS.
    today = project.git("log", "-1", "--format=%as")
    constants = [
        today,
        "2018-01-01T12:30:45.123456",
        "9f1c2b9e-6f0a-4c57-9d3e-2a7b8c4d5e6f",
        "0x7fffffffffff",
    ]
    constants += ["1700000000", f"{project.root}s", "12:00"]
    source = (
        "import pytest\n@pytest.mark.parametrize('x', open('table').read().split())\ndef test_it(x): pass"
    )
    project.write({"tests/test_calc.py": source, "table": "\n".join(constants)})

    assert parameters(Direct(project).run()) == [f"{constant}]" for constant in constants]


@pytest.mark.parametrize("args", [(), ("--rootdir=tests",), ("-c", "../../pytest.ini")])
def test_ids_start_at_the_repository_root(project, args):
    project.write({"apps/api/tests/test_api.py": "class TestApi:\n    def test_get(self): assert False"})
    direct = Direct(project, root="apps/api", args=args)

    [result] = direct.run().results

    assert result.id == "apps/api/tests/test_api.py::TestApi::test_get"
    assert (result.file, result.failure.file) == ("apps/api/tests/test_api.py",) * 2
    assert project.run("sh", "-c", direct.runner.reproduce(result)).executed == ["test_get"]


def test_hostile_ids_rerun_and_reproduce_exactly_themselves(project):
    project.write({"-it's $(here)\n/test_it.py": HOSTILE, "tests/test_calc.py": None})
    direct = Direct(project)
    results = direct.run().results
    some = frozenset(result.id for result in results[::2])

    commands = [direct.runner.reproduce(result) for result in results]
    pasted = project.run("sh", "-c", "\n".join(f"{command} -p no:cacheprovider" for command in commands))

    assert all(command.isprintable() for command in commands)
    assert pasted.executed == [name for _, name in project.witnessed()[:9]]
    assert {result.id for result in direct.run(only=some).results} == some
    assert not (project.root / "x").exists()


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
@pytest.mark.parametrize("folder", [os.fsdecode(b"caf\xe9"), "[id]"])
def test_a_file_with_an_odd_name_can_be_reproduced(project, folder):
    project.write({f"{folder}/test_odd.py": "def test_odd(): assert False"})
    # pytest's cache cannot store such a name, and fails the run.
    direct = Direct(project, args=("-p", "no:cacheprovider"))

    report = direct.run(files=frozenset({f"{folder}/test_odd.py"}))

    assert outcomes(report) == {"test_odd": "failed"}
    assert project.run("sh", "-c", direct.runner.reproduce(report.results[0])).executed == ["test_odd"]
