"""JavaScript and TypeScript: Jest, Vitest, Mocha, Node's own test runner, and the type checker."""

from pkgutil import resolve_name

from git_tbase.core.settings import Found
from git_tbase.languages.javascript.detection import DETECTOR
from git_tbase.languages.javascript.environment import NodeEnvironment
from git_tbase.languages.javascript.manifests import MANIFESTS
from git_tbase.languages.javascript.npm import NPM_TEST, TSC, script_for
from git_tbase.runners.language import Language, RunnerEntry

LANGUAGE = Language(
    name="javascript",
    runtime="node",
    runners=[
        RunnerEntry(
            "jest",
            f"{__name__}.jest",
            call=r"(?<![\w.-])jest(?:\.js)?(?![\w./-])|\b(?:react-scripts|craco) test\b",
        ),
        RunnerEntry("vitest", f"{__name__}.vitest", call=r"(?<![\w.-])vitest(?:\.mjs)?(?![\w./-])"),
        RunnerEntry("node", f"{__name__}.node", call=r"\b(?:node|tsx)\b[^&|;]*\s--test(?![\w-])"),
        RunnerEntry(
            "mocha",
            f"{__name__}.mocha",
            call=r"(?<![\w.-])(?:_|ts-)?mocha(?:\.js)?(?![\w./-])",
            is_secondary=True,
        ),
        # In a command with another runner it may be a build, so `npm.runner_of` tells its calls.
        RunnerEntry(TSC, f"{__name__}.tsc", call=r"(?!)"),
    ],
    detector=DETECTOR,
    follows_npm_test=lambda runner, package: script_for(runner, NPM_TEST, package, Found()) is not None,
    suites=lambda *given: resolve_name(f"{__name__}.workspace.suites:suites_in")(*given),
    builds=lambda *given: resolve_name(f"{__name__}.workspace.builds:builds_for")(*given),
    source_suffixes=(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    # A path is not a package, and a missing part of an installed package is not a missing package.
    missing_module=r"(?:Cannot find (?:module|package)|Failed to resolve import) "
    r"""['"]((?:@[\w.-]+/)?\w[\w.-]*)['"]""",
    packages_with=lambda module: [module],
    manifests=MANIFESTS,
    environment=lambda repo, suite, folders: NodeEnvironment(repo.root),
)
