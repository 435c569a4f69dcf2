"""What each runner loads from installed packages is an input of its results."""

import json

from support.stacks import Go, Node, Phpunit


def install(project, **versions):
    """Declares and installs packages that export their own version."""
    manifest = {"scripts": {"test": "node --test"}, "dependencies": versions}
    project.write({"package.json": json.dumps(manifest)})
    for name, version in versions.items():
        project.write(
            {
                f"node_modules/{name}/package.json": json.dumps({"version": version}),
                f"node_modules/{name}/index.js": f'module.exports = "{version}";',
            }
        )


def test_only_the_upgrade_of_a_package_in_use_takes_away_an_excuse(empty):
    Node(empty).init(TestAdd='assert.equal(require("money"), "1.0.0");')
    empty.switch("main")
    install(empty, money="1.0.0", tidy="1.0.0")
    empty.commit()
    empty.switch("upgrade", new=True)
    install(empty, money="2.0.0", tidy="1.0.0")

    (failure,) = empty.delta().json["new_failures"]

    assert failure["note"].startswith("you changed money in package.json;")

    empty.switch("main")
    empty.commit()
    empty.switch("other", new=True)
    install(empty, money="2.0.0", tidy="2.0.0", added="1.0.0")

    assert empty.delta().verdicts == {"unchanged": ["TestAdd"]}


def test_a_package_in_use_that_is_installed_but_no_longer_declared_gives_no_pass(empty):
    Node(empty).init(TestAdd='require("money");')
    empty.switch("main")
    install(empty, money="1.0.0", tidy="1.0.0")
    empty.commit()
    empty.switch("prune", new=True)

    install(empty, money="1.0.0")
    assert empty.delta().status == 0

    install(empty)
    assert "the tests load money, which no manifest declares" in empty.delta().json["error"]["message"]


def test_only_a_package_that_was_loaded_voids_results_also_behind_a_link_into_a_store(empty):
    def link(name, version):
        folder = f".pnpm/{name}@https+++secret@host+{version}/node_modules/{name}"
        files = {"package.json": json.dumps({"version": version}), "a.mjs": f'export default "{version}";'}
        empty.write({f"node_modules/{folder}/{file}": text for file, text in files.items()})
        (empty.root / "node_modules" / name).unlink(missing_ok=True)
        (empty.root / "node_modules" / name).symlink_to(folder)

    link("money", "1.0.0")
    link("tidy", "1.0.0")
    check = 'return import("money/a.mjs").then((money) => assert.equal(money.default, "1.0.0"));'
    Node(empty).init(TestAdd=check)
    empty.baseline()
    empty.write({"pnpm-lock.yaml": "lockfileVersion: 9"})

    link("tidy", "2.0.0")
    assert empty.delta().executed == []

    link("money", "2.0.0")
    run = empty.delta()
    assert run.verdicts == {"new": ["TestAdd"]}
    assert "secret" not in run.output


def test_a_patched_file_in_composers_vendor_takes_away_an_excuse(empty):
    empty.write({"vendor/autoload.php": "", "vendor/a/money/rate.php": "<?php return 1;"})
    stack = Phpunit(empty).init(TestAdd="$this->assertSame(1, require 'vendor/a/money/rate.php');")
    empty.baseline()
    stack.breaks("nothing")
    empty.write({"vendor/a/money/rate.php": "<?php return 2;"})

    (failure,) = empty.delta().json["new_failures"]

    assert failure["note"].startswith("you changed the installed package vendor")


def test_an_edit_in_a_go_module_that_replace_names_takes_away_an_excuse(empty):
    stack = Go(empty)
    stack.install(empty.root)
    files = {
        "go.mod": "module shop\ngo 1.19\nrequire rates v0.0.0\nreplace rates => ../rates\n",
        "a_test.go": """
            package shop
            import ("rates"; "testing")
            func TestRate(t *testing.T) { if rates.Rate != 1 { t.Fail() } }
            func TestOther(t *testing.T) {}
        """,
    }
    empty.write({"../rates/go.mod": "module rates", "../rates/a.go": "package rates\nconst Rate = 1"})
    empty.init(files).baseline()
    empty.switch("feature", new=True)
    empty.write({"README.md": "", "../rates/a.go": "package rates\nconst Rate = 2"})

    (failure,) = empty.delta().json["new_failures"]

    assert failure["note"].startswith("you changed ../rates/a.go;")
