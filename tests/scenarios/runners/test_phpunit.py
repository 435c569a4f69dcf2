"""The ways in which PHPUnit hides tests."""

import json

import pytest

from support import tools
from support.stacks import Phpunit


@pytest.fixture
def php(empty):
    return Phpunit(empty)


def add(php, code):
    php.project.write({php.path("more"): php.source("more", {"TestMore": php.checks("TestMore")}, code)})


def test_old_fatal_error_hides_no_later_test(php, empty):
    php.init(TestAdd="eval('class CalcTest {}');")
    php.breaks("TestMul")

    assert empty.delta().verdicts == {"new": ["TestMul"], "unchanged": ["TestAdd"]}


def test_configuration_can_neither_stop_at_an_old_failure_nor_write_logs(php, empty):
    php.init(broken=["TestAdd"])
    empty.edit("phpunit.xml", "<phpunit", '<phpunit stopOnFailure="true"')
    empty.edit("phpunit.xml", "</phpunit>", '<logging><junit outputFile="junit.xml"/></logging></phpunit>')
    php.breaks("TestAdd", "TestMul")

    run = empty.delta()

    assert run.verdicts == {"new": ["TestMul"], "unchanged": ["TestAdd"]}
    assert run.json["worktree_writes"] == []


@pytest.mark.parametrize(
    ("code", "new"),
    [
        (
            "static function setUpBeforeClass(): void { throw new Exception(); } function testB() {}",
            ["TestMore", "testB"],
        ),
        ("static function tearDownAfterClass(): void { throw new Exception(); }", ["tests/MoreTest.php"]),
        (
            "/** @dataProvider bad */ function testB() {} static function bad() { throw new Exception(); }",
            ["testB"],
        ),
    ],
    ids=["set-up", "tear-down", "provider"],
)
def test_failure_around_the_tests_is_not_hidden_by_an_old_one(php, empty, code, new):
    php.init(broken=["TestMul"])
    add(php, code)

    assert empty.delta().verdicts == {"new": new, "unchanged": ["TestMul"]}


def test_syntax_error_in_the_bootstrap_blocks_and_is_named(php, empty):
    php.init()
    empty.write({"lib.php": php.unloadable})

    run = empty.delta()

    assert run.status == 3
    assert "syntax error" in run.json["error"]["message"]


def test_risky_test_fails_only_if_the_configuration_says_so(php, empty):
    php.init()
    add(php, "function testNothing() {}")
    assert empty.delta().verdicts == {}

    empty.edit("phpunit.xml", "<phpunit", '<phpunit failOnRisky="true"')

    assert empty.delta().verdicts == {"new": ["testNothing"]}


def test_old_failure_reruns_with_the_test_that_it_depends_on(php, empty):
    add(php, "/** @depends TestMore */ function testLater() { $this->fail(); }")
    php.init()
    php.breaks("nothing")

    assert empty.delta().verdicts == {"unchanged": ["testLater"]}


def test_composers_autoloader_loads_the_bases_classes_at_the_base(php, empty):
    shop = "<?php class Shop { const BROKEN = 'nothing'; }"
    empty.write({"composer.json": json.dumps({"autoload": {"classmap": ["src"]}}), "src/Shop.php": shop})
    assert empty.run(tools.need("composer"), "dump-autoload", "--no-plugins", "--no-interaction").status == 0
    php.init()
    library = "<?php require 'vendor/autoload.php'; function works($name) { return $name != Shop::BROKEN; }"
    empty.switch("main")
    empty.commit({"lib.php": library})
    empty.edit("src/Shop.php", "nothing", "TestAdd")

    assert empty.delta().verdicts == {"new": ["TestAdd"]}
