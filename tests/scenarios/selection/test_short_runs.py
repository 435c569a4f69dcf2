"""In a short run a test may leave what, in the whole suite, an earlier one has left already."""

FILES = {
    "lib.py": "def zone():\n    return 'UTC'\n",
    "test_a.py": "import os\ndef test_a(): os.environ['ZONE'] = 'UTC'",
    "test_b.py": "import lib, os\ndef test_b(): os.environ['ZONE'] = lib.zone()",
    "test_c.py": "import os\ndef test_c(): assert os.environ['ZONE'] == 'UTC'",
    "test_d.py": "import os\ndef test_d(): assert os.environ['ZONE'] == 'UTC'",
}


def test_not_all_the_readers_run_if_it_leaves_nothing_beside_the_earlier_one(empty):
    empty.init(FILES).baseline()
    empty.commit({"lib.py": "def zone():\n    return 'utc'.upper()\n"})

    executed = set(empty.baseline().executed)

    assert executed >= {"test_a", "test_b"}
    assert "test_d" not in executed


def test_the_readers_run_if_it_leaves_another_value(empty):
    empty.init(FILES).start_feature({})
    empty.commit({"lib.py": "def zone():\n    return 'CET'\n"})

    assert empty.delta().verdicts == {"new": ["test_c", "test_d"]}
