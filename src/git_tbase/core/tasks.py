"""`Task`: what the project's own test task, such as `make test`, gives the runner."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ROOT = "/\ue002"
"""Stands in a value for the top of the checkout under test."""
INHERITED = "\ue003"
"""Stands in a value for what the variable held before, as in `PATH=bin:$PATH`."""


@dataclass(frozen=True)
class Task:
    """The variables and arguments that every run of a suite takes from the project's own task."""

    command: str = ""
    """How a person starts the task; "" if the project has none that runs this suite."""
    files: tuple[str, ...] = ()
    """The files that were read to find that out."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    private: frozenset[str] = frozenset()
    """The variables whose values come from an ignored file or from the shell. They are never shown."""
    removed: frozenset[str] = frozenset()
    """The shell's variables that the task unsets."""
    args: tuple[str, ...] = ()
    """The runner's options that choose a settings module, a configuration or a build."""
    steps: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    """The words of each command that the task comes down to, for the checks that it makes."""
    digest: str = ""
    """Stands for the variables and the options in a fingerprint; "" if there are none."""

    def applied(self, env: Mapping[str, str], root: str = ROOT) -> dict[str, str]:
        """Return `env` with the task's variables, for a run in the checkout at `root`."""
        given = self.variables.items()
        return {name: value for name, value in env.items() if name not in self.removed} | {
            name: value.replace(ROOT, root).replace(INHERITED, env.get(name, "")) for name, value in given
        }
