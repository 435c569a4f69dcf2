"""The recipes of docs/other-tools.md, read from the page and run with the real tools.

In each project the library's answer is 1, and a test that expects 0 fails already.
"""

import json
import os
import re
from pathlib import Path

import pytest

from support import tools
from support.stacks import link_package, use_cargo, use_tool

DEBIAN_MAVEN = Path("/usr/share/maven-repo")


def recipe_of(title):
    page = (tools.CHECKOUT / "docs/other-tools.md").read_text(encoding="utf-8")
    return re.search(rf"### {title}\n.*?```toml\n(.*?)```", page, re.DOTALL)[1]


def gate(project, title, library, files):
    recipe = recipe_of(title)
    ignored = "target\nbuild\nnode_modules\nCargo.lock\n"
    project.init(files | {".tbase.toml": f"{recipe}retries = 0\n", ".gitignore": ignored})
    project.edit(library, "1", "2")

    run = project.delta()

    assert run.status == 1, run.output
    return run.verdicts


@pytest.mark.parametrize(
    ("title", "files"),
    [
        ("bun test", {"package.json": '{"scripts": {"test": "bun test"}}'}),
        ("bun test", {"package.json": "{}", "bun.lock": "{}"}),
        ("Playwright", {"package.json": '{"scripts": {"test": "npx playwright test"}}'}),
        ("Playwright", {"package.json": "{}", "playwright.config.ts": "", "bun.lock": "{}"}),
    ],
)
def test_the_recipe_is_offered_for_a_script_or_the_tools_files(empty, title, files):
    error = empty.init(files).delta().json["error"]

    assert error["code"] == "no-runner"
    assert error["cure"].endswith(recipe_of(title).strip())


def test_the_offer_keeps_the_scripts_arguments_and_names_its_other_steps(empty):
    scripts = {"test": "vite build && TZ=UTC bun test --preload ./a.ts src"}

    cure = empty.init({"package.json": json.dumps({"scripts": scripts})}).delta().json["error"]["cure"]

    assert "CI=true TZ=UTC bun test --preload ./a.ts src \\\n" in cure
    assert "# the script also runs `vite build`" in cure


def spec(source):
    return f"""
        import {{ test, expect }} from "{source}";
        import {{ answer }} from "./shop.js";
        test("old", () => expect(answer).toBe(0));
        test("fresh", () => expect(answer).toBe(1));
    """


def test_bun(empty):
    use_tool(empty, "bun", "bun")
    group = 'import { describe, test } from "bun:test"; describe("a", () => test("b", () => { BODY }));'
    files = {"shop.js": "export const answer = 1;", "shop.test.js": spec("bun:test")}
    files |= {"x.test.js": group.replace("BODY", "throw 0"), "y.test.js": group.replace("BODY", "")}

    assert gate(empty, "bun test", "shop.js", files) == {"new": ["fresh"], "unchanged": ["b", "old"]}
    assert [one["id"] for one in empty.delta("--", "x.test").json["unchanged_failures"]] == [
        "x.test.js::a::b"
    ]

    empty.write({"shop.js": files["shop.js"], "y.test.js": 'import "./gone.js";'})
    assert empty.delta().status == 3


def test_playwright(empty):
    link_package(empty.root, "playwright", ("playwright@1",))
    files = {
        "shop.js": "export const answer = 1;",
        "shop.spec.js": spec("playwright/test"),
        "playwright.config.js": 'export default { globalTeardown: "./down.js", projects: [{ name: "a" }] };',
        "down.js": "export default () => {};",
    }

    assert gate(empty, "Playwright", "shop.js", files) == {"new": ["[a] fresh"], "unchanged": ["[a] old"]}
    assert empty.git("status", "--short") == "M shop.js"

    empty.write({"shop.js": files["shop.js"], "down.js": "export default () => { throw Error(); };"})
    assert empty.delta().status == 3


def test_nextest(empty):
    folder = Path(tools.tool("nextest", "cargo-nextest")).parent
    empty.env["PATH"] = os.pathsep.join([str(folder), empty.env["PATH"]])
    use_cargo(empty)
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"',
        "src/lib.rs": """
            pub fn answer() -> u8 { 1 }
            #[test] fn old() { assert_eq!(answer(), 0); }
            #[test] fn fresh() { assert_eq!(answer(), 1); }
        """,
    }

    assert gate(empty, "cargo-nextest", "src/lib.rs", files) == {"new": ["fresh"], "unchanged": ["old"]}


def test_ctest(empty):
    tools.need("ctest")
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(shop NONE)
        enable_testing()
        add_test(NAME old COMMAND grep 0 ${CMAKE_SOURCE_DIR}/answer)
        add_test(NAME absent COMMAND ./absent)
        add_test(NAME fresh COMMAND grep 1 ${CMAKE_SOURCE_DIR}/answer)
    """

    verdicts = gate(empty, "CTest", "answer", {"CMakeLists.txt": lists, "answer": "1"})

    assert verdicts == {"new": ["fresh"], "unchanged": ["absent", "old"]}


def test_rspec(empty):
    if empty.run(tools.need("ruby"), "-e", "require 'rspec_junit_formatter'").status:
        tools.missing("rspec_junit_formatter")
    spec = """
        require "shop"
        RSpec.describe "Shop" do
          it("old") { expect(ANSWER).to eq 0 }
          it("fresh") { expect(ANSWER).to eq 1 }
        end
    """

    verdicts = gate(empty, "RSpec", "lib/shop.rb", {"lib/shop.rb": "ANSWER = 1", "spec/shop_spec.rb": spec})

    assert verdicts == {"new": ["Shop fresh"], "unchanged": ["Shop old"]}


def test_surefire(empty):
    tools.need("mvn")
    plugins = DEBIAN_MAVEN / "org/apache/maven/plugins"
    if not all((plugins / f"maven-{name}-plugin").exists() for name in ("surefire", "compiler", "resources")):
        tools.missing("Debian's offline Maven repository")
    files = {
        ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for a quick start
        ".mvn/maven.config": f"--offline\n-Dmaven.repo.local={DEBIAN_MAVEN}\n",
        "pom.xml": """
            <project>
              <modelVersion>4.0.0</modelVersion>
              <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
              <properties>
                <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
              </properties>
              <dependencies><dependency>
                <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
              </dependency></dependencies>
            </project>
        """,
        "src/main/java/Shop.java": "class Shop { static int answer() { return 1; } }",
        "src/test/java/ShopTest.java": """
            public class ShopTest {
              @org.junit.Test public void old() { org.junit.Assert.assertEquals(0, Shop.answer()); }
              @org.junit.Test public void fresh() { org.junit.Assert.assertEquals(1, Shop.answer()); }
            }
        """,
    }

    verdicts = gate(empty, "Maven Surefire", "src/main/java/Shop.java", files)

    assert verdicts == {"new": ["fresh"], "unchanged": ["old"]}
