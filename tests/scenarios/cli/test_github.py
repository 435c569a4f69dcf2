import pytest
from markdown_it import MarkdownIt

HOSTILE = r"""
    import pytest

    @pytest.mark.parametrize("text", ["a,b::c` <img src=x> ##[warning]x"])
    def test_it(text):
        raise OSError("100%0A\n::warning::x\n```\n# <script> [link](x) \x1b[2J")
"""


@pytest.fixture
def actions(project):
    project.switch("feature-x", new=True)
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.top / "summary.md")}
    return project


def commands(run):
    """The lines that GitHub's runner would act on."""
    return [line for line in run.output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_a_new_failure_gets_an_annotation_and_a_summary_beside_the_json(actions):
    (actions.top / "summary.md").write_text("An earlier step.\n\n")
    actions.edit("calc.py", "a + b", "a * b")

    run = actions.delta()

    assert run.verdicts == {"new": ["test_add"]}
    assert commands(run) == [
        "::error file=tests/test_calc.py,line=5,title=tests/test_calc.py%3A%3Atest_add"
        f"::assert 6 == 5%0AReproduce: {actions.env['VIRTUAL_ENV']}/bin/python"
        " -m pytest tests/test_calc.py::test_add"
    ]
    assert (
        (actions.top / "summary.md").read_text().startswith("An earlier step.\n\n## tbase: 1 new failure\n")
    )


@pytest.mark.parametrize("flag", ["--json", "-v"])
def test_ids_and_messages_stay_text(actions, flag):
    actions.write({"tests/test_it.py": HOSTILE})

    [annotation] = commands(actions.tbase("delta", flag))

    html = MarkdownIt().render((actions.top / "summary.md").read_text())
    assert "title=tests/test_it.py%3A%3Atest_it[a%2Cb%3A%3Ac`" in annotation
    assert "::OSError: 100%250A%0A" in annotation
    assert "<code>tests/test_it.py::test_it[a,b::c` &lt;img src=x&gt; " in html
    assert not any(markup in html for markup in ("<img", "<script", "<a ", "<h1", "\x1b"))


def test_a_summary_that_cannot_be_written_leaves_the_verdict(actions):
    run = actions.delta(env={"GITHUB_STEP_SUMMARY": str(actions.top)})

    assert (run.status, commands(run)) == (0, [])
    assert any("step summary" in warning for warning in run.json["warnings"])
