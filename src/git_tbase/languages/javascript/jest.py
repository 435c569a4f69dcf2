"""The runner for Jest."""

from git_tbase.core.abort import Abort
from git_tbase.core.settings import SEED
from git_tbase.languages.javascript.base import REPORTERS, full_name_filter
from git_tbase.languages.javascript.compiler_inputs import checked_cache
from git_tbase.languages.javascript.traced import TracedRunner
from git_tbase.runners.common.commands import Flags, quoted
from git_tbase.runners.common.names import NameFilter, literal
from git_tbase.runners.common.run import ActiveRun


class JestRunner(TracedRunner):
    """Runs Jest once, with no watching or snapshot updates."""

    name = program = "jest"
    package_names = ("jest",)
    oldest = ("jest", "27")
    joins_paths = True
    reporting_flags = Flags("--verbose --silent --colors --no-colors --noStackTrace --expand --logHeapUsage")
    naming_flags = Flags("-t= --testNamePattern=")
    narrowing_flags = Flags(
        "--runTestsByPath --findRelatedTests --testPathPatterns= --testPathPattern= --selectProjects="
    )
    stopping_flags = Flags("-b --bail")
    replaced_flags = Flags(
        "--watch --watchAll --coverage --collectCoverage -u --updateSnapshot --ci --json --outputFile= "
        "--reporters* --cacheDirectory= -o --onlyChanged --changedSince= --onlyFailures --passWithNoTests "
        "--testFailureExitCode= --lastCommit --changedFilesWithAncestor -f "
        "--coverageDirectory= --coverageReporters*"
    )
    config_files = ("jest.config.*",)
    keeps_threshold = True
    coverage_threshold = (
        "coverageThreshold",
        r"""--(?:coverage|collectCoverage)(?![\w-]|=false)|\bcollectCoverage["']?: *(?! |false)""",
    )

    def without_coverage(self, words: list[str]) -> list[str]:
        return [*words, "--coverage=false"]

    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        paths = quoted(f"(^|/){literal(file.replace('../', ''))}$" for file in files)
        # A flag that takes a list, such as --roots, would swallow paths that came straight after it.
        guard = ["--passWithNoTests"] if paths and any(word.startswith("-") for word in words) else []
        return [*words, *guard, *paths, *full_name_filter(names)]

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        self.check_installed()
        request = run.request
        words = [*self.call(run.context.root).words, *request.args]
        flags = [
            "--ci",
            f"--coverage={'true' if request.coverage else 'false'}",
            "--watchAll=false",
            "--watchman=false",
            "--passWithNoTests",
            "--testFailureExitCode=0",
            "--reporters=default",
            f"--reporters={REPORTERS / 'jest.cjs'}",
            "--all",
        ]
        if request.coverage:
            flags += ["--coverageReporters=json-summary", f"--coverageDirectory={self.coverage_folder(run)}"]
        if not self.stopping_flags.among(words):
            flags.append("--bail=0")
        if self.is_at_least(29, 2) and not Flags("--seed=").among(words):
            flags.append(f"--seed={SEED}")
        if request.jobs and not Flags("-i --runInBand -w= --maxWorkers=").among(words):
            flags.append(f"--maxWorkers={request.jobs}")
        if request.shard and not name_filter:
            flags.append(f"--shard={request.shard}")
        with checked_cache(run, "jest") as cache:
            flags.append(f"--cacheDirectory={cache}")
            return self.run_and_read(run, name_filter, flags, TBASE_KEEPS_COMPILED="1")


RUNNER = JestRunner
