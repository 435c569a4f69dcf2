"""Running `go test`, again if need be, until every test of every package has run."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from git_tbase.core.abort import Abort, AbortReason
from git_tbase.core.model import Failure, Outcome, digest, to_text
from git_tbase.core.paths import folders_of
from git_tbase.languages.go.events import Package, Test, Transcript, parse
from git_tbase.runners.common.commands import RunnerCall, quoted
from git_tbase.runners.common.names import NameFilter, all_names, pattern_of
from git_tbase.runners.common.run import ActiveRun, ProgressFile, fault
from git_tbase.runners.common.tool import FILTER_LIMIT, if_short_enough

OUTCOMES = {"pass": Outcome.PASSED, "skip": Outcome.SKIPPED}
PACKAGE = re.compile(r"""['"]?(?:\.{1,2}(?:/.*)?|[^-].*\.\.\.|\w[\w-]*\.\w+/.*)['"]?""")
TAKES_PATH = re.compile(r"--?(?:\w+profile|coverpkg|o|outputdir|modfile|overlay|exec|trace|run|skip|bench)")
LOGGED = re.compile(r"^\s+(?=\S+\.go:\d+: )", re.MULTILINE)
ONLY_LOGS = re.compile(r"^\w+\.Logf?\((?!.*\.(?:Error|Errorf|Fatalf?)\([^)]|.*\.Fail(?:Now)?\()")
MOST_PANICS = 5
"""How many subtests of one test may panic before the rest are given up. Each costs a new process."""
DEEPEST = 250
"""The longest name for `other_than`, which nests a group for each character."""
# What `go test` itself prints about any package.
ROUTINE = re.compile(
    r"(?:FAIL|ok)\s|exit status \d+$|coverage: |-test\.shuffle |testing: warning: no tests|$"
)
TEST_MAIN = re.compile(r"\bfunc\s+TestMain\b")
LISTING = "{{if or .Error .DepsErrors}}broken{{else}}sound{{end}} {{.ImportPath}}"


def split_packages(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a command into its other words and the packages that it names."""
    others, packages = list[str](), list[str]()
    for index, word in enumerate(words):
        named = "test" in words[:index] or "test" not in words[index:]
        is_value = index > 0 and TAKES_PATH.fullmatch(words[index - 1])
        (packages if named and PACKAGE.fullmatch(word) and not is_value else others).append(word)
    return others, packages


def pattern_for(folder: str, root: str) -> str:
    """Return how `go test`, run in `root`, names the package in `folder`."""
    return f"./{posixpath.relpath(f'/{folder}', f'/{root}')}".removesuffix("/.")


def name_pattern(names: Iterable[str]) -> str:
    """Return a -run pattern for these tests. Go matches each level of a subtest's name by itself."""
    patterns = []
    for name in names:
        # A path stands for an unknown number of levels, so nothing after it can be matched.
        known = re.sub(r"(?s)(<root>|<parent>).*", r"\1", name)
        patterns.append("/".join(f"^{pattern_of(level)}$" for level in known.split("/")))
    return "|".join(patterns)


def all_subtests_but(parent: str, done: Collection[str]) -> str:
    """Return a -run pattern for the other subtests of `parent`, for a Go that lacks -skip."""
    levels = {name[len(parent) + 1 :].partition("/")[0] for name in done if name.startswith(f"{parent}/")}
    begun = (f"{parent}/{level}" for level in sorted(levels) if f"{parent}/{level}" not in done)
    own = f"{name_pattern([parent])}/^{other_than(levels)}"
    return "|".join([own, *(all_subtests_but(name, done) for name in begun)])


def other_than(words: Collection[str]) -> str:
    """Return a pattern for any text but `words`. Go's patterns cannot look ahead."""
    firsts = sorted({word[0] for word in words if word})
    codes = [first if first.isalnum() else f"\\x{{{ord(first):x}}}" for first in firsts]
    rests = (other_than([word[1:] for word in words if word[:1] == first]) for first in firsts)
    ways = [f"[^{''.join(codes)}]" if codes else ".", *map(str.__add__, codes, rests)]
    return f"({'|'.join(ways if '' in words else [*ways, '$'])})"


def failed_by_itself(package: Package) -> bool:
    """Return whether a package failed though none of its tests did."""
    return package.action in ("fail", None) and all(test.action != "fail" for test in package.tests.values())


def own_output(package: Package) -> str:
    """Return what a package printed outside its tests."""
    return "".join(package.panic or (line for line in package.output if not ROUTINE.match(line)))


def top_level(name: str) -> str:
    """Return the test function that a subtest belongs to."""
    return name.partition("/")[0]


class GoTestRun:
    """Carries out one run. A panic or a package that does not build makes it start `go test` again."""

    def __init__(self, run: ActiveRun, call: RunnerCall, root: str, filtered: bool) -> None:
        self.run = run
        self.call = call
        self.root = root
        self.filtered = filtered
        """The user's own -run or -skip is in force, and ours would replace it."""
        self.abort: Abort | None = None
        self.variables: dict[str, str] = {}
        # Module path -> its folder. Of several with one path, such as a sample's, the suite's own comes last.
        manifests = (path for path in run.context.files if posixpath.basename(path) == "go.mod")
        self.modules = {
            match[1]: posixpath.dirname(path)
            for path in sorted(manifests, key=lambda path: -pattern_for(path, root).count("/"))
            if (match := re.search(r'^\s*module[\s("]+([^\s"]+)', self.read(path), re.MULTILINE))
        }

    def add_flag(self, flag: str) -> None:
        """Give every `go test` of this run one more flag."""
        words = list(self.call.words)
        words.insert(words.index("test") + 1, *quoted([flag]))
        self.call = self.call._replace(words=words)

    def read(self, path: str) -> str:
        return to_text(b"\n".join(self.run.failures.source(path)))

    def folder(self, package: str) -> str:
        """Return the folder, from the repository's top, of the package with this import path."""
        module = max(
            (name for name in self.modules if f"{package}/".startswith(f"{name}/")), key=len, default=""
        )
        return posixpath.normpath(f"{self.modules.get(module) or '.'}/{package.removeprefix(module)}")

    def all_packages(self) -> list[str]:
        """Return patterns for every package. In a workspace, `./...` reaches only the module it is run in."""
        if not (self.run.folder / "go.work").exists():
            return ["./..."]
        lines = self.launch("go list -m -f 'module {{.Dir}}'")
        self.run.status = 0  # `go test` will meet the same error.
        top = self.run.folder.resolve()
        modules = (Path(line[len("module ") : -1]).resolve() for line in lines if line.startswith("module "))
        inside = [module.relative_to(top) for module in modules if module.is_relative_to(top)]
        return quoted(f"./{module / '...'}" for module in inside) or ["./..."]

    def narrowed(self, packages: list[str], name_filter: NameFilter | None) -> list[str]:
        """Return the packages of `name_filter` in place of these, if a command line can hold them."""
        own = quoted(pattern_for(folder, self.root) for folder in name_filter or ())
        return if_short_enough(own) or packages

    def execute(self, packages: list[str], name_filter: NameFilter | None) -> Abort | None:
        """Test `packages`, narrowed by `name_filter`, and add the results to the run."""
        packages = self.narrowed(packages, name_filter)
        names = [] if self.filtered else if_short_enough(all_names(name_filter or {}))
        if (shard := self.run.request.shard) and not name_filter:
            listed = self.list_packages(packages)
            packages = [path for path in listed if int(digest(path), 16) % shard.total == shard.number - 1]
        transcript = self.test(packages, names) if packages else Transcript()
        broken: dict[str, str] = {}
        if self.run.status and not (transcript.packages or transcript.not_built or self.abort):
            # Before Go 1.24, one import that cannot be resolved stops every package.
            listed, errors = self.list_packages(packages), "".join(transcript.compiler.values())
            if sound := [path for path in listed if listed[path]]:
                transcript = self.test(sound, names)
            broken = {path: errors for path in listed if not listed[path]}
            transcript.compiler |= broken
            transcript.not_built |= broken.keys()
        unvetted = self.test_without_vet(transcript.not_built - broken.keys(), names)
        for path in sorted({*transcript.packages, *transcript.not_built}):
            if path in transcript.not_built:
                text = transcript.compiler.get(path) or "".join(transcript.compiler.values())
                self.fail_package(path, self.run.failures.describe("build failed", text, text, self.root))
            if package := (unvetted if path in transcript.not_built else transcript.packages).get(path):
                self.add_package(path, package, names)
        return self.abort

    def test_without_vet(self, not_built: Collection[str], names: Sequence[str]) -> dict[str, Package]:
        """Run those packages that only vet kept from running. Go reports them as not built too."""
        if not not_built or self.abort:
            return {}
        self.call = self.call._replace(words=[*self.call.words, "-vet=off"])
        status = self.run.status
        again = self.test(quoted(sorted(not_built)), names)
        self.run.status = status
        return {path: package for path, package in again.packages.items() if path not in again.not_built}

    def launch(self, command: str) -> list[str]:
        """Run a command, and return the lines that it printed."""
        output = self.run.temp / "events.jsonl"
        ends = rb'"Action":"(?:%b)","Package":"[^"]*","Test"'
        progress = ProgressFile(output, ends % b"pass|fail|skip", ends % b"fail")
        # One stream, since build errors come on stderr before Go 1.24.
        abort = self.run.launch(f"exec 2>&1; {command}", self.variables, progress, output).abort
        self.abort = abort or self.abort
        return [to_text(line) for line in output.read_bytes().splitlines(keepends=True)]

    def test(self, packages: Sequence[str], names: Sequence[str], *flags: str) -> Transcript:
        """Start `go test` once, for these packages and test names (all, if none)."""
        words = list(self.call.words)
        # Whatever follows the first flag that Go does not know goes to the test binary.
        start = words.index("test") + 1 if "test" in words else len(words)
        ours = quoted([*([f"-run={name_pattern(names)}"] if names else []), *flags])  # The last -run counts.
        return parse(self.launch(self.call.text([*words[:start], *packages, *words[start:], *ours])))

    def list_packages(self, packages: Sequence[str]) -> dict[str, bool]:
        """Expand package patterns into import path -> whether that package's imports can be resolved."""
        tags = re.findall(r"(?<!\S)'?--?tags[= ](?:'[^']*'|\"[^\"]*\"|[^\s']+)'?", " ".join(self.call.words))
        lines = self.launch(" ".join(["go list -e -f", *quoted([LISTING]), *tags, *packages]))
        pairs = (line.split() for line in lines if line.startswith(("sound ", "broken ")))
        return {pair[1]: pair[0] == "sound" for pair in pairs}

    def fail_package(self, path: str, failure: Failure) -> None:
        self.run.fail_file(self.folder(path), failure)

    def add_package(self, path: str, package: Package, names: Sequence[str]) -> None:
        """Add the results of a package that was built, after running any tests that a panic kept back."""
        folder = self.folder(path)
        if (
            package.action == "fail"
            and not (package.tests or package.printed_summary)
            and "signal: " not in "".join(package.output)
        ):
            text = "".join(package.panic or package.output)
            return self.fail_package(path, self.run.failures.describe("start failed", text, text, folder))
        tests = self.finished_tests(path, package)
        if package.panic and not (package.printed_summary or self.abort):
            self.run_tests_after_panic(path, package, names, tests)
        failed = [name for name, test in tests.items() if test.action == "fail"]
        parents = folders_of(failed)  # A subtest is named like a path.
        failures = {name: self.failure(tests[name], folder, name in parents) for name in failed}
        for name in self.failing_silently(path, [name for name in failed if not failures[name]]):
            failures[name] = self.failure(tests[name], folder, False)
        for name, test in tests.items():
            outcome = (
                Outcome.FAILED if failures.get(name) else OUTCOMES.get(test.action or "", Outcome.PASSED)
            )
            self.run.add(folder, name, outcome, test.seconds, failures.get(name))
        if failed and not (names or self.filtered or self.abort) and self.can_fail_by_itself(folder, package):
            package = self.test_without_failures(path, tests)
        if package.printed_summary and failed_by_itself(package) and not self.abort:
            text = own_output(package) or "the package fails though none of its tests does"
            self.fail_package(path, self.run.failures.describe("failed after its tests", text, text, folder))
        return None

    def can_fail_by_itself(self, folder: str, package: Package) -> bool:
        """Return whether a package has a TestMain, or a data race outside its tests."""
        files = (self.run.context.root / folder).glob("*_test.go")
        has_main = any(TEST_MAIN.search(self.read(self.run.relative(str(file)))) for file in files)
        return has_main or "WARNING: DATA RACE" in own_output(package)

    def failing_silently(self, path: str, parents: list[str]) -> list[str]:
        """Run parents without their subtests, and return those that still fail, with no message."""
        folder, alone = self.folder(path), if_short_enough([f"{name}/" for name in parents])
        if not alone or self.filtered or self.abort:
            return []
        tests = self.test([path], alone).packages.get(path, Package()).tests
        failed = [name for name, test in tests.items() if test.action == "fail"]
        own = set(failed) - folders_of(failed)
        return [name for name in parents if name in own and not self.failure(tests[name], folder, True)]

    def test_without_failures(self, path: str, tests: dict[str, Test]) -> Package:
        """Run a package's other tests again, to see whether it also fails by itself.

        Its exit status is the same either way, and a leak check looks only after tests that passed.
        """
        failed = {top_level(name) for name, test in tests.items() if test.action == "fail"}
        others = if_short_enough([name for name in tests if "/" not in name and name not in failed])
        return self.test([path], others).packages.get(path, Package()) if others else Package()

    def finished_tests(self, path: str, package: Package) -> dict[str, Test]:
        """Return the tests that finished, and the one that a panic ended. Other early ends abort the run."""
        panic, victim, abort = "".join(package.panic), package.panicked_test(), None
        if "test timed out" in panic:
            abort = Abort(
                AbortReason.TIMEOUT, f"the tests of {path} timed out", 'raise it: args = ["-timeout=30m"]'
            )
        elif panic and victim and "os.Exit(0)" not in panic:
            package.tests[victim] = Test("fail", output=package.panic)
        elif package.tests and not package.printed_summary:
            abort = fault(f"the tests of {path} exited midway, in {victim or next(reversed(package.tests))}")
        elif failed_by_itself(package) and not (package.printed_summary and own_output(package)):
            abort = fault(f"the tests of {path} exited with an error but reported no failure")
        self.abort = self.abort or abort
        finished = {name: test for name, test in package.tests.items() if test.action}
        return {
            name: test for name, test in finished.items() if not (abort and panic and test.action == "fail")
        }

    def run_tests_after_panic(
        self, path: str, package: Package, names: Sequence[str], tests: dict[str, Test]
    ) -> None:
        """Run the tests that a panic kept from starting, in new processes, and add them to `tests`."""
        run_flags = re.findall(r"""(?<!\S)'?--?run[= ]['"]?([^\s'"/]+)""", " ".join(self.call.words))
        listing = self.test([path], [], f"-list={run_flags[-1] if run_flags else '.'}").packages.get(
            path, Package()
        )
        listed = [line.strip() for line in listing.output if re.fullmatch(r"(Test|Example|Fuzz)\S*\n", line)]
        waiting = [name for name in names if top_level(name) in listed] if names else listed
        panics: Counter[str] = Counter()
        while not self.abort:
            victim = (package.panicked_test() or "") if package.panic else ""
            panics[top_level(victim)] += 1
            inside = [name for name in tests if name.startswith(f"{top_level(victim)}/")]
            leaves = [name for name in inside if not f"{victim}/".startswith(f"{name}/") or name == victim]
            in_subtest = "/" in victim and top_level(victim) in waiting
            # The parent runs again without the subtests that have had their turn.
            again = []
            if in_subtest and panics[top_level(victim)] < MOST_PANICS and package.can_skip:
                again = if_short_enough([f"-skip={name_pattern(leaves)}"])
            elif in_subtest and panics[top_level(victim)] < MOST_PANICS and max(map(len, leaves)) < DEEPEST:
                again = if_short_enough([f"-run={all_subtests_but(top_level(victim), leaves)}"])
            if in_subtest and not again:
                self.run.events.warn(f"{victim} panics, which hides the subtests after it; fix it or skip it")
            waiting = [name for name in waiting if name not in tests and name != top_level(victim)]
            if not (again or waiting):
                return
            batch = [top_level(victim)] if again else waiting[: FILTER_LIMIT // max(map(len, waiting))]
            package = self.test([path], batch, *again).packages.get(path, Package())
            found = self.finished_tests(path, package)
            if package.panic and found.keys() <= tests.keys():
                # It is the parent that panics now, and it has had its turn.
                package.panic = []
            elif not package.panic:
                waiting = [name for name in waiting if name not in batch]
            elif again:
                waiting += batch
            tests |= found

    def failure(self, test: Test, folder: str, has_failed_subtests: bool) -> Failure | None:
        """Describe a failed test. Return None if it fails only because a subtest does."""
        failures, text = self.run.failures, "".join(test.output)
        if text.startswith(("panic: ", "fatal error: ")):
            return failures.describe("panic", re.sub(r" \[recovered.*", "", test.output[0]), text, folder)
        # Go prints the lines of t.Log and of t.Error alike; only their statements differ.
        entries = [
            entry
            for entry in LOGGED.split(text)[1:]
            if not any(
                ONLY_LOGS.match(frame.statement) for frame in failures.frames(entry.split()[0], folder)
            )
        ]
        if has_failed_subtests and not entries:
            return None
        message = entries[0].partition(": ")[2] if entries else text
        return failures.describe("", message, "".join(entries) or text, folder, entries)
