"""The runner for PHPUnit."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from git_tbase.core.abort import Abort
from git_tbase.core.errors import SetupError
from git_tbase.core.events import Events
from git_tbase.core.model import Files, to_text
from git_tbase.core.renames import Read
from git_tbase.core.settings import SEED, Suite
from git_tbase.languages.php import thresholds
from git_tbase.languages.php.detection import PHPUNIT_CONFIGS, uses_pest
from git_tbase.languages.php.installed import vendor_of
from git_tbase.languages.php.interpreter import find_php
from git_tbase.languages.php.issues import display_flags
from git_tbase.languages.php.manifests import MANIFESTS
from git_tbase.languages.php.restarts import FATAL_STATUS, FILTER, PhpunitRun, delimited
from git_tbase.languages.php.selector import PhpSelector, UntracedSelector
from git_tbase.languages.php.tracing.session import Tracing
from git_tbase.runners.common.commands import Flags, RunnerCall, as_text, find_call, quoted
from git_tbase.runners.common.manifests import read_json, table
from git_tbase.runners.common.names import NameFilter, either, literal, pattern_of
from git_tbase.runners.common.run import ActiveRun
from git_tbase.runners.common.tool import BaseRunner, if_short_enough
from git_tbase.runners.coverage import Meter
from git_tbase.scratch.environment import Environment
from git_tbase.system import disk

# Dropped from the project's own command, since they would write files.
REPLACED = Flags(
    "--log-junit= --log-teamcity= --coverage-clover= --coverage-cobertura= --coverage-html= --coverage-xml= "
    "--coverage-php= --coverage-text --cache-result --cache-directory= --log-events-text= --no-output "
    "--no-results"
)
DEPENDS_ELSEWHERE = re.compile(r"@depends\b.*::|\bDepends(External|OnClass)")
PLAIN_START = re.compile(
    r"(?:\w+=\S* )*(?:(?:\S*/)?php[\d.]* (?:-[dc] ?\S+ )*)?(?:\S*/)?(?:phpunit(?:\.phar)?|pest)(?: |$)"
)


class PhpunitRunner(BaseRunner):
    """Builds the PHPUnit command, and leaves running it to `PhpunitRun`."""

    name = "phpunit"
    oldest = ("phpunit", "9.6")
    can_shard = can_parallelise = False
    reporting_flags = Flags(
        "-v --verbose --debug --testdox --colors --display-warnings --display-deprecations"
    )
    narrowing_flags = FILTER | Flags("--testsuite= --group= --exclude-group= --exclude-filter=")
    stopping_flags = Flags("--stop-on-failure --stop-on-error --stop-on-defect")
    replaced_flags = REPLACED
    all_packages = (MANIFESTS.all_packages,)
    run_class = PhpunitRun
    selector_class = PhpSelector

    def __init__(self, repo_root: Path, suite: Suite, environment: Environment | None) -> None:
        super().__init__(repo_root, suite, environment)
        if self.name == "phpunit" and uses_pest(repo_root / suite.root):
            raise SetupError(
                "settings",
                f"{suite.root or 'this project'} is tested with Pest, whose tests PHPUnit alone cannot run",
                'set runner = "pest" in .tbase.toml, and have any `command` start vendor/bin/pest',
            )
        self.php = find_php(self.call(repo_root).words, repo_root / suite.root)
        self.can_guard = self.php.can_watch and is_plain(self.call(repo_root))
        problem = self.php.why_untraceable
        self.selector = (
            UntracedSelector(suite, problem) if problem else self.selector_class(repo_root, suite, self.php)
        )

    def fingerprint(self) -> Mapping[str, str]:
        return {"php": self.php.version, "phpunit": self.version}

    def meter(self, files: Files, read: Read, is_asked: bool, events: Events) -> Meter | None:
        meter = thresholds.meter_of(self.suite)
        if meter and not (self.php.has_pcov or self.php.has_xdebug):
            events.warn("the coverage threshold is not checked, since PHP has neither pcov nor Xdebug")
            return None
        return meter

    def tests_explain(self, status: int) -> bool:
        """A wrapper may turn PHPUnit's status into any other."""
        return status in (1, 2, FATAL_STATUS) or bool(self.suite.command)

    def program(self, root: Path) -> str:
        """Return the program that Composer installed under `root`, or else the one on PATH."""
        config = table(read_json(root / self.suite.root / "composer.json"), "config")
        programs = config.get("bin-dir") or f"{vendor_of(root / self.suite.root)}/bin"
        own = f"{programs}/{self.name}"
        return own if (root / self.suite.root / own).exists() else self.name

    @cached_property
    def version(self) -> str:
        """PHPUnit's version, read from its source where possible, which saves starting PHP."""
        source = self.repo_root / self.suite.root / "vendor/phpunit/phpunit/src/Runner/Version.php"
        program = self.program(self.repo_root)
        text = to_text(source.read_bytes()) if source.is_file() else self.output_of(program, "--version")
        return next(iter(re.findall(r"\b\d+\.\d+\.\d+\b", text)), "")

    def call(self, root: Path) -> RunnerCall:
        """Return the suite's command with its `args`, less the flags that tbase does not allow."""
        call = find_call(as_text(self.suite.command) or shlex.quote(self.program(root)), self.name)
        call = thresholds.without_checker(call)
        return call._replace(
            words=(self.replaced_flags | self.stopping_flags).removed([*call.words, *quoted(self.suite.args)])
        )

    def patterns(self, root: Path, name_filter: NameFilter) -> list[str]:
        """Return patterns for these tests, or none if only the whole suite can run them."""
        found = []
        for file, names in name_filter.items():
            source = disk.text(root / file)
            if file.endswith(".phpt") or DEPENDS_ELSEWHERE.search(source):
                return []
            declared = re.findall(r"\bclass\s+(\w+)\s+extends\b", source, re.IGNORECASE)
            classes = rf"\b{either(dict.fromkeys([*declared, self.class_pattern(file)]))}::"
            # A test is skipped when those that it depends on do not run.
            if not names or re.search(r"@depends|\[\\?[\w\\]*Depends|->\s*depends\b", source):
                found.append(classes)
            else:
                found.append(classes + either(dict.fromkeys(map(self.name_pattern, names))))
        return found

    def class_pattern(self, file: str) -> str:
        """Return a pattern for the end of the name of the class that `file` stands for."""
        return literal(Path(file).stem)

    def name_pattern(self, name: str) -> str:
        """Return a pattern for a name such as `method with data set "x"`."""
        # The bare name of a method with data sets is the id of its provider's failure.
        return pattern_of(name) + ("$" if " with data set " in name else r"\b")

    def manual_command(self, name_filter: NameFilter) -> str:
        call = self.call(self.repo_root)
        wanted = "|".join(self.patterns(self.repo_root, name_filter))
        return call.text([*call.words, *quoted(["--filter", delimited(wanted)] if wanted else [])])

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        call = self.call(run.context.root)
        if call.words[0] == self.name and not shutil.which(self.name, path=run.context.env.get("PATH")):
            raise SetupError("runner-missing", f"{self.name} is not installed", "run `composer install`")
        words = [*call.words, *quoted(run.request.args)]
        configuration = " ".join([*words, configuration_file(run.folder, words)])
        words += ["--no-coverage", "--no-logging"]
        if run.request.coverage:
            words += quoted(["--coverage-clover", str(run.temp / "clover.xml")])
        major = int(self.version.partition(".")[0] or 0)
        words += quoted([f"--cache-directory={run.temp}" if major >= 10 else "--do-not-cache-result"])
        words += display_flags(configuration, major)
        if re.search(r"""(executionOrder=|--order-by[= ])["']?[\w,-]*random""", configuration):
            words.append(f"--random-order-seed={SEED}")
        wanted = (
            ""
            if FILTER.among(words)
            else "|".join(if_short_enough(self.patterns(run.context.root, name_filter or {})))
        )
        tracing = None
        if run.request.trace and self.selector.uses_traces:
            tracing = Tracing(run, self.php, run.folder / vendor_of(run.folder))
        call = call._replace(words=words)
        phpunit = self.run_class(run, call, self.suite.root, configuration, major, self.php, tracing)
        abort = phpunit.execute(wanted, to_the_end=not self.stopping_flags.among(words))
        if tracing:
            tracing.finish()
        if run.request.coverage and phpunit.launches == 1:
            run.figure = thresholds.figure_of(run.temp / "clover.xml", run.request.coverage)
        return abort


def is_plain(call: RunnerCall) -> bool:
    """Return whether a command starts PHPUnit and nothing else, in a PHP that reads its usual ini files."""
    return not (call.before or call.after) and bool(PLAIN_START.match(" ".join(call.words)))


def configuration_file(folder: Path, words: Sequence[str]) -> str:
    """Return the XML that PHPUnit reads when `words` start it in `folder`, without its comments."""
    named = re.search(
        r"""(?:phpunit|pest).*\s'?(?:-c|--configuration)[= ]\s*['"]?([^\s'"]+)""", " ".join(words)
    )
    place = folder / named[1] if named else folder
    for path in (place, *(place / name for name in PHPUNIT_CONFIGS)):
        if path.is_file():
            return re.sub(r"(?s)<!--.*?-->", "", to_text(path.read_bytes()))
    return ""


RUNNER = PhpunitRunner
