"""What every runner is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from git_tbase.core.abort import Abort
from git_tbase.core.events import Events
from git_tbase.core.footprints import Footprint
from git_tbase.core.model import Coverage, Files, Result, Shard, Shared, Tier, Trace
from git_tbase.core.renames import Read
from git_tbase.core.settings import AUTO
from git_tbase.core.split import Guest, Parts
from git_tbase.runners.coverage import Meter
from git_tbase.scratch.context import RunContext
from git_tbase.selection.protocol import Selector


@dataclass(frozen=True)
class Request:
    """Which tests to run. Files and ids that do not exist in the content under test are passed over.

    A runner that cannot narrow as asked runs more. `exclude`, `skip` and `first` are only ever
    set for a runner that lists tests, and `shard` only for one that does not.
    """

    files: frozenset[str] | None = None
    """Load these files alone; None is the whole suite."""
    exclude: frozenset[str] = frozenset()
    """Files not to load."""
    only: frozenset[str] | None = None
    """Run these ids alone. A file's path as an id asks whether that file loads."""
    skip: frozenset[str] = frozenset()
    """Ids to list but not to run."""
    first: tuple[str, ...] = ()
    """Ids to run ahead of the others, in this order."""
    tolerated: frozenset[str] | None = None
    """If set, the run may end with `STOPPED_EARLY` once a test with any other id has failed."""
    shard: Shard | None = None
    args: tuple[str, ...] = ()
    """What the user gave after `--`."""
    jobs: int = AUTO
    """How many of the runner's own workers to use. `AUTO` is as many as the project or the tool would."""
    most_jobs: int | None = None
    """A limit on those, for a tool that does not go by the cores that it is given."""
    parts: Parts = ()
    """The files to run at the same time. The engine makes a request of each, so no runner sees this."""
    guests: tuple[Guest, ...] = ()
    """What each of the `parts` runs besides, only for what it leaves behind."""
    part: int = 0
    """Which of those this is, from 1. A part leaves a failure of the whole run for the engine to check."""
    timeout: float = 1800
    deadline: float | None = None
    """When the push budget ends, on the clock of `time.monotonic`."""
    trace: bool = True
    watched: frozenset[str] = frozenset()
    """Source files for `Report.called`, if the run is not traced."""
    any_load: bool = False
    """A process that has loaded more files, or was traced meanwhile, may serve this retry with a fork."""
    preload: bool = False
    """Under `watch`: a process that keeps the libraries loaded between saves may serve this run."""
    coverage: Mapping[str, Any] | None = None
    """If set, measure coverage with these, the `Meter`'s options."""
    load: tuple[str, ...] = ()
    """Modules that a traced run imports besides the test files. See `Impact.to_load`."""
    guarded: bool = False
    """Stop each test before it adds to its footprint, and report it as `Outcome.STOPPED`.

    The guard is lifted once the suite reads `TBASE_SLOT`.
    """

    @property
    def processes(self) -> int:
        """How many processes are known to share the tests."""
        return len(self.parts) or max(self.jobs, 1)


@dataclass(frozen=True)
class Report:
    results: Sequence[Result] = ()
    """Each with its own id. Only tests that were seen to finish."""
    abort: Abort | None = None
    listed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """File -> all its ids in the suite's order, for every file that was loaded, also if not run."""
    collection: Mapping[str, Trace] = field(default_factory=dict)
    shared: Shared = field(default_factory=dict)
    discovery: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    packages: frozenset[str] = frozenset()
    """The installed packages that were used or sought, as keys for the language's `PackageFinder`."""
    writes: frozenset[str] = frozenset()
    """Paths under the run's root that the suite was seen to create, change or remove."""
    called: frozenset[str] | None = None
    """What ran of the watched files, as a trace would say it. None if the runner cannot watch them."""
    covered: frozenset[str] = frozenset()
    """For a `LineMeter`: the items that ran outside any test, as when loading."""
    figure: Coverage | None = None
    """For any other `Meter`: what the tool said of this run's coverage."""
    looked_at: frozenset[str] = frozenset()
    """Files and folders that an untraced run examined or listed, which no access time shows."""
    unread: frozenset[str] | None = None
    """The files that no process read; None if that could not be seen. The engine fills it in."""
    neighbours: frozenset[str] = frozenset()
    """The links around a scratch checkout that were followed, such as `../lib`. The engine fills it in."""
    footprint: Footprint = ()
    """What was used outside the tests, as when loading. The engine adds it to each result's."""
    unwatched: bool = False
    """No footprints were taken, so a test that has none may use anything."""
    is_preloaded: bool = False
    """The libraries were loaded ahead of the project's code, so no push rests on these results."""
    also_loaded: frozenset[str] = frozenset()
    """Test files that were not asked for, and that the process behind a fork had loaded."""
    reads_slot: bool = False
    """The suite was seen to read `TBASE_SLOT`, so whatever it uses is the run's own."""
    has_workers: bool = False
    """The project's own settings spread the tests over workers, whether or not this run had them."""


class Runner(Protocol):
    """A test runner, set up for one suite. Most derive from `common.tool.BaseRunner`."""

    no_tests_cure: str
    """What to tell the user when the runner finds no test."""
    name: str
    selector: Selector
    can_narrow: bool
    """It can run some of the suite's files alone."""
    lists_tests: bool
    """It can list tests without running them, leave some out by id, and run them in a given order."""
    reports_only_failures: bool
    """It reports what is wrong, so a failure that is gone is mended, and not removed."""
    writes_in_place: bool
    """Its own work would change the worktree, so it runs only in a scratch checkout."""
    can_parallelise: bool
    """The tool runs test files at the same time by itself."""
    can_guard: bool
    """It sees what a test is about to share, and so can obey `Request.guarded`."""

    def fingerprint(self) -> Mapping[str, str]:
        """The runner's own parts, the same on like machines. Starts no test runner."""

    def meter(self, files: Files, read: Read, is_asked: bool, events: Events) -> Meter | None:
        """How to measure the coverage of this content, if that `is_asked` or a plain run has a threshold."""

    def tier(self, args: Sequence[str]) -> Tier:
        """Complete if `args` only report, results-only if they only narrow, else read-only."""

    def only_stops_early(self, args: Sequence[str]) -> bool:
        """Return whether `args` choose no tests and change no result, though they may end the run early."""

    def run(self, request: Request, context: RunContext, events: Events) -> Report:
        """Run the tests. A run that goes wrong is reported in `Report.abort`; only a wrong set-up raises."""

    def reproduce(self, result: Result) -> str:
        """A shell command that runs this test from the repository root."""
