"""PHPUnit's tracer in unusual set-ups. Where it cannot work, all tests run and one line says why."""

import pytest

from support import in_process, php
from support.one_run import run_once
from support.stacks import Phpunit
from support.traps.php import PROJECT, PhpTrap

SHOP = PhpTrap(
    "shop",
    """
    # Lib.php
    class Lib {
        static function one() { return <<1|0>>; }
        static function two() { return 2; }
    }
    # ATest.php
    function testOne() { same(1, Lib::one()); }
    # BTest.php
    function testTwo() { same(2, Lib::two()); }
    """,
)
LIB = "traps/shop/Lib.php"


@pytest.fixture
def shop(empty):
    """Not yet a repository."""
    php.load_only(empty, "pcov")
    empty.write(PROJECT | SHOP.before)
    return empty


def record(project, members=None, bootstrap=""):
    """Commits and records the project, with one more class and with more code in its bootstrap."""
    more = PhpTrap("shop", f"# CTest.php\n{members}\n").before if members else {}
    project.init(more | {"bootstrap.php": PROJECT["bootstrap.php"] + bootstrap})
    run = project.baseline()
    assert run.status == 0, run.output
    return run


def selected(project):
    return sorted(id.rpartition("::")[2] for id in in_process.selection(project).tests)


def assert_all_ran_and_one_line_says(run, words):
    assert (run.counts["replayed"], run.verdicts) == (0, {"new": ["testOne"]}), run.output
    assert [words in line for line in run.json["warnings"]] == [True], run.output


def test_without_an_extension_one_line_says_what_to_install_and_that_is_enough(shop):
    php.load_only(shop, None)
    record(shop)
    shop.write(SHOP.change)
    assert_all_ran_and_one_line_says(shop.delta(), "php-pcov")

    php.load_only(shop, "pcov")
    shop.baseline()

    shop.edit(LIB, "return 0", "return -1")
    assert selected(shop) == ["testOne"]


@pytest.mark.parametrize(
    ("bootstrap", "words"),
    [("pcov\\clear();", "collects code coverage"), ("stream_wrapper_restore('file');", "stream wrapper")],
    ids=["collector", "wrapper"],
)
def test_a_project_that_displaces_the_tracer_runs_whole(shop, bootstrap, words):
    record(shop, bootstrap=bootstrap)
    shop.write(SHOP.change)

    assert_all_ran_and_one_line_says(shop.delta(), words)


def test_a_body_that_does_not_parse_or_compile_runs_everything(shop):
    record(shop)

    for body in ("return (;", "break;"):
        shop.write(SHOP.before)
        shop.edit(LIB, "return 2;", body)
        assert selected(shop) == ["testNothing", "testOne", "testTwo"]


def test_a_fatal_error_and_a_broken_file_leave_the_other_traces_whole(shop):
    shop.write({"traps/shop/BrokenTest.php": "<?php this is not (PHP"})
    record(shop, "function testFatal() { eval('namespace shop; class ATest {}'); }")
    shop.write(SHOP.change)

    assert selected(shop) == ["testOne", "traps/shop/BrokenTest.php"]


def test_what_runs_at_exit_counts_for_all_tests(shop):
    record(
        shop,
        bootstrap="$a = $GLOBALS['b'] = new class { function __destruct() { shop\\Lib::two(); } };",
    )
    shop.edit(LIB, "return 2", "return 3")

    assert in_process.selection(shop).whole_suite


@pytest.mark.parametrize("ending", ["", "exit(0);"], ids=["plain", "exit"])
def test_a_file_that_is_open_at_exit_does_not_crash_pcov(shop, ending):
    bootstrap = (
        f"$GLOBALS['a'] = fopen(__FILE__, 'r'); register_shutdown_function(function () {{ {ending} }});"
    )

    assert record(shop, bootstrap=bootstrap).counts["failed"] == 0


def test_a_script_test_runs_after_every_change(shop):
    shop.edit("phpunit.xml", "</testsuite>", '<directory suffix=".phpt">traps</directory></testsuite>')
    script = "<?php require 'traps/shop/Lib.php'; echo shop\\Lib::one();"
    shop.write({"traps/one.phpt": f"--TEST--\none\n--FILE--\n{script}\n--EXPECT--\n1\n"})
    record(shop)
    shop.write(SHOP.change)

    assert selected(shop) == ["one.phpt", "testOne"]
    assert shop.delta().verdicts == {"new": ["one.phpt", "testOne"]}


def test_a_variable_and_an_ignored_file_reach_their_readers(shop):
    shop.default_settings = 'copy = ["cache/mode"]'
    shop.write({"cache/mode": "a"})
    record(
        shop, "function testReads() { same('a', getenv('SHOP_MODE') ?: file_get_contents('cache/mode')); }"
    )
    assert selected(shop) == []

    shop.env["SHOP_MODE"] = "b"
    assert selected(shop) == ["testReads"]
    del shop.env["SHOP_MODE"]
    shop.write({"cache/mode": "b"})
    assert selected(shop) == ["testReads"]


def test_files_and_the_users_own_prepended_script_work_under_the_tracer(shop):
    own = shop.top / "own.php"
    own.write_text("<?php const OWN = 1;")
    (shop.top / "ini/own.ini").write_text(f"auto_prepend_file={own}")
    members = """function testFiles() {
        $file = sys_get_temp_dir() . '/' . uniqid() . '/a/b';
        mkdir(dirname($file), 0777, true);
        file_put_contents("$file.new", "a\\n", LOCK_EX);
        same([true, true, 5], [rename("$file.new", $file), touch($file, 5), filemtime($file)]);
        $stream = fopen($file, 'r+');
        same(["a\\n", false, false, true], [fgets($stream), feof($stream), fgets($stream), feof($stream)]);
        same([OWN, true, false], [fwrite($stream, 'b'), unlink($file), @fopen($file, 'r')]);
    }"""
    shop.env["TMPDIR"] = str(shop.top)
    assert record(shop, members).counts["failed"] == 0
    shop.write(SHOP.change)

    # A test that passes only without the tracer has no trace, and would be here.
    assert selected(shop) == ["testOne"]


def test_a_test_that_only_the_tracer_breaks_passes_and_runs_after_every_change(shop):
    members = "function testPlain() { same(false, class_exists('GitTbase\\Tracer', false)); }"
    assert record(shop, members).counts["failed"] == 0
    shop.edit(LIB, "return 2", "return 1 + 1")

    assert selected(shop) == ["testPlain", "testTwo"]
    assert shop.delta().status == 0


def test_a_pest_project_is_not_run_with_phpunit(shop):
    settings = 'command = "phpunit"'
    shop.init({"composer.json": '{"require-dev": {"pestphp/pest": "^3"}}', ".tbase.toml": settings})

    run = shop.delta()

    assert run.status == 2
    assert "Pest" in run.output and 'runner = "pest"' in run.output


def test_a_new_class_reaches_those_that_a_map_of_classes_may_lead_to_it(shop):
    record(shop, "function testMissing() { same(false, class_exists(Plugin::class)); }")

    shop.write({"more/extras.php": "<?php namespace shop; class Plugin {}"})
    assert selected(shop) == ["testMissing", "testNothing"]
    shop.write({"more/extras.php": "<?php namespace shop; class Lib {}"})
    assert selected(shop) == ["testMissing", "testNothing", "testOne", "testTwo"]


def test_a_traced_failure_does_not_name_the_tracer(shop):
    shop.init(PhpTrap("shop", "# CTest.php\nfunction testReads() { file('absent'); }\n").before)

    (result,) = run_once(Phpunit(shop)).failures.values()

    assert result.failure.message == "file(absent): Failed to open stream"


def test_a_static_that_a_class_now_changes_through_a_setter_runs_the_later_classes(shop):
    mode = "static $mode = 1; static function set($mode) { self::$mode = $mode; }"
    shop.write({"traps/shop/Mode.php": f"<?php namespace shop; class Mode {{ {mode} }}"})
    record(shop, "function testMode() { same(1, Mode::$mode); }")
    shop.edit(LIB, "return 1;", "Mode::set(0); return 1;")

    assert shop.delta().verdicts == {"new": ["testMode"]}
