from support import tools


def test_the_readmes_example_lets_one_push_through_and_blocks_the_next(empty):
    run = empty.run(tools.CHECKOUT / "examples/demo.sh")

    harmless, breaking = run.stdout.split("$ git push")[1:]
    assert run.status == 0, run.output
    assert "1 already failing on main" in harmless and "No new failures" in harmless
    assert "Push blocked. Reproduce: .venv/bin/python -m pytest tests/test_cart.py::test_total" in breaking
