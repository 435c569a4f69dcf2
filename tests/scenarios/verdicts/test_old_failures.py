"""An old failure excuses only itself, with each runner's own account of where a test failed."""

import pytest

from support import stacks
from support.in_process import tbase

PYTHON = """
    import unittest, calc

    class T(unittest.TestCase):
        def test_earlier(self):
            self.assertEqual(calc.mul(2, 3), 6)
            self.assertEqual("old", "bug")

        def test_same(self):
            self.assertEqual("old", "bug")

        def test_later(self):
            self.assertEqual(calc.mul(2, 3), 7)
            self.assertEqual("old", "bug")

        def test_more(self):
            for n in (0, 3):
                with self.subTest(n=n):
                    self.assertEqual(calc.mul(2, n), 6)

        def test_other(self):
            for n in (6, 7):
                with self.subTest(n=n):
                    self.assertEqual(calc.mul(2, 3), n)

        def test_inside_a_block(self):
            with self.assertRaises(KeyError):
                self.assertEqual(calc.mul(2, 3), 6)

        def test_earlier_round(self):
            for n, product in enumerate([0, 2, 5]):
                self.assertTrue(calc.mul(2, n) == product)

        def test_later_round(self):
            for n, product in {0: 1, 1: 2}.items():
                self.assertEqual(calc.mul(2, n), product)

        def test_passes(self):
            pass
"""


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_earlier_or_further_failure_in_python_is_new(empty, runner):
    settings = f'retries = 0\nrunner = "{runner}"\n'
    empty.init(
        {".tbase.toml": settings, "calc.py": "def mul(a, b):\n    return a * b\n", "test_it.py": PYTHON}
    )
    empty.switch("feature", new=True)
    empty.edit("calc.py", "a * b", "a * b + 1")
    empty.edit("test_it.py", "import unittest, calc", "import unittest\n\n\nimport calc")

    assert tbase(empty, "delta").verdicts == {
        "new": ["test_earlier", "test_earlier_round", "test_inside_a_block", "test_more", "test_other"],
        "changed": ["test_later"],
        "unchanged": ["test_later_round", "test_same"],
    }


@pytest.mark.parametrize("kind", [stacks.Vitest, stacks.Go, stacks.Phpunit], ids=lambda kind: kind.name)
def test_earlier_or_further_failure_in_another_language_is_new(empty, kind):
    stack = kind(empty)
    stack.settings = "retries = 0\n"
    steps = {name: stack.checks(name) for name in ("old", "fresh")}
    soft = (
        {name: f'expect.soft(works("{name}")).toBe(true);' for name in steps}
        if kind is stacks.Vitest
        else steps
    )
    stack.init(["old"], TestSub="{fresh}\n{old}".format(**steps), TestMul="{old}\n{fresh}".format(**soft))
    stack.breaks("old", "fresh")

    verdicts = tbase(empty, "delta").verdicts

    if kind is stacks.Phpunit:  # A test ends at its first failure.
        assert verdicts == {"new": ["TestSub"], "unchanged": ["TestMul"]}
    else:
        assert verdicts == {"new": ["TestMul", "TestSub"]}


@pytest.mark.parametrize("has_baseline", [True, False])
def test_renumbered_case_is_still_old(project, has_baseline):
    table = "import pytest\n@pytest.mark.parametrize('row', [[1], [0]])\ndef test_row(row): assert row[0]"
    project.commit({"tests/test_x.py": table})
    if has_baseline:
        tbase(project, "baseline")
    project.switch("feature", new=True)
    project.edit("tests/test_x.py", "[[1],", "[[2], [1],")

    first, again = tbase(project, "delta"), tbase(project, "delta")

    assert first.verdicts == again.verdicts == {"unchanged": ["test_row[row2]"]}
