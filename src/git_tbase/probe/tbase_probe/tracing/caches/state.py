"""Finding what has changed in the long-lived objects that some code names.

An object is remembered by its address and by those of its parts, so nothing is kept alive.
"""

from __future__ import annotations

from _weakref import ref
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..functions import Function, identity
from ..project_paths import variables_of
from ..recorder import Fill
from .bytecode import Usage
from .objects import (
    ATOMS,
    Layout,
    Objects,
    Shape,
    aliases_of,
    attributes_of,
    bases_of,
    mro,
    namespace_of,
    weakly,
)

MOST_OBJECTS = 5000
"""How many objects behind one name are compared. A name with more counts as changed by all who could."""
ITEMS_PER_OBJECT = 25
"""So many plain items cost as much to compare as one object."""
ITEMS = "[]"
"""Stands for a container's items among its attributes, and for any other object as a whole."""
_ABSENT = identity(object)
_EMPTY = (hash(()), _ABSENT)
# Python and pytest set these by themselves.
_NOT_STATE = frozenset(
    {"__builtins__", "__spec__", "__loader__", "__path__", "__all__", "__warningregistry__", "__slotnames__"}
    | {"__annotations__", "__annotations_cache__", "__annotate_func__", "__dataclass_fields__"}
    | {"__abstractmethods__", "__orig_bases__", "__orig_class__", "pytestmark", ITEMS}
)
READ, STORED = 1, 2
"""What code may do with an object. It only adds to a log, and seldom stores into a library's object."""
Place = tuple[Any, str, int]
"""An object, the name that it was reached from, such as `shop/cart.py:RATES`, and what may be done to it."""


class Snapshot:
    """What one object held when it was first seen, and when it was last seen."""

    def __init__(self, value: object, shape: Shape, layout: Layout, home: str) -> None:
        self.shape, self.layout, self.target = shape, layout, weakly(value)
        self.home = home
        """The name that it was first reached from, which is where it was made if that is the project."""
        self.first: dict[str, int] = {}
        self.last: dict[str, int] = {}
        self.fills: dict[str, Fill] = {}
        self.callers: dict[Function, Fill | None] = {}
        """By the function that filled it, the work that may have gone into that function's arguments."""
        self.active: set[str] = set()
        """The attributes that may hold state."""
        self.computed: set[str] = set()
        """The attributes that were set by code which does not spell their names."""
        self.is_flat = False
        """Whether its items hold no state of their own."""
        self.prefix = ""
        """For a module or a class, what comes before an attribute in its full name."""
        self.aliases: list[str] = []


class Change(NamedTuple):
    """An attribute of an object, or its items, that is not as it was."""

    snapshot: Snapshot
    name: str
    root: str
    is_read: bool = True


class State:
    """The snapshots of all the long-lived objects that were seen."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.snapshots: dict[int, Snapshot] = {}
        self.too_large: dict[str, Snapshot] = {}

    def find(self, value: object) -> Snapshot | None:
        snapshot = self.snapshots.get(identity(value))
        if snapshot is None or snapshot.layout.kind() is not type(value):
            return None
        return snapshot if snapshot.target is None or snapshot.target() is value else None

    def add(self, value: object, name: str, usage: Usage) -> None:
        """Take a first snapshot of the objects within reach that have none."""
        Look(self, usage, only_new=True).run([(value, name)])

    def look(self, roots: Iterable[tuple[object, str]], usage: Usage) -> Look:
        """Compare what `usage` can reach from `roots` with the snapshots, and renew those."""
        return Look(self, usage, only_new=False).run(roots)


class Look:
    """One walk over the objects that some code can reach."""

    def __init__(self, state: State, usage: Usage, only_new: bool) -> None:
        self.state, self.objects, self.usage, self.only_new = state, state.objects, usage, only_new
        self.written = usage.assigned | usage.counted
        self.read: list[tuple[Snapshot, Fill]] = []
        """What the code can have read, with the work that filled it."""
        self.changes: list[Change] = []
        self.spent: dict[str, int] = {}
        self.queue: list[Place] = []

    def run(self, roots: Iterable[tuple[object, str]]) -> Look:
        self.queue += [(value, name, READ | STORED) for value, name in roots]
        seen: dict[int, int] = {}
        spent, too_large = self.spent, self.state.too_large
        for value, root, access in self.queue:
            key = identity(value)
            if key not in seen or access & ~seen[key]:
                seen[key] = access | seen.get(key, 0)
                count = spent[root] = spent.get(root, 0) + 1
                if count <= MOST_OBJECTS and root not in too_large:
                    self._visit(value, root, access)
        for root, count in spent.items():
            if count > MOST_OBJECTS or root in too_large:
                self._give_up(root)
        self.queue.clear()
        return self

    def _give_up(self, root: str) -> None:
        """Take all that lies behind `root` as read, and as changed by any code that stores at all."""
        unseen = Snapshot(None, Shape.NONE, self.objects.layout(object), root)
        snapshot = self.state.too_large.setdefault(root, unseen)
        self.read += [(snapshot, fill) for fill in snapshot.fills.values()]
        if self.usage.stored:
            self.changes.append(Change(snapshot, ITEMS, f"{root} (too large to watch)"))

    def _visit(self, value: Any, root: str, access: int) -> None:
        snapshot = self.state.find(value)
        if snapshot is None:
            snapshot = self._meet(value, root, access)
        elif self.only_new:
            return
        if snapshot is None:
            return
        if access & READ and ITEMS in snapshot.fills:
            self.read.append((snapshot, snapshot.fills[ITEMS]))
        layout = snapshot.layout
        if layout.builtin:
            self._visit_items(snapshot, value, root, access)
        if snapshot.shape is Shape.NAMESPACE:
            self._visit_namespace(snapshot, value, root)
        elif layout.has_attributes:
            self._visit_instance(snapshot, value, root, access)

    def _meet(self, value: Any, root: str, access: int) -> Snapshot | None:
        """Take the first snapshot of `value`, if it is of a kind that can change."""
        objects = self.objects
        shape, layout = objects.shape(value), objects.layout(type(value))
        if shape is Shape.WRAPPER:
            self._enqueue(objects.items_of(value, layout.builtin), root, access)
        if shape in (Shape.NONE, Shape.WRAPPER):
            return None
        snapshot = self.state.snapshots[identity(value)] = Snapshot(value, shape, layout, root)
        attributes = attributes_of(value, layout).copy()
        snapshot.first = dict(zip(attributes, map(identity, attributes.values())))
        snapshot.last = snapshot.first.copy()
        if shape is not Shape.FOREIGN:
            names = attributes.keys() - _NOT_STATE
            snapshot.active = {name for name in names if not objects.is_inert(attributes[name])}
        if shape is Shape.NAMESPACE:
            snapshot.prefix, snapshot.aliases = objects.prefix_of(value), aliases_of(value)
        return snapshot

    def _enqueue(self, items: list[object], root: str, access: int) -> None:
        self.spent[root] += len(items) // ITEMS_PER_OBJECT
        self.queue += [(item, root, access) for item in items if identity(type(item)) not in ATOMS]

    def _visit_items(self, snapshot: Snapshot, value: Any, root: str, access: int) -> None:
        items = self.objects.items_of(value, snapshot.layout.builtin)
        digest = self._digest(list(dict.keys(value)) if snapshot.layout.builtin == "dict" else [], items)
        if snapshot.last.get(ITEMS) != digest:
            snapshot.is_flat = len(items) < MOST_OBJECTS and all(map(self.objects.is_inert, items))
            snapshot.last.setdefault(ITEMS, snapshot.first.setdefault(ITEMS, digest))
            self._compare(snapshot, ITEMS, digest, root, access)
        if not snapshot.is_flat:
            self._enqueue(items, root, access)

    def _visit_namespace(self, snapshot: Snapshot, value: Any, root: str) -> None:
        """Visit those attributes of a module or a class that the code names."""
        usage, attributes = self.usage, attributes_of(value, snapshot.layout)
        if issubclass(type(value), type):
            bases = (base for base in bases_of(value) if self.objects.is_project(base))
            self.queue += [(base, root, READ | STORED) for base in bases]
        if self.only_new:
            names = snapshot.active.copy()
        else:
            written = self.written
            if not usage.reflected.isdisjoint(snapshot.aliases):
                written = written | usage.reflected
                added = attributes.copy().keys() - snapshot.last.keys()
                snapshot.computed.update(name for name in added if not variables_of(attributes.get(name)))
            names = (snapshot.active & usage.words) | (attributes.keys() & written) | snapshot.computed
        for name in names - _NOT_STATE:
            part = attributes.get(name, object)
            access = self._access(name)
            root = f"{snapshot.prefix}{name}"
            if snapshot.last.get(name, _ABSENT) != identity(part) or name in snapshot.fills:
                self._visit_slot(snapshot, name, part, root, access)
            elif name not in snapshot.active:
                if type(part) is not FunctionType or not vars(part):
                    continue
                # A function that held nothing has been given an attribute.
                snapshot.active.add(name)
                self.changes.append(Change(snapshot, name, root))
            self._enqueue_part(name, part, root, access)

    def _visit_instance(self, snapshot: Snapshot, value: Any, root: str, access: int) -> None:
        """Visit all the attributes of an object, or of a library's object those that the code names."""
        usage, attributes, shape = self.usage, attributes_of(value, snapshot.layout), snapshot.shape
        if snapshot.layout.is_project:
            self.queue.append((type(value), root, READ | STORED))
        if shape is Shape.FOREIGN:
            names = (snapshot.active & usage.words) | (attributes.keys() & usage.stored)
        else:
            attributes = attributes.copy()
            now = zip(attributes, map(identity, attributes.values()))
            changed = (name for name, _ in set(now).difference(snapshot.last.items()))
            names = {*changed, *snapshot.active, *snapshot.fills}
        for name in names - _NOT_STATE:
            part, inner = attributes.get(name, object), access & self._access(name)
            if shape is Shape.FOREIGN:
                inner = inner | STORED if name in usage.targets else inner & READ
                if not self.objects.is_inert(part):
                    snapshot.active.add(name)
            if snapshot.last.get(name, _ABSENT) != identity(part) or name in snapshot.fills:
                own = inner & READ | (STORED if name in usage.assigned else 0)
                self._visit_slot(snapshot, name, part, root, inner if shape is Shape.OPEN else own)
            if shape is Shape.MAPPING:
                self.queue.append((part, root, inner))
            else:
                self._enqueue_part(name, part, root, inner)

    def _access(self, name: str) -> int:
        """What the code may do with the object that has this name."""
        return STORED if name in self.usage.words and name not in self.usage.reads else READ | STORED

    def _enqueue_part(self, name: str, part: object, root: str, access: int) -> None:
        if identity(type(part)) in ATOMS:
            return
        # A library's mapping, such as Django's `settings`, may fill itself when it is only read.
        if name not in self.usage.targets and self.objects.layout(type(part)).shape is Shape.MAPPING:
            access &= READ
        self.queue.append((part, root, access))

    def _visit_slot(self, snapshot: Snapshot, name: str, part: object, root: str, access: int) -> None:
        """Compare an attribute that was changed, now or earlier."""
        usage = self.usage
        if issubclass(type(part), ModuleType) or (name in usage.counted and name not in usage.assigned):
            access &= READ
        if snapshot.last.get(name, _ABSENT) != identity(part):
            snapshot.active.add(name)
            if name not in usage.words:
                snapshot.computed.add(name)
        # Whoever relies on a cache asks first whether it is filled, by a name that its filler used too.
        if access & READ and name in snapshot.fills and (name in usage.words or name in snapshot.computed):
            self.read.append((snapshot, snapshot.fills[name]))
        self._compare(snapshot, name, identity(part), root, access)

    def _compare(self, snapshot: Snapshot, name: str, now: int, root: str, access: int) -> None:
        if snapshot.last.get(name, _ABSENT) == now:
            return
        snapshot.last[name] = now
        if snapshot.first.get(name, _ABSENT) == now or now in _EMPTY:
            snapshot.fills.pop(name, None)
        elif access & STORED:
            self.changes.append(Change(snapshot, name, root, bool(access & READ)))

    def _digest(self, keys: list[Any], items: list[object]) -> int:
        """A number that changes when a container's items do."""
        if keys and type(keys[-1]) is ref:
            # In a weak dictionary, what is kept for an object that dies with its test is nobody's cache.
            items = [item for key, item in zip(keys, items) if type(key) is not ref or self._may_last(key())]
            keys = []
        return hash(tuple(map(identity, keys + items)))

    def _may_last(self, value: object) -> bool:
        """Whether a later test may have this object, or an equal one."""
        if issubclass(type(value), (type, FunctionType, ModuleType)) or self.state.find(value):
            return True
        return value is not None and any("__eq__" in namespace_of(base) for base in mro(type(value))[:-1])
