"""Thresholds of the runners that measure coverage only on the whole suite."""

import json

import pytest

from support import php, stacks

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


@pytest.mark.parametrize("version", [9, 11])
def test_phpunits_later_check_is_kept_by_running_whole(empty, version):
    php.load_only(empty, "pcov")
    if version == 11:
        php.use_phpunit_11(empty)
    source = "coverage" if version == 9 else "source"
    suites = '<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>'
    measured = f"<{source}><include><directory>src</directory></include></{source}>"
    code = "<?php\nfunction one() {\n    return 1;\n}\n"
    test = "function testOne() { $this->assertSame(1, one()); }"
    script = ["phpunit --coverage-clover clover.xml", "coverage-check clover.xml 90"]
    empty.init(
        {
            "composer.json": json.dumps({"scripts": {"test": script}}),
            "phpunit.xml": f'<phpunit bootstrap="src/lib.php">{suites}{measured}</phpunit>',
            "src/lib.php": code,
            "tests/OneTest.php": f"<?php class OneTest extends PHPUnit\\Framework\\TestCase {{ {test} }}",
        }
    )
    empty.switch("feature", new=True)
    empty.write({"src/lib.php": code + "function two() {\n    return 2;\n}\n"})

    run = empty.delta()

    assert (run.status, run.verdicts, run.json["worktree_writes"]) == (1, {"new": ["coverage"]}, [])
    assert run.json["coverage"] == {"percent": 50, "base_percent": 100, "uncovered_changes": []}
