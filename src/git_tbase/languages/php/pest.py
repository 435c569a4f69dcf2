"""The runner for Pest, which is built on PHPUnit."""

import re
from collections.abc import Mapping
from posixpath import relpath, split

from git_tbase.languages.php.installed import listed_in
from git_tbase.languages.php.pest_run import DATA_SET, PestRun
from git_tbase.languages.php.phpunit import REPLACED, PhpunitRunner
from git_tbase.languages.php.selector import PestSelector
from git_tbase.runners.common.commands import Flags
from git_tbase.runners.common.names import pattern_of


class PestRunner(PhpunitRunner):
    """Pest's filter sees a test as `Tests\\Unit\\CartTest::it adds`."""

    name = "pest"
    oldest = ("pest", "2.36")
    reporting_flags = PhpunitRunner.reporting_flags | Flags("--compact --profile")
    stopping_flags = PhpunitRunner.stopping_flags | Flags("--bail")
    # Its workers would write no log.
    replaced_flags = REPLACED | Flags("--parallel -p --processes= --coverage --min= --retry")
    run_class = PestRun
    selector_class = PestSelector

    def fingerprint(self) -> Mapping[str, str]:
        installed = listed_in(self.repo_root / self.suite.root).get("pestphp/pest", {})
        return {**super().fingerprint(), "pest": str(installed.get("version", "")).lstrip("v")}

    def class_pattern(self, file: str) -> str:
        """Pest names a class after its file's path, without the marks that a name cannot have."""
        folder, name = split(relpath(file, self.suite.root or "."))
        parts = [*(part for part in folder.split("/") if part.strip(".")), name.partition(".")[0]]
        path = r"\\".join(re.sub(r"(?:%[0-9a-fA-F]{2}|[^A-Za-z0-9])+", r"[^:]*", part) for part in parts)
        return path[:1].upper() + path[1:] if len(parts) > 1 else f"(?i:{path})"

    def name_pattern(self, name: str) -> str:
        """Some versions of Pest show the filter no data set. They then run the test with all of them."""
        description, _, data_set = name.partition(DATA_SET)
        return rf"{pattern_of(description.rstrip())} *(?:{DATA_SET}{pattern_of(data_set) or '.*'})?$"


RUNNER = PestRunner
