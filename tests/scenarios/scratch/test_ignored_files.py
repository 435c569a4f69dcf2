import json

import pytest

from support import tools
from support.contexts import checked_out, open_site, shell
from support.project import SAMPLE

NEEDS_FILE = """
import calc

def test_needs_file():
    assert calc.add(1, int(open({path!r}).read())) == 2
"""
PACKAGE = {"node_modules/dep/index.js": "1", "node_modules/@scope/dep/index.js": "1"}


def break_a_test_that_needs(empty, path, settings=""):
    files = {"tests/test_file.py": NEEDS_FILE.format(path=path), ".gitignore": path, ".tbase.toml": settings}
    project = empty.init(SAMPLE | files | {path: "1"})
    project.switch("feature", new=True)
    project.edit("calc.py", "a + b", "a + b + (a == 1)")
    return project.delta()


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        (".env", ""),
        ("_version.py", ""),
        ("fixtures/big.db", 'copy = ["fixtures/big.db"]'),
        ("generated.txt", 'setup = "echo 1 > generated.txt"'),
    ],
)
def test_a_test_that_needs_an_ignored_file_passes_at_the_base(empty, path, settings):
    run = break_a_test_that_needs(empty, path, settings)

    assert (run.status, run.verdicts) == (1, {"new": ["test_needs_file"]})


def test_a_file_that_the_scratch_checkout_lacks_excuses_nothing(empty):
    run = break_a_test_that_needs(empty, "fixtures/big.db")

    assert run.status == 1 or (run.status == 3 and "copy" in run.stdout and "setup" in run.stdout)


def test_a_setup_that_fails_cannot_measure_and_names_the_log(project):
    project.commit({".tbase.toml": 'setup = "echo no generator; exit 7"'})

    run = project.tbase("baseline", "--json")

    assert run.status == 3 and "exit status 7" in run.json["error"]["message"]
    with open(run.json["error"]["cure"].rpartition(" ")[2]) as log:
        assert "\nno generator" in log.read()


def test_only_what_cannot_hold_the_branchs_source_is_borrowed(empty):
    lent = {
        ".env.test": "A=1",
        "pkg/_version.py": "1",
        "pkg/_fast.abi3.so": "1",
        "pkg.egg-info/PKG-INFO": "1",
    }
    kept = [
        "dist/pkg.py",
        "pkg/generated.py",
        ".env/pyvenv.cfg",
        "pkg/__pycache__/a.pyc",
        "added/_version.py",
    ]
    project = empty.init({"pkg/__init__.py": ""})
    project.commit({"added/__init__.py": ""})
    project.write(lent | dict.fromkeys(kept, "") | {".git/info/exclude": "*\n!*/\ndist/\n.env/"})

    with open_site(project, "HEAD~1") as site:
        assert site.left_behind == ("added/_version.py", "dist/", "pkg/generated.py")
    assert checked_out(project, "HEAD~1") == lent | {"pkg/__init__.py": ""}


def test_copy_reaches_into_ignored_folders_but_never_takes_an_environment(empty):
    project = empty.init({".gitignore": "data/\nvenv/\nout/"})
    project.write(dict.fromkeys(["data/a/x.db", "data/a/y.txt", "out/z", "venv/pyvenv.cfg", "venv/v.db"], ""))
    copy = ("**/*.db", "out/", "venv/")

    assert set(checked_out(project, copy=copy)) == {".gitignore", "data/a/x.db", "out/z"}
    with open_site(project, copy=copy) as site:
        assert site.left_behind == ("data/a/y.txt",)


def test_borrowed_files_keep_in_step_with_the_worktree(empty):
    project = empty.init({".gitignore": ".env*\nnode_modules/"})
    project.write(PACKAGE | {".env": "A=1", ".env.old": "", "node_modules/old/index.js": ""})
    with open_site(project) as site:
        shell(site, "printf 2 > node_modules/@scope/dep/index.js")
    changes = {".env": "A=2", "node_modules/dep/index.js": "2", "node_modules/new/index.js": ""}
    project.write(changes | {".env.old": None})
    project.run("rm", "-r", "node_modules/old")

    assert checked_out(project) == PACKAGE | changes | {".gitignore": ".env*\nnode_modules/"}


def test_unchanged_packages_are_not_copied_again(empty):
    project = empty.init({".gitignore": "node_modules/"})
    project.write(PACKAGE)
    with open_site(project) as site:
        copied = (site.root / "node_modules/dep/index.js").stat().st_ctime_ns
    project.write({"node_modules/new/index.js": "", "node_modules/.cache/worktree": ""})

    assert "node_modules/.cache/worktree" not in checked_out(project)
    assert (site.root / "node_modules/dep/index.js").stat().st_ctime_ns == copied


def test_links_and_launchers_in_node_modules_lead_to_the_checkout(empty):
    project = empty.init({".gitignore": "node_modules", "packages/lib/index.js": "base"})
    project.commit({"packages/lib/index.js": "head", "../outside/index.js": "outside"})
    project.write({"node_modules/.bin/tool": f"cat '{project.root}/packages/lib/index.js'"})
    targets = {
        "relative": "../packages/lib",
        "absolute": project.root / "packages/lib",
        "far": "../../outside",
    }
    for name, target in targets.items():
        (project.root / "node_modules" / name).symlink_to(target)

    with open_site(project, "HEAD~1") as site:
        assert [shell(site, f"cat node_modules/{name}/index.js") for name in targets] == [
            "base",
            "base",
            "outside",
        ]
        assert shell(site, "sh node_modules/.bin/tool") == "base"


def test_node_modules_that_is_a_link_to_another_worktrees_is_copied(empty):
    project = empty.init({".gitignore": "node_modules", "lib/index.js": "base"})
    project.commit(PACKAGE | {"lib/index.js": "head"})
    (project.root / "node_modules/lib").symlink_to("../lib")
    project.git("worktree", "add", "-q", project.top / "linked")
    (project.top / "linked/node_modules").symlink_to(project.root / "node_modules")

    with open_site(project.at(project.top / "linked"), "HEAD~1") as site:
        assert shell(site, "cat node_modules/lib/index.js node_modules/dep/index.js") == "base1"


def test_composers_autoloader_knows_the_checkouts_own_classes(empty):
    tools.need("composer")
    manifest = json.dumps({"autoload": {"classmap": ["src"]}})
    old = "<?php class Old { const AT = __FILE__; }"
    project = empty.init({"composer.json": manifest, ".gitignore": "vendor/", "src/Old.php": old})
    project.commit({"src/Old.php": None, "src/Renamed.php": "<?php class Renamed {}"})
    assert project.run("composer", "dump-autoload", "--no-interaction").status == 0

    with open_site(project, "HEAD~1") as site:
        assert (
            shell(site, """php -r 'require "vendor/autoload.php"; echo Old::AT;'""")
            == f"{site.root}/src/Old.php"
        )
