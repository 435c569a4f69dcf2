"""The same small project in each language, so that one scenario can run on every runner.

Its library has one function, `works(name)`, which is false for the names that a commit has broken.
"""

import json
import os
import subprocess
from pathlib import Path

from support import tools

NPM_PACKAGES = ("jest@30", "vitest@4", "mocha@12")


def npm_installation(packages=NPM_PACKAGES):
    def install(folder):
        (folder / "package.json").write_text("{}")
        command = [tools.need("npm"), "install", "--no-audit", "--no-fund", "--ignore-scripts", *packages]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    return tools.cached(f"npm-{'-'.join(packages)}", install) / "node_modules"


def link_package(folder, name, packages=NPM_PACKAGES):
    """Installs by a link, which a scratch checkout keeps: copying thousands of files would be slow."""
    tools.need("node")
    for path in (name, f".bin/{name}"):
        (folder / "node_modules" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "node_modules" / path).symlink_to((npm_installation(packages) / path).resolve())


def use_tool(project, folder, program):
    project.env["PATH"] = os.pathsep.join([os.path.dirname(tools.tool(folder, program)), project.env["PATH"]])


def use_newest_node(project):
    use_tool(project, "node", "node")


def use_cargo(project):
    """rustup finds no toolchain under a private HOME, so this goes past it."""
    cargo = tools.tool("rust", "cargo")
    if Path(cargo).with_name("rustup").exists():
        cargo = subprocess.check_output(
            [Path(cargo).with_name("rustup"), "which", "cargo"], text=True
        ).strip()
    project.env["PATH"] = os.pathsep.join([os.path.dirname(cargo), project.env["PATH"]])


class Stack:
    """`TestAdd`, `TestSub` and `TestMul` each check that the library works for their name."""

    def __init__(self, project):
        self.project = project
        # Fewer retries than by default, to save time.
        self.settings = "retries = 1\n"
        project.env |= {"JOURNAL": str(project.journal), "MARK": str(project.top / "mark")}

    def init(self, broken=(), **tests):
        self.install(self.project.root)
        extra = {".tbase.toml": self.settings, ".gitignore": "node_modules\nvendor\n"}
        self.project.init(self.files(broken, **tests) | extra)
        self.project.switch("feature", new=True)
        return self

    def files(self, broken=(), **tests):
        return self.manifest | self.library(broken) | self.tests(**tests)

    def install(self, folder):
        tools.need(self.name)

    def breaks(self, *names):
        self.project.write(self.library(names))

    def failures(self):
        """The names of what fails in the working tree, and again when it is retried. No base is run."""
        self.project.git("config", "--global", "tbase.default-branch", "nowhere")
        run = self.project.delta()
        assert (run.status, list(run.verdicts)) == (1, ["new"]), run.output
        return run.verdicts["new"]

    def rewrite(self, **tests):
        self.project.write(self.tests(**tests))

    def tests(self, **changes):
        """`changes` maps a test's name to its body, or to None to leave the test out."""
        bodies = {name: self.checks(name) for name in ("TestAdd", "TestSub", "TestMul")} | changes
        return {self.path("calc"): self.source("calc", {name: body for name, body in bodies.items() if body})}

    def checks(self, name):
        return self.check.replace("NAME", json.dumps(name))

    def table(self, *names):
        """A file with a test that checks each of `names` as a case of its own."""
        cases = ", ".join(map(json.dumps, names))
        return {self.path("table"): self.source("table", {}, self.cases.replace("CASES", cases))}

    def case(self, name):
        return name


class Node(Stack):
    name = "node"
    script = "node --test"
    imports = 'const { test, describe, before: beforeAll, after: afterAll } = require("node:test");'
    check = 'assert.ok(works(NAME), "it does not work");'
    skips = "SKIP"
    exits = "process.exit(0);"
    killed = 'process.kill(process.pid, "SIGKILL");'
    hangs = 'require("node:child_process").execSync(`tail -f "${process.env.JOURNAL}"`);'
    cases = "for (const name of [CASES]) test(name, () => { note(name); assert.ok(works(name)); });"
    unloadable = "this is not (JavaScript"

    @property
    def manifest(self):
        return {"package.json": json.dumps({"scripts": {"test": self.script}})}

    def path(self, name):
        return f"test/{name}.test.js"

    def library(self, broken):
        return {"lib.js": f"exports.works = (name) => !{json.dumps(list(broken))}.includes(name);\n"}

    def source(self, name, bodies, extra=""):
        tests = (
            f'test{".skip" * (body == self.skips)}("{test}", () => {{\n  note("{test}");\n  {body}\n}});'
            for test, body in bodies.items()
        )
        return "\n".join(
            [
                self.imports,
                'const assert = require("node:assert"), fs = require("node:fs");',
                'const { works } = require("../lib.js"), { JOURNAL } = process.env;',
                "const note = (name) => fs.appendFileSync(JOURNAL, `${process.cwd()}\\t'${name}'\\n`);",
                *tests,
                extra,
            ]
        )

    def fails_silently(self):
        return self.tests(TestAdd="process.exitCode = 1;")


class Jest(Node):
    name = script = "jest"
    imports = ""
    exits = "process.reallyExit(0);"

    @property
    def manifest(self):
        return {"package.json": json.dumps({"scripts": {"test": self.script}, "jest": {"transform": {}}})}

    def install(self, folder):
        link_package(folder, self.name)

    def fails_silently(self):
        return {
            "package.json": json.dumps({"jest": {"transform": {}, "globalTeardown": "./teardown.js"}}),
            "teardown.js": 'module.exports = () => { process.on("exit", () => { process.exitCode = 1; }); };',
        }


class Vitest(Jest):
    name = script = "vitest"

    @property
    def manifest(self):
        return {
            "package.json": json.dumps({"scripts": {"test": self.script}}),
            "vitest.config.mjs": "export default { test: { globals: true } };",
        }

    def fails_silently(self):
        return {
            "vitest.config.mjs": 'export default { test: { globals: true, globalSetup: "./setup.mjs" } };',
            "setup.mjs": "export const teardown = () => { process.exitCode = 1; };",
        }


class Mocha(Jest):
    name = script = "mocha"
    imports = "const test = it;"

    @property
    def manifest(self):
        return {"package.json": json.dumps({"scripts": {"test": self.script}})}


class NewestNode(Node):
    def install(self, folder):
        use_newest_node(self.project)


class NewestVitest(Vitest):
    def install(self, folder):
        use_newest_node(self.project)
        link_package(folder, self.name, ("vitest@5",))


class Go(Stack):
    name = "go"
    check = 'if !lib.Works(NAME) {\n\t\tt.Error("it does not work")\n\t}'
    skips = "t.Skip()"
    exits = "os.Exit(0)"
    killed = "syscall.Kill(os.Getpid(), syscall.SIGKILL); select {}"
    hangs = 'exec.Command("tail", "-f", os.Getenv("JOURNAL")).Run()'
    flakes = 'if os.Mkdir(os.Getenv("MARK"), 0o700) == nil { t.Fail() }'
    cases = """func TestTable(t *testing.T) {
        for _, name := range []string{CASES} {
            t.Run(name, func(t *testing.T) { note(name); if !lib.Works(name) { t.Error("no") } })
        }
    }"""
    unloadable = "package other\n\nvar wrong int = missing\n"

    @property
    def manifest(self):
        return {"go.mod": "module example.com/shop\n\ngo 1.19\n"}

    def install(self, folder):
        super().install(folder)
        self.project.env["GOCACHE"] = str(tools.cached("go-build", lambda folder: None))
        # The compiler and the linker end before their garbage matters.
        self.project.env["GOGC"] = "off"

    def path(self, name):
        return f"{name}/{name}_test.go"

    def library(self, broken):
        test = " && ".join(["true", *(f"name != {json.dumps(name)}" for name in broken)])
        return {"lib.go": f"package lib\n\nfunc Works(name string) bool {{ return {test} }}\n"}

    def source(self, name, bodies, extra=""):
        tests = (
            f'func {test}(t *testing.T) {{\n\tnote("{test}")\n\t{body}\n}}' for test, body in bodies.items()
        )
        start = f"""package {name}
            import (lib "example.com/shop"; "os"; "os/exec"; "syscall"; "testing")
            var _, _, _, _ = lib.Works, exec.Command, syscall.Kill, testing.Short
            func note(name string) {{
                folder, _ := os.Getwd()
                file, _ := os.OpenFile(os.Getenv("JOURNAL"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
                file.WriteString(folder + "\\t'" + name + "'\\n")
            }}"""
        return "\n".join([start, *tests, extra])

    def case(self, name):
        return f"TestTable/{name.replace(' ', '_')}"

    def fails_silently(self):
        main = "func TestMain(m *testing.M) { m.Run(); os.Exit(1) }"
        return {self.path("other"): self.source("other", {"TestOther": "t.Log()"}, main)}


class NewestGo(Go):
    def install(self, folder):
        use_tool(self.project, "go", "go")
        super().install(folder)


class Phpunit(Stack):
    name = "phpunit"
    check = "$this->assertTrue(works(NAME));"
    skips = "$this->markTestSkipped();"
    exits = "exit(0);"
    killed = "exec('kill -9 ' . getmypid());"
    hangs = "exec('tail -f ' . escapeshellarg(getenv('JOURNAL')));"
    cases = """static function cases() { foreach ([CASES] as $name) { yield $name => [$name]; } }
        /** @dataProvider cases */
        function testTable($name) { self::note($name); $this->assertTrue(works($name)); }"""
    unloadable = "<?php this is not (PHP"

    @property
    def manifest(self):
        suites = '<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>'
        return {"phpunit.xml": f'<phpunit bootstrap="lib.php">{suites}</phpunit>'}

    def path(self, name):
        return f"tests/{name.title()}Test.php"

    def library(self, broken):
        return {
            "lib.php": f"<?php\nfunction works($name) {{ return !in_array($name, {json.dumps(broken)}); }}\n"
        }

    def source(self, name, bodies, extra=""):
        tests = (
            f'/** @test */\nfunction {test}() {{\n  self::note("{test}");\n  {body}\n}}'
            for test, body in bodies.items()
        )
        start = f"""<?php class {name.title()}Test extends PHPUnit\\Framework\\TestCase {{
            static function note($name) {{
                file_put_contents(getenv('JOURNAL'), getcwd() . "\\t'$name'\\n", FILE_APPEND);
            }}"""
        return "\n".join([start, *tests, extra, "}"])

    def case(self, name):
        return f'testTable with data set "{name}"'

    def fails_silently(self):
        return self.tests(TestAdd="register_shutdown_function(fn() => exit(1));" + self.checks("TestAdd"))


STACKS = (Jest, NewestVitest, NewestNode, Go, Phpunit)
"""The tests of JavaScript alone use the system's Node and Vitest 4 as well."""
