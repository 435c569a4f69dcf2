"""Changes that comparing the syntax trees of known files does not show."""


def test_a_script_that_can_no_longer_be_started(empty):
    starts = "import subprocess\ndef test_starts(): subprocess.check_call(['./run.py'])"
    empty.write({"run.py": "#!/usr/bin/env python\n", "test_it.py": starts})
    (empty.root / "run.py").chmod(0o755)
    empty.init({}).baseline()
    (empty.root / "run.py").chmod(0o644)

    assert empty.delta().verdicts == {"new": ["test_starts"]}


def test_a_warning_that_the_syntax_tree_does_not_show(empty):
    files = {"lib.py": r'def unused(): return r"\d"', "test_it.py": "import lib\ndef test_it(): pass"}
    empty.init(files | {"pytest.ini": "[pytest]\nfilterwarnings = error"}).baseline()
    empty.edit("lib.py", 'r"', '"')

    assert empty.delta().verdicts == {"new": ["test_it.py"]}


def test_a_new_test_file_that_acts_on_import(empty):
    empty.init({"test_it.py": "import os\ndef test_unset(): assert 'MODE' not in os.environ"}).baseline()
    empty.write({"test_new.py": "import os\nos.environ['MODE'] = 'on'\ndef test_new(): pass"})

    assert empty.delta().verdicts == {"new": ["test_unset"]}
