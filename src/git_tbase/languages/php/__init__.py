"""PHP: PHPUnit and Pest, with the packages that Composer installed."""

from git_tbase.languages.php.detection import DETECTOR
from git_tbase.languages.php.environment import ComposerEnvironment
from git_tbase.languages.php.manifests import MANIFESTS
from git_tbase.runners.language import Language, RunnerEntry

LANGUAGE = Language(
    name="php",
    runtime="php",
    runners=[
        RunnerEntry("phpunit", f"{__name__}.phpunit", call=r"\bphpunit(?:\.phar)?(?![\w./-])"),
        RunnerEntry("pest", f"{__name__}.pest", call=r"(?<![\w.-])pest(?![\w./-])"),
    ],
    detector=DETECTOR,
    source_suffixes=(".php",),
    manifests=MANIFESTS,
    environment=lambda repo, suite, folders: ComposerEnvironment(),
)
