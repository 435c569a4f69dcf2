"""Several suites in one repository."""

import json

import pytest

from support.project import SAMPLE
from support.stacks import Go, Node, Phpunit, Vitest, link_package

SETTINGS = """
[suites.web]
root = "web"
inputs = ["web/**"]
retries = 1

[suites.shop]
root = "shop"
inputs = ["shop/**"]
retries = 1
"""


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def found(run, key="new_failures"):
    return sorted((failure["suite"], failure["id"]) for failure in run.json[key])


@pytest.fixture
def stacks(empty):
    web, shop = Node(empty), Phpunit(empty)
    for stack in (web, shop):
        stack.install(empty.root)
    empty.init(under("web", web.files()) | under("shop", shop.files()) | {".tbase.toml": SETTINGS})
    empty.baseline()
    empty.switch("feature", new=True)
    return web, shop


@pytest.mark.parametrize(("inputs", "status"), [('["WEB/**"]', 2), ('["web/**", "WEB/**"]', 0)])
def test_inputs_that_match_no_file_are_named(stacks, empty, inputs, status):
    empty.edit(".tbase.toml", '["web/**"]', inputs)

    run = empty.tbase("delta", "--suite", "web")

    assert run.status == status and "no file matches WEB/**" in run.output


def test_suite_whose_inputs_did_not_change_is_not_started(stacks, empty):
    web, _ = stacks
    empty.write(under("web", web.library(["TestAdd"])))

    run = empty.delta()

    assert found(run) == [("web", "web/test/calc.test.js::TestAdd")]
    assert (run.counts["ran"], run.counts["replayed"]) == (3, 3)
    assert all(folder.endswith("/web") for folder, _ in run.journal)


def test_one_suite_can_be_chosen(stacks, empty):
    web, shop = stacks
    empty.write(under("web", web.library(["TestAdd"])) | under("shop", shop.library(["nothing"])))

    run = empty.delta("--suite", "shop")

    assert (run.status, run.counts["total"]) == (0, 3)


def test_suite_that_cannot_measure_hides_no_others_verdict(stacks, empty):
    web, shop = stacks
    empty.write(under("web", web.tests(TestSub=web.exits)) | under("shop", shop.library(["TestMul"])))

    run = empty.delta()

    assert found(run) == [("shop", "shop/tests/CalcTest.php::TestMul")]
    assert run.status == 1
    assert "exited before" in run.json["error"]["message"]


def test_python_service_vitest_workspace_and_go_module_share_one_hook(empty):
    web, cli = Vitest(empty), Go(empty)
    cli.install(empty.root)
    link_package(empty.root / "web", "vitest")
    workspace = {
        "package.json": json.dumps({"workspaces": ["packages/*"], "devDependencies": {"vitest": "4"}}),
        "vitest.config.mjs": 'export default { test: { projects: ["packages/*"] } };',
    } | under("packages/cart", web.files(broken=["TestMul"]))
    files = under("api", SAMPLE) | under("web", workspace) | under("cli", cli.files())
    empty.init(files | {".gitignore": "node_modules"})
    empty.commit({".tbase.toml": empty.delta().json["error"]["cure"].partition("\n")[2]})
    empty.add_remote()
    empty.tbase("install")
    empty.switch("feature", new=True)
    empty.commit(under("cli", cli.library(["nothing"])))
    accepted = empty.push()
    empty.edit("api/calc.py", "a + b", "0")
    empty.commit(
        under("cli", cli.library(["TestSub"]))
        | under("web/packages/cart", web.library(["TestAdd", "TestMul"]))
    )

    refused = empty.push()

    assert (accepted.status, refused.status) == (0, 1), accepted.output
    for id in (
        "api/tests/test_calc.py::test_add",
        "web/packages/cart/test/calc.test.js::TestAdd",
        "cli/calc::TestSub",
    ):
        assert id in refused.output
