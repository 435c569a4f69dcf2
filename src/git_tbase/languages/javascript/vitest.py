"""The runner for Vitest."""

from pathlib import Path
from posixpath import dirname
from urllib.parse import quote

from git_tbase.core.abort import Abort
from git_tbase.core.debug import suppress_and_log
from git_tbase.core.settings import SEED
from git_tbase.languages.javascript.base import REPORTERS, full_name_filter
from git_tbase.languages.javascript.traced import TracedRunner
from git_tbase.runners.common.commands import Flags, quoted
from git_tbase.runners.common.names import NameFilter
from git_tbase.runners.common.run import ActiveRun

WATCHING = (["vitest", "watch"], ["vitest", "dev"])
# Vite would load a path itself, through the project's plugins, and Vite 6 refuses one outside the project.
# It leaves a data URL to Node.
REPORTER = "data:text/javascript," + quote(f'export {{default}} from "{(REPORTERS / "vitest.mjs").as_uri()}"')


class VitestRunner(TracedRunner):
    """Runs Vitest once, with no watching or cache."""

    name = "vitest"
    package_names = ("vitest",)
    oldest = ("vitest", "1")
    program = "vitest run"
    compiles_modules_apart = True
    joins_paths = True
    reporting_flags = Flags("--silent --color --no-color --logHeapUsage --hideSkippedTests --reporter=")
    naming_flags = Flags("-t= --testNamePattern=")
    narrowing_flags = Flags("--project= --dir= --exclude=")
    stopping_flags = Flags("--bail=")
    replaced_flags = Flags(
        "-w --watch --run --ui --coverage --coverage.enabled -u --update --reporter= --outputFile= "
        "--changed? --passWithNoTests --cache --no-cache --coverage.reporter= --coverage.reportsDirectory="
    )
    config_files = ("vitest.config.*", "vite.config.*")
    keeps_threshold = True
    coverage_threshold = (
        r"\bthresholds\b",
        r"--coverage(?:\.enabled)?(?![\w.-]|=false)|\bcoverage\b[\s\S]*\benabled: *true",
    )

    def without_coverage(self, words: list[str]) -> list[str]:
        return [*words, "--coverage.enabled=false"]

    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        modes = [at for at in range(1, len(words)) if words[at - 1 : at + 1] in WATCHING]
        words = ["run" if at in modes else word for at, word in enumerate(words)]
        if "run" not in words:
            words.append("--run")
        return [*words, *quoted(f"./{file}" for file in files), *full_name_filter(names)]

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        self.check_installed()
        request = run.request
        words = [*self.call(run.context.root).words, *request.args]
        flags = [
            "--no-cache",
            f"--coverage.enabled={'true' if request.coverage else 'false'}",
            "--passWithNoTests",
            "--reporter=default",
            f"--reporter={REPORTER}",
        ]
        if request.coverage:
            flags += [
                "--coverage.reporter=json-summary",
                f"--coverage.reportsDirectory={self.coverage_folder(run)}",
                "--coverage.reportOnFailure",
                "--coverage.thresholds.autoUpdate=false",  # It would rewrite the configuration.
            ]
        if not self.stopping_flags.among(words):
            flags.append("--bail=0")
        if not Flags("--sequence.seed=").among(words):
            flags.append(f"--sequence.seed={SEED}")
        if request.jobs and not Flags("--maxWorkers=").among(words):
            flags.append(f"--maxWorkers={request.jobs}")
        if request.shard and not name_filter:
            flags.append(f"--shard={request.shard}")

        absent = [folder for folder in bundle_folders(run) if not folder.exists()]
        # Vitest 5 keeps transformed modules in node_modules, in spite of --no-cache.
        abort = self.run_and_read(
            run, name_filter, flags, VITEST_FS_MODULE_CACHE_PATH=str(run.temp / "modules")
        )
        for folder in absent:
            with suppress_and_log(OSError):
                folder.rmdir()
        return abort


def bundle_folders(run: ActiveRun) -> list[Path]:
    """Return where Vite may bundle its configuration. It deletes the bundle, but leaves the folder."""
    packages = {"", *(dirname(path) for path in run.context.files if path.endswith("/package.json"))}
    return [run.context.root / package / "node_modules/.vite-temp" for package in packages]


RUNNER = VitestRunner
