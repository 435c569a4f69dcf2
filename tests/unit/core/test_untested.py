from git_tbase.core.untested import Untested, over_all_suites


def functions(*names, is_certain=True):
    return [Untested("a.py", name, line, is_certain) for line, name in enumerate(names, 1)]


def test_function_that_another_suite_runs_is_tested():
    answers = [{"a.py": functions("f", "g")}, {"a.py": functions("f")}, {"b.ts": []}]

    assert over_all_suites(answers) == functions("f")


def test_doubt_in_one_suite_is_doubt_over_all():
    answers = [{"a.py": functions("f")}, {"a.py": functions("f", is_certain=False)}]

    assert over_all_suites(answers) == functions("f", is_certain=False)


def test_function_inside_an_untested_one_is_not_named_too():
    found = over_all_suites([{"a.py": functions("f", "f.inner", "g.inner", "fg")}])

    assert [function.name for function in found] == ["f", "g.inner", "fg"]
