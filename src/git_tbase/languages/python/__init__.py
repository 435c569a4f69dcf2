"""Python: pytest, unittest and Django, the project's virtual environment, and selection by traces."""

from git_tbase.languages.python import modules
from git_tbase.languages.python.detection import CALLS, DETECTOR
from git_tbase.languages.python.environment.activation import PythonActivation
from git_tbase.languages.python.manifests import MANIFESTS
from git_tbase.runners.language import Language, RunnerEntry

LANGUAGE = Language(
    name="python",
    runtime="interpreter",
    runners=[
        RunnerEntry("pytest", f"{__name__}.pytest.runner", CALLS["pytest"]),
        RunnerEntry("unittest", f"{__name__}.unittest.runner", CALLS["unittest"]),
        RunnerEntry("django", f"{__name__}.unittest.django", CALLS["django"]),
    ],
    detector=DETECTOR,
    source_suffixes=(".py",),
    missing_module=modules.MISSING_MODULE,
    source_of=modules.source_of,
    packages_with=modules.packages_with,
    manifests=MANIFESTS,
    environment=PythonActivation,
    # An editable install may keep its compiled modules outside the worktree.
    prebuilt_native_code=True,
)
