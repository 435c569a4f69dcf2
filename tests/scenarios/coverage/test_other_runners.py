"""Thresholds of the runners that measure coverage only on the whole suite."""

import json

import pytest

from support import stacks

CODE = "exports.add = (a, b) => {\n  return a + b;\n};\n"
UNTESTED = "exports.sub = (a, b) => {\n  return a - b;\n};\n"
TEST = 'test("adds", () => { expect(require("./calc.js").add(1, 1)).toBe(2); });'
JEST = {"transform": {}, "coverageThreshold": {"global": {"functions": 100}}}
VITEST = "export default { test: { globals: true, coverage: { thresholds: { functions: 100 } } } };"
PACKAGES = {"jest": stacks.NPM_PACKAGES, "vitest": ("vitest@4", "@vitest/coverage-v8@4")}


@pytest.mark.parametrize("runner", PACKAGES)
def test_javascript_threshold_is_kept_by_running_whole(empty, runner):
    manifest = {"scripts": {"test": f"{runner} --coverage"}, **({"jest": JEST} if runner == "jest" else {})}
    files = {"package.json": json.dumps(manifest), "calc.js": CODE, "calc.test.js": TEST}
    stacks.link_package(empty.root, runner, PACKAGES[runner])
    if runner == "vitest":
        files["vitest.config.mjs"] = VITEST
    empty.init({".gitignore": "node_modules", **files})
    empty.switch("feature", new=True)
    empty.write({"calc.js": CODE + UNTESTED})

    run = empty.delta()

    assert (run.status, run.verdicts, run.json["worktree_writes"]) == (1, {"new": ["coverage"]}, [])
    message = "coverage of functions is 50.00%, under the threshold of 100%"
    assert run.json["new_failures"][0]["message"] == message
    assert run.json["coverage"]["base_percent"] == 100
    assert any("coverage = false" in warning for warning in run.json["warnings"])
    assert empty.delta().counts["ran"] == 0
