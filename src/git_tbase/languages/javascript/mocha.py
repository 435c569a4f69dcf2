"""The runner for Mocha. It loads the whole suite each time, and `reporters/mocha.cjs` picks the tests."""

import json
import re
from pathlib import Path
from posixpath import basename, relpath
from typing import Any

from git_tbase.core.abort import Abort
from git_tbase.core.model import to_text
from git_tbase.languages.javascript.base import REPORTERS, JavaScriptRunner
from git_tbase.runners.common.commands import Flags, RunnerCall, called_by, quoted
from git_tbase.runners.common.manifests import read_json
from git_tbase.runners.common.names import SEPARATOR, NameFilter, either, pattern_of
from git_tbase.runners.common.run import ActiveRun

NYC_OUTPUT = Flags("--check-coverage --no-check-coverage -s --silent -t= --temp-dir= --cache-dir=")


class MochaRunner(JavaScriptRunner):
    """Runs Mocha once, with no watching and no coverage report."""

    name = program = "mocha"
    package_names = ("mocha",)
    oldest = ("mocha", "8")
    can_parallelise = False  # --parallel changes which hooks and globals a file sees.
    reporting_flags = Flags("-c --color --colors --no-color --no-colors --full-trace --inline-diffs")
    narrowing_flags = Flags("-g= --grep= -f= --fgrep= -i --invert --ignore= --exclude= --spec=")
    stopping_flags = Flags("-b --bail")
    replaced_flags = Flags(
        "-w --watch -R= --reporter= -O= --reporter-option= --reporter-options= --no-bail "
        "--pass-on-failing-test-suite"
    )
    config_files = (".mocharc.*", ".nycrc*", "nyc.config.*", ".c8rc*")
    coverage_threshold = (r"\b(?:nyc|c8) ", r"check-?[cC]overage|--100\b")

    def call(self, root: Path) -> RunnerCall:
        """Return the command without c8, which only adds reports in the project's folder."""
        call = super().call(root)
        words = list(call.words)
        start, end = self._wrapper("c8", words)
        return call._replace(words=[*words[:start], *words[end:]])

    def _wrapper(self, program: str, words: list[str]) -> tuple[int, int]:
        """Return where `program` and its flags start and end, in a command in which it starts Mocha."""
        mocha = next((at for at, word in enumerate(words) if self.name in called_by(word)), 0)
        return next(((at, mocha) for at in range(mocha) if basename(words[at]) == program), (0, 0))

    def add_filter(self, words: list[str], files: list[str], names: list[str]) -> list[str]:
        """Add the names, for a person. Files would be added to the suite's own, and not replace them."""
        if not names or self.narrowing_flags.among(words) or self._configures_grep():
            return words
        choices = either(pattern_of(name).replace(SEPARATOR, "[ :]+") for name in names)
        return [*words, *quoted(["--grep", f"^ *{choices}$"])]

    def _configures_grep(self) -> bool:
        folder = self.repo_root / self.suite.root
        texts = [to_text(path.read_bytes()) for path in folder.glob(".mocharc.*") if path.is_file()]
        texts.append(json.dumps(read_json(folder / "package.json").get(self.name)))
        return any(re.search(r"\b(?:fgrep|invert)\b", text) for text in texts)

    def without_coverage(self, words: list[str]) -> list[str]:
        start, end = self._wrapper("nyc", words)
        options = ["--no-check-coverage", *NYC_OUTPUT.removed(words[start + 1 : end])]
        return [*words[: start + 1], *options, *words[end:]] if end else words

    def with_flags(self, words: list[str], flags: list[str]) -> list[str]:
        # nyc stays, since it may load the project's compiler.
        start, end = self._wrapper("nyc", words)
        if end:
            quiet = '--silent --no-check-coverage --temp-dir "$TBASE_NYC/data" --cache-dir "$TBASE_NYC/cache"'
            words = [*words[: start + 1], quiet, *NYC_OUTPUT.removed(words[start + 1 : end]), *words[end:]]
        return [*words, *flags]

    def execute(self, run: ActiveRun, name_filter: NameFilter | None) -> Abort | None:
        self.check_installed()
        files = name_filter and {
            relpath(f"/{file}", f"/{self.suite.root}"): f"^{either(map(pattern_of, names))}$" if names else ""
            for file, names in name_filter.items()
        }
        shard = run.request.shard
        plan = run.temp / "plan.json"
        plan.write_text(json.dumps({"files": files, "shard": shard and shard._asdict()}))
        flags = ["--no-watch", "--reporter=spec", f"--require={REPORTERS / 'mocha.cjs'}"]
        if not self.stopping_flags.among(run.request.args):
            flags.append("--no-bail")
        return self.run_and_read(run, None, flags, TBASE_MOCHA_PLAN=str(plan), TBASE_NYC=str(run.temp))

    def add(self, run: ActiveRun, test: dict[str, Any]) -> None:
        super().add(run, test)
        if test.get("inSetUp") and (failure := run.results[-1].failure):
            run.results[-1] = run.results[-1]._replace(failure=failure._replace(in_setup=True))


RUNNER = MochaRunner
