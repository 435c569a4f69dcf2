"""Keeping, for each place in a lasting object, the work that put its present value there."""

from __future__ import annotations

from _thread import _local, get_ident
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..functions import Function, identity
from ..recorder import Provenance, Recorder, Scope, Work
from .bytecode import usage_of
from .left import entry_for
from .objects import Shape, attributes_of
from .state import ITEMS, READ, STORED, Change, Place, Snapshot, Stored, Walk


class Edit(NamedTuple):
    """A place that an open scope has changed."""

    first: Change
    earlier: Stored | None
    """The work behind what it held before."""
    entry: str = ""
    """For the scope's trace, if it leaves the place changed."""
    is_provisional: bool = False
    """Whether the place has only the scope's work up to some point, and not yet all of it."""


class Ledger:
    """Makes readers depend on the work behind what they read, and gives each change to its work."""

    def __init__(self, recorder: Recorder, has_run: Callable[[int], bool]) -> None:
        self.recorder, self.has_run = recorder, has_run
        self.edits: dict[Scope, dict[Place, Edit]] = {}
        self.left: dict[str, set[Snapshot]] = {}
        """By attribute, the objects in which a whole test has left it changed."""

    def settle(self, walk: Walk, functions: set[Function], by_call: bool = False) -> list[Change]:
        """Depend on what `functions` read in `walk`, and return the changes that put something new.

        What is changed `by_call` is never taken as put back: a new value often gets the old address.
        """
        scope, new = self.recorder.scopes[-1], []
        for stored in walk.read:
            self._depend(stored, functions, self.recorder.current())
        if walk.reads_unreported:
            for call in scope.calls:
                call.dependencies.add(self.recorder.whole(scope))
        for change in walk.changes:
            if change.holder and not any(
                change.name in usage_of(one).words for one in scope.functions.copy()
            ):
                change.holder.computed.add(change.name)
            snapshot, place = change[:2]
            old, edits = snapshot.stored.get(place), self.edits.setdefault(scope, {})
            edit = edits.setdefault((snapshot, place), Edit(change, old))
            is_reset = snapshot.is_as_first_seen(place)
            is_put_back = snapshot.last[place] == edit.first.before and not by_call
            if old and (is_reset or is_put_back or (place != ITEMS and change.access & STORED)):
                # This is the last chance for the code that ran before, and may have seen the old value.
                for work in self.recorder.current():
                    if self._may_have_read(change.name, work.functions):
                        self._depend(old, work.functions, [work])
            elif old and change.access & READ:
                self._depend(old, functions, self.recorder.current())
            if is_reset or is_put_back:
                del edits[snapshot, place]
                snapshot.stored.pop(place, None)
                if is_put_back and edit.earlier:
                    snapshot.stored[place] = edit.earlier
            elif change.access & STORED:
                new.append(change)
        return new

    def _may_have_read(self, name: str, functions: set[Function]) -> bool:
        """Return whether `functions` may have read `name` before they replaced or emptied it."""
        naming = [usage for usage in map(usage_of, functions.copy()) if name in usage.words]
        return not naming or any(name in usage.reads and name not in usage.replaced for usage in naming)

    def _depend(self, stored: Stored, functions: set[Function], readers: list[Work]) -> None:
        if stored.thread is not None and not self.has_run(stored.thread):
            return
        labels = [one.label for key, one in stored.arguments.items() if self._reads_directly(*key, functions)]
        for reader in readers:
            reader.dependencies.update([stored.work.label, *labels])

    def _reads_directly(self, writer: Function, name: str, functions: set[Function]) -> bool:
        """Return whether `functions` may read what `writer` stored, other than by asking it again.

        Whoever asks a caching function again computes its arguments too, and so depends on that work itself.
        """
        own, is_asked = usage_of(writer), writer in functions or writer in self.recorder.scopes[-1].functions
        if is_asked and own.answers and not own.only_writes(name):
            return False
        return name not in own.words or any(name in usage_of(one).reads for one in functions - {writer})

    def give_to_call(self, changes: list[Change], work: set[str], writer: Function, has_inputs: bool) -> None:
        """Record that a call of `writer` made `changes`. Its inputs may come from anywhere in the scope."""
        recorder, scope = self.recorder, self.recorder.scopes[-1]
        kind = "cached" if usage_of(writer).branches or not usage_of(writer).stored else "left"
        self._give(changes, work, f"stored by {writer.file}:{writer.qualname}", kind)
        for snapshot, place, title, name, *_ in changes if has_inputs else ():
            stored, origin = snapshot.stored[place], f"{title}, left by {scope.name}"
            arguments = recorder.extend(stored.arguments.get((writer, name)), {recorder.whole(scope)}, origin)
            if arguments:
                snapshot.stored[place] = stored._replace(
                    arguments={**stored.arguments, (writer, name): arguments}
                )

    def give_to_scope(self, changes: list[Change], so_far: bool = False) -> None:
        """Record, as the last resort, that `changes` come from the whole scope, or from it `so_far`."""
        if not changes:
            return
        recorder, scope = self.recorder, self.recorder.scopes[-1]
        work = recorder.so_far(scope) if so_far else recorder.whole(scope)
        self._give(changes, {work}, f"left by {scope.name}", "left", so_far)
        for change in changes:
            if scope.is_test and change.place != ITEMS and change.snapshot.target:
                self.left.setdefault(change.place, set()).add(change.snapshot)
        if any(change.access & READ for change in changes):
            for call in scope.calls:
                call.dependencies.add(work)

    def _give(self, changes: list[Change], work: set[str], by: str, kind: str, so_far: bool = False) -> None:
        edits = self.edits.setdefault(self.recorder.scopes[-1], {})
        # The entries of a table that change together share one label.
        made: dict[tuple[int, str], Provenance | None] = {}
        for change in changes:
            snapshot, place, title = change[:3]
            entry = entry_for("cached" if snapshot.shape is Shape.NONE else kind, snapshot, place)
            edit = edits.get((snapshot, place)) or Edit(change, None)
            is_provisional = so_far or (edit.is_provisional and place == ITEMS)
            edits[snapshot, place] = edit._replace(entry=entry, is_provisional=is_provisional)
            # An attribute's new value replaces the old one, but a container keeps its other items.
            old = snapshot.stored.get(place) if place == ITEMS else None
            key = (identity(old and old.work), title)
            if key not in made:
                made[key] = self.recorder.extend(old and old.work, {*work, entry}, f"{title}, {by}")
            if provenance := made[key]:
                snapshot.stored[place] = Stored(
                    provenance, old.arguments if old else {}, _owner(snapshot, place)
                )

    def replaced(self, names: set[str]) -> list[tuple[object, str]]:
        """Return the objects in which an attribute that a whole test left, one of `names`, is new."""
        found = []
        for name in self.left.keys() & names:
            for snapshot in self.left[name].copy():
                value = snapshot.target and snapshot.target()
                if value is None or name not in snapshot.stored:
                    self.left[name].remove(snapshot)
                elif identity(attributes_of(value, snapshot.layout).get(name, object)) != snapshot.last[name]:
                    found.append((value, snapshot.home))
        return found

    def close(self, scope: Scope) -> Iterable[str]:
        """Return an entry for each thing that is still changed now that `scope` ends."""
        kept = []
        for (snapshot, place), edit in self.edits.get(scope, {}).items():
            if snapshot.may_be_gone() and not edit.earlier:
                snapshot.stored.pop(place, None)
            elif edit.entry and place in snapshot.stored:
                kept.append(edit)
        self.give_to_scope([edit.first for edit in kept if edit.is_provisional])
        self.edits.pop(scope, None)
        return [edit.entry for edit in kept]


def _owner(snapshot: Snapshot, place: str) -> int | None:
    """Return the current thread, if `place` is an attribute that a thread-local object has in that thread."""
    local = snapshot.target and snapshot.target()
    if type(local) is not _local:
        return None
    own = vars(local).get(place.rpartition(" ")[0], object)
    is_own = identity(own) == snapshot.last[place] and list(snapshot.last.values()).count(identity(own)) == 1
    return get_ident() if is_own else None
