"""Random generators. As in a new process, one that was given a seed repeats itself, and no other does."""

from __future__ import annotations

import random
import sys
import tempfile
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from ..wrapping import after_import, wrap
from . import Unsafe

_SHARED: random.Random = vars(random)["_inst"]
"""The generator behind the functions of `random`."""


class Chance:
    """Follows the seeding of generators while the project loads."""

    def __init__(self) -> None:
        self.unseeded: WeakKeyDictionary[random.Random, object] = WeakKeyDictionary()
        """Those that the system has seeded, each with its state then."""
        self.unseeded[_SHARED] = _SHARED.getstate()
        self.numpy_is_seeded = False
        self.originals: list[tuple[Any, object]] = []
        self.shared_state: Any = None
        self._follow(random.Random, self._seed)
        self._follow(random, lambda _, *args, **named: _SHARED.seed(*args, **named))
        after_import("numpy.random", lambda module: self._follow(module, self._seed_numpy))

    def _follow(self, owner: Any, wrapper: Callable[..., None]) -> None:
        if self.shared_state is None:
            self.originals.append((owner, owner.seed))
            wrap(owner, "seed", wrapper)

    def _seed(self, original: Any, generator: random.Random, a: Any = None, *args: Any, **named: Any) -> None:
        original(generator, a, *args, **named)
        if type(generator).__hash__ is None or self.shared_state is not None:
            return
        self.unseeded.pop(generator, None)
        if a is None:
            self.unseeded[generator] = random.Random.getstate(generator)

    def _seed_numpy(self, original: Any, seed: Any = None) -> None:
        self.numpy_is_seeded = seed is not None
        original(seed)

    def stop(self) -> None:
        """The project has loaded."""
        self.shared_state = _SHARED.getstate()
        for owner, original in self.originals:
            owner.seed = original

    def check(self) -> None:
        """Raise `Unsafe` if loading drew a number by chance, which each retry would repeat."""
        # tempfile's own generator only makes names, and looks after forks itself.
        of_tempfile = getattr(vars(tempfile)["_name_sequence"], "_rng", None)
        for generator, state in self.unseeded.items():
            if generator is of_tempfile:
                continue
            if state != (self.shared_state if generator is _SHARED else random.Random.getstate(generator)):
                raise Unsafe("it drew a random number")

    def renew(self) -> None:
        """Call this in a fork, where Python has seeded the shared generator anew."""
        _SHARED.setstate(self.shared_state)
        for generator in self.unseeded:
            random.Random.seed(generator)
        if (numpy := sys.modules.get("numpy.random")) and not self.numpy_is_seeded:
            numpy.seed()
