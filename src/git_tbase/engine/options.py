"""What a command or a hook asks of a run."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

from git_tbase.core.model import Result, Shard


@dataclass(frozen=True)
class Options:
    """The flags that steer a run. `docs/reference.md` describes each."""

    all: bool = False
    audit: bool = False
    fail_fast: bool = False
    coverage: bool = False
    coverage_file: str | None = None
    watching: bool = False
    """The run is one of `watch`'s."""
    on_failures: Callable[[list[Result]], None] | None = None
    """Is told of the failures that may be new, before they are confirmed."""
    suite: str | None = None
    jobs: int | None = None
    timeout: float | None = None
    shard: Shard | None = None
    args: tuple[str, ...] = ()
    slot: str = "fg"
    """How `TBASE_SLOT` starts: "fg" in the foreground, "bg" in the background."""

    @property
    def in_background(self) -> bool:
        return self.slot == "bg"

    @classmethod
    def from_flags(cls, flags: object) -> Self:
        """Take the options from parsed command-line flags."""
        given = vars(flags) | {"args": vars(flags)["runner_args"]}
        return cls(**{field.name: given[field.name] for field in fields(cls) if field.name in given})


class Push(NamedTuple):
    """The push that a commit is judged for."""

    remote_ref: str
    remote_tip: str | None
    """The commit that the push replaces, if this clone has it."""
    local_branch: str | None
    deadline: float | None
    """When the push budget ends, on the clock of `time.monotonic`."""
    remote: str | None = None
    """The name or the URL that it goes to."""
