"""Finding what has changed in the lasting objects that some code names.

An object is remembered by its address and by those of its parts, so nothing is kept alive.
"""

from __future__ import annotations

import gc
from _weakref import ref
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..functions import Function, identity
from ..project_paths import variables_of
from ..recorder import Provenance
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
FEW_ITEMS = 20
ITEMS = "[]"
"""Stands for a container's items among its attributes, and for any other object as a whole."""
ABSENT = identity(object)
_EMPTY = (hash(()), ABSENT)
# Python and pytest set these by themselves.
_NOT_STATE = frozenset(
    {"__builtins__", "__spec__", "__loader__", "__path__", "__all__", "__warningregistry__", "__slotnames__"}
    | {"__annotations__", "__annotations_cache__", "__annotate_func__", "__dataclass_fields__"}
    | {"__abstractmethods__", "__orig_bases__", "__orig_class__", "pytestmark", ITEMS}
)
_ROWS = frozenset({identity(list), identity(set)})
_FIXED_SIZE = ("function", "cell", "ContextVar")
READ, STORED, NEW = 1, 2, 4
"""What code may do with an object, and whether the walk came to it through one that it had not seen."""
Route = tuple[str, str, Any, str]
"""How the walk came to an object: the name that it started from, such as `shop/cart.py:RATES`; the last
attribute on the way; and the snapshot that holds the object, with the place in that."""


class Stored(NamedTuple):
    """The work behind what one place in an object holds now."""

    work: Provenance
    arguments: dict[tuple[Function, str], Provenance]
    """By each function that stored there and its name for the place: what may have computed its arguments."""
    thread: int | None = None
    """The only thread that can read it, if it is in a thread-local object."""


class Snapshot:
    """What each place in one object held when it was first seen, and when it was last seen."""

    def __init__(self, value: object, shape: Shape, layout: Layout, home: str) -> None:
        self.shape, self.layout, self.target = shape, layout, weakly(value)
        self.home = home
        """The name that it was first reached from, which is where it was made if that is the project."""
        self.first: dict[str, int] = {}
        self.last: dict[str, int] = {}
        self.versions: dict[str, int] = {}
        """How often each place was seen to change."""
        self.stored: dict[str, Stored] = {}
        self.active: set[str] = set()
        """The attributes that may hold state."""
        self.computed: set[str] = set()
        """The attributes that were changed by code which does not spell their names."""
        self.is_flat = False
        """Whether its items hold no state of their own."""
        self.holder: tuple[Snapshot, str, int] | None = None
        """For an object that allows no weak reference: the place that held it, and that place's version."""
        self.prefix = ""
        """For a module or a class, what comes before an attribute in its full name."""
        self.aliases: list[str] = []
        self.functions: dict[str, int] = {}
        """For a module or a class, a digest of the attributes of each function in it that has some."""

    def may_be_gone(self) -> bool:
        """Return whether the object may have been freed, and its address given to another."""
        if self.target:
            return self.target() is None
        if self.holder is None:
            return False
        holder, place, version = self.holder
        return holder.versions.get(place, 0) != version or bool(holder.target and holder.target() is None)

    def is_as_first_seen(self, place: str) -> bool:
        """Return whether a place holds what it did at first, or nothing."""
        now = self.last.get(place, ABSENT)
        return now == self.first.get(place, ABSENT) or now in _EMPTY


Place = tuple[Snapshot, str]


class Change(NamedTuple):
    """An attribute of an object, or its items, that is not as it was."""

    snapshot: Snapshot
    place: str
    title: str
    """What to call it, such as `shop/cart.py:Cart.items`."""
    name: str = ""
    """The attribute by which code gets at it, if it was reached through one."""
    before: int = 0
    access: int = READ | STORED
    holder: Snapshot | None = None
    """The object that has the attribute `name`."""


class State:
    """The snapshots of all the lasting objects that were seen."""

    def __init__(self, objects: Objects, fetched: set[str]) -> None:
        self.objects, self.fetched = objects, fetched
        self.snapshots: dict[int, Snapshot] = {}
        self.too_large: dict[str, Snapshot] = {}

    def find(self, value: object) -> Snapshot | None:
        snapshot = self.snapshots.get(identity(value))
        if snapshot is None or snapshot.layout.kind() is not type(value):
            return None
        return snapshot if snapshot.target is None or snapshot.target() is value else None

    def add(self, value: object, name: str, usage: Usage | None = None) -> None:
        """Take a first snapshot of the objects within reach that have none."""
        Walk(self, usage or Usage(), only_new=True).run([(value, name)])


class Walk:
    """One walk over the objects that some code can reach. It compares them with their snapshots.

    It reports each change and renews the snapshot, unless it may only `peek`, or a walk that peeked has
    `seen` that change. With `only_named`, it enters no attribute whose name the code does not spell.
    """

    def __init__(
        self,
        state: State,
        usage: Usage,
        *,
        only_new: bool = False,
        only_named: bool = False,
        peek: bool = False,
        seen: dict[Place, int] | None = None,
    ) -> None:
        self.state, self.objects, self.usage = state, state.objects, usage
        self.only_new, self.only_named, self.peek, self.seen = only_new, only_named, peek, seen or {}
        self.written = usage.assigned | usage.counted
        self.read: list[Stored] = []
        """What the code can have read, and is as it was."""
        self.changes: list[Change] = []
        self.unreported: dict[Place, int] = {}
        """The changes that it leaves to a later walk, each with what the place holds now."""
        self.reads_unreported = False
        self.spent: dict[str, int] = {}
        self.queue: list[tuple[Any, int, Route]] = []

    def run(self, roots: Iterable[tuple[object, str]]) -> Walk:
        self.queue += [(value, READ | STORED, (name, "", None, "")) for value, name in roots]
        seen: dict[int, int] = {}
        spent, too_large = self.spent, self.state.too_large
        for value, access, route in self.queue:
            key, root = identity(value), route[0]
            if key not in seen or access & ~seen[key] & ~NEW:
                seen[key] = access | seen.get(key, 0)
                count = spent[root] = spent.get(root, 0) + 1
                if count <= MOST_OBJECTS and root not in too_large:
                    self._visit(value, access, route)
        for root, count in spent.items():
            if count > MOST_OBJECTS or root in too_large:
                self._give_up(root)
        self.queue.clear()
        return self

    def _give_up(self, root: str) -> None:
        """Take all that lies behind `root` as read, and as changed by any code that stores at all."""
        unseen = Snapshot(None, Shape.NONE, self.objects.layout(object), root)
        snapshot = self.state.too_large.setdefault(root, unseen)
        self.read += snapshot.stored.values()
        if self.peek or self.only_named:
            self.reads_unreported = True
        elif self.usage.stored:
            before = snapshot.last.get(ITEMS, 0)
            snapshot.last[ITEMS] = before + 1
            self.changes.append(Change(snapshot, ITEMS, f"{root} (too large to watch)", before=before))

    def _visit(self, value: Any, access: int, route: Route) -> None:
        snapshot = self.state.find(value)
        if snapshot and not snapshot.target and snapshot.may_be_gone():
            snapshot = self._recognize(snapshot, value, access, route)
        if snapshot is None:
            snapshot = self._meet(value, access, route)
            if snapshot is None:
                return
            access |= NEW
        elif self.only_new:
            return
        holder = None if snapshot.target else route[2]
        # Of several holders, a module or a class is the likeliest to last.
        if holder and (not snapshot.holder or holder.shape is Shape.NAMESPACE or snapshot.may_be_gone()):
            snapshot.holder = holder, route[3], holder.versions.get(route[3], 0)
        layout = snapshot.layout
        if layout.builtin:
            self._visit_items(snapshot, value, access, route)
        elif access & READ and ITEMS in snapshot.stored:
            self.read.append(snapshot.stored[ITEMS])
        if snapshot.shape is Shape.NAMESPACE:
            self._visit_namespace(snapshot, value, route)
        elif layout.has_attributes:
            self._visit_instance(snapshot, value, access, route)

    def _recognize(self, snapshot: Snapshot, value: Any, access: int, route: Route) -> Snapshot | None:
        """Return the snapshot for a container whose address was another's, or None if it is new."""
        builtin = snapshot.layout.builtin
        if not builtin or snapshot.last.get(ITEMS) == self._items(value, builtin)[1]:
            return snapshot
        if self.only_new or access & NEW:
            return None
        snapshot.stored.clear()
        snapshot.home = route[0]
        return snapshot

    def _meet(self, value: Any, access: int, route: Route) -> Snapshot | None:
        """Take the first snapshot of `value`, if it is of a kind that can change."""
        objects = self.objects
        shape, layout = objects.shape(value), objects.layout(type(value))
        if shape is Shape.WRAPPER:
            self._enqueue(objects.items_of(value, layout.builtin), access, route)
        if shape in (Shape.NONE, Shape.WRAPPER):
            return None
        snapshot = self.state.snapshots[identity(value)] = Snapshot(value, shape, layout, route[0])
        attributes = attributes_of(value, layout).copy()
        snapshot.first = dict(zip(attributes, map(identity, attributes.values())))
        snapshot.last = snapshot.first.copy()
        if shape is not Shape.FOREIGN:
            names = attributes.keys() - _NOT_STATE
            snapshot.active = {name for name in names if not objects.is_inert(attributes[name])}
        if shape is Shape.NAMESPACE:
            snapshot.prefix, snapshot.aliases = objects.prefix_of(value), aliases_of(value)
            snapshot.functions = {
                name: digest for name in attributes if (digest := _extras(attributes[name]))
            }
        return snapshot

    def _enqueue(self, items: list[object], access: int, route: Route) -> None:
        self.spent[route[0]] += len(items) // ITEMS_PER_OBJECT
        self.queue += [(item, access, route) for item in items if identity(type(item)) not in ATOMS]

    def _visit_items(self, snapshot: Snapshot, value: Any, access: int, route: Route) -> None:
        items, digest = self._items(value, snapshot.layout.builtin)
        if snapshot.last.get(ITEMS) != digest:
            is_flat = len(items) < MOST_OBJECTS and all(map(self.objects.is_inert, items))
            snapshot.is_flat = is_flat and (snapshot.is_flat or ITEMS not in snapshot.last or not self.peek)
            snapshot.last.setdefault(ITEMS, snapshot.first.setdefault(ITEMS, digest))
        if not self._compare(snapshot, ITEMS, digest, access, route) or snapshot.is_flat:
            return
        if _is_table(items):
            # The digest covers its rows, so that a registry which grows with each test stays cheap.
            known = self.state.snapshots
            items = [row for row in items if identity(row) in known] + gc.get_referents(*items)
        name, holder = route[1:3]
        is_registry = holder and holder.shape is Shape.NAMESPACE and not self.only_new
        if is_registry and name in self.usage.words and name not in self.usage.handling:
            items = [item for item in items if not issubclass(type(item), type)]
        is_holder = snapshot.layout.builtin in _FIXED_SIZE
        self._enqueue(items, access, (*route[:2], snapshot, ITEMS) if is_holder else route)

    def _visit_namespace(self, snapshot: Snapshot, value: Any, route: Route) -> None:
        """Visit those attributes of a module or a class that the code names."""
        usage, attributes = self.usage, attributes_of(value, snapshot.layout)
        if issubclass(type(value), type):
            bases = (base for base in bases_of(value) if self.objects.is_project(base))
            self.queue += [(base, READ | STORED, route) for base in bases]
        if self.only_new:
            names = snapshot.active.copy()
        else:
            names = (snapshot.active & usage.words) | (attributes.keys() & self.written) | snapshot.computed
            if not usage.reflected.isdisjoint(snapshot.aliases):
                names |= attributes.keys() & usage.reflected
                added = attributes.copy().keys() - snapshot.last.keys()
                snapshot.computed.update(name for name in added if not variables_of(attributes.get(name)))
                names |= snapshot.computed
        for name in names - _NOT_STATE:
            part, access = attributes.get(name, object), self._access(name)
            inner = (f"{snapshot.prefix}{name}", name, snapshot, name)
            if snapshot.last.get(name, ABSENT) != identity(part) or name in snapshot.stored:
                if not self._visit_slot(snapshot, name, part, access, inner):
                    continue
            elif name not in snapshot.active:
                if _extras(part) == snapshot.functions.get(name, 0):
                    continue
                # A function that held no state has been given an attribute, and counts as a new value.
                snapshot.first[name] = snapshot.last[name] = ABSENT
                if not self._visit_slot(snapshot, name, part, access, inner):
                    continue
            self._enqueue_part(name, part, access, inner)

    def _visit_instance(self, snapshot: Snapshot, value: Any, access: int, route: Route) -> None:
        """Visit all the attributes of an object, or of a library's object those that the code names."""
        usage, layout, shape = self.usage, snapshot.layout, snapshot.shape
        attributes, words = attributes_of(value, layout), usage.words
        if layout.is_project:
            self.queue.append((type(value), READ | STORED, route))
        if shape is Shape.FOREIGN:
            names = (snapshot.active & words) | (attributes.keys() & usage.stored)
        else:
            attributes = attributes.copy()
            now = dict(zip(attributes, map(identity, attributes.values())))
            is_narrow = self.only_named and layout.is_project and not access & NEW
            names = (snapshot.active & words) | snapshot.computed if is_narrow else snapshot.active.copy()
            names.update(snapshot.stored, [name for name, _ in now.items() - snapshot.last.items()])
        for name in names - _NOT_STATE:
            part, inner = attributes.get(name, object), access & (self._access(name) | NEW)
            if shape is Shape.FOREIGN:
                inner = inner | STORED if name in usage.targets else inner & ~STORED
                if not self.objects.is_inert(part):
                    snapshot.active.add(name)
            further = (route[0], name, snapshot, name)
            if snapshot.last.get(name, ABSENT) != identity(part) or name in snapshot.stored:
                own = inner & READ | (STORED if name in usage.assigned else 0)
                if not self._visit_slot(snapshot, name, part, inner if shape is Shape.OPEN else own, further):
                    continue
            # Templates and serializers read public attributes, but a private one is read by its name.
            if layout.is_plain and name.startswith("_") and not self._may_name(name, snapshot):
                inner &= ~READ
            if shape is Shape.MAPPING:
                self.queue.append((part, inner, further))
            else:
                self._enqueue_part(name, part, inner, further)

    def _may_name(self, name: str, snapshot: Snapshot) -> bool:
        """Return whether the code spells an attribute's name, or may have come by it in another way."""
        words = self.usage.words
        is_listed = "vars" in words or "__dict__" in words
        return name in words or name in snapshot.computed or name in self.state.fetched or is_listed

    def _access(self, name: str) -> int:
        """Return what the code may do with the object that has this name."""
        return STORED if self.usage.only_writes(name) else READ | STORED

    def _enqueue_part(self, name: str, part: object, access: int, route: Route) -> None:
        if identity(type(part)) in ATOMS or part is object:
            return
        # A library's mapping, such as Django's `settings`, may fill itself when it is only read.
        if name not in self.usage.targets and self.objects.layout(type(part)).shape is Shape.MAPPING:
            access &= ~STORED
        self.queue.append((part, access, route))

    def _visit_slot(self, snapshot: Snapshot, name: str, part: object, access: int, route: Route) -> bool:
        """Compare an attribute that was changed, now or earlier. Returns whether to go on into it."""
        usage = self.usage
        if issubclass(type(part), ModuleType) or (name in usage.counted and name not in usage.assigned):
            access &= ~STORED
        # Whoever relies on a cache asks first whether it is filled, by a name that its filler used too.
        if name not in usage.words and name not in snapshot.computed:
            access &= ~READ
        if not self._compare(snapshot, name, identity(part), access, route):
            return False
        if part is object and name not in snapshot.first:
            snapshot.active.discard(name)
            snapshot.computed.discard(name)
        else:
            snapshot.active.add(name)
        return True

    def _compare(self, snapshot: Snapshot, place: str, now: int, access: int, route: Route) -> bool:
        """Compare one place. Returns whether its snapshot is now up to date."""
        before = snapshot.last.get(place, ABSENT)
        if before == now:
            if access & READ and place in snapshot.stored:
                self.read.append(snapshot.stored[place])
            return True
        earlier = self.seen.get((snapshot, place))
        if self.peek or earlier == now or (earlier is not None and place == ITEMS):
            self.unreported[snapshot, place] = now
            self.reads_unreported |= bool(access & READ and access & STORED)
            return False
        snapshot.last[place] = now
        snapshot.versions[place] = snapshot.versions.get(place, 0) + 1
        title, name, holder, _ = route
        if holder and holder.layout.is_project and holder.shape is Shape.OPEN:
            title = f"{self.objects.prefix_of(holder.layout.kind())}{name}"
        self.changes.append(Change(snapshot, place, title, name, before, access, holder))
        return True

    def _items(self, value: Any, builtin: str) -> tuple[list[object], int]:
        """Return a container's items, and a number that changes when they do."""
        items = counted = self.objects.items_of(value, builtin)
        keys: list[Any] = list(dict.keys(value)) if builtin == "dict" else []
        if keys and type(keys[-1]) is ref:
            # In a weak dictionary, what is kept for an object that dies with its test is nobody's cache.
            counted = [
                item for key, item in zip(keys, items) if type(key) is not ref or self._may_last(key())
            ]
            keys = []
        rows: list[Any] = counted if _is_table(counted) else []
        return items, hash((*map(identity, keys + counted + gc.get_referents(*rows)), *map(len, rows)))

    def _may_last(self, value: object) -> bool:
        """Return whether a later test may have this object, or an equal one."""
        if issubclass(type(value), (type, FunctionType, ModuleType)) or self.state.find(value):
            return True
        return value is not None and any("__eq__" in namespace_of(base) for base in mro(type(value))[:-1])


def _is_table(items: list[object]) -> bool:
    """Return whether `items` are many, and all lists or sets."""
    return len(items) > FEW_ITEMS and _ROWS.issuperset(map(identity, map(type, items)))


def _extras(value: object) -> int:
    """Return a digest of the attributes that a function was given; 0 if it has none, or is no function."""
    extras = type(value) is FunctionType and vars(value)
    return hash(tuple(map(identity, extras.copy().values()))) if extras else 0
