"""Reading from bytecode which names a function uses, and where it stores values. `dis` is too slow."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from opcode import HAVE_ARGUMENT, opmap, opname, stack_effect
from types import CodeType
from typing import NamedTuple

from ..functions import CO_PAUSES, Function, children, is_definition

_ADDERS = frozenset(
    {"append", "appendleft", "add", "extend", "insert", "update", "put", "clear", "discard", "remove"}
)
"""Methods that change their object without telling what it held."""
_SETTERS = frozenset({"setattr", "setdefault", "set", "__setattr__", "__setitem__"})
_REFLECTION = frozenset({"setattr", "__setattr__", "globals", "vars", "__dict__"})
_NO_ATTRIBUTES = frozenset(
    {*dir(dict), *dir(list), *dir(set), *dir(str), "any", "all", "len", "isinstance", "issubclass"}
)
"""With these, code gets at no attribute of a container's items."""
_METHODS = _ADDERS | _SETTERS
_STORES = frozenset({"STORE_ATTR", "STORE_SUBSCR", "STORE_GLOBAL", "STORE_DEREF"})
_STORE_CODES = frozenset(map(opmap.__getitem__, _STORES))
_LOADS = frozenset({"LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME"})
_NAMED = frozenset({"LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "STORE_GLOBAL"})
# The lowest bit of their argument is a flag.
_SHIFTED = {"LOAD_GLOBAL": sys.version_info >= (3, 11), "LOAD_ATTR": sys.version_info >= (3, 12)}
_SKIPPED = frozenset({"CACHE", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "RESUME", "SWAP", "ROT_TWO", "ROT_THREE"})
_STEPS = ("BINARY_OP", "INPLACE_ADD", "INPLACE_SUBTRACT")
_SUBSCRIPT = 26
"""Since Python 3.14, the argument of `BINARY_OP` for `a[b]`."""
_NEW_CONTAINERS = frozenset({"BUILD_LIST", "BUILD_MAP", "BUILD_SET", "BUILD_CONST_KEY_MAP"})
_STARRED = 0x04 | 0x08
"""The flags of a function with `*args` and with `**kwargs`."""
_BRANCHES = frozenset(code for op, code in opmap.items() if "_IF_" in op or "EXC_MATCH" in op)
# These may come between a value and the instruction that stores it.
_ON_THE_WAY = ("LOAD_", "BUILD_TUPLE", "BINARY_SUBSCR", "PRECALL", "YIELD_", "JUMP_", "END_SEND", "UNPACK_")


class Instruction(NamedTuple):
    """One instruction, in the same words on every Python."""

    offset: int
    op: str
    name: str = ""
    effect: int = 0
    """How much it grows the stack."""


def instructions(code: CodeType) -> Iterator[Instruction]:
    data, argument = code.co_code, 0
    cells = code.co_cellvars + code.co_freevars
    if sys.version_info >= (3, 11):
        cells = tuple(dict.fromkeys(code.co_varnames + cells))
    variables = cells if sys.version_info >= (3, 11) else code.co_varnames
    for offset in range(0, len(data), 2):
        if not data[offset]:
            continue
        op, argument = opname[data[offset]], argument | data[offset + 1]
        if op.count("_FAST") == 2:  # Two in one, such as STORE_FAST_LOAD_FAST.
            first, second = (word + "_FAST" for word in op.split("_") if word in ("LOAD", "STORE"))
            yield Instruction(offset, first, variables[argument >> 4], 1 if first == "LOAD_FAST" else -1)
            yield Instruction(offset, second, variables[argument & 15], 1 if second == "LOAD_FAST" else -1)
        elif op.startswith("LOAD_FAST"):
            yield Instruction(offset, "LOAD_FAST", variables[argument], 1)
        elif op == "BINARY_OP" and argument == _SUBSCRIPT:
            yield Instruction(offset, "BINARY_SUBSCR", "", -1)
        elif op not in _SKIPPED:
            name = ""
            if op in _NAMED:
                name = code.co_names[argument >> _SHIFTED.get(op, 0)]
            elif op in ("STORE_FAST", "LOAD_DEREF", "STORE_DEREF"):
                name = (variables if op == "STORE_FAST" else cells)[argument]
            effect = stack_effect(data[offset], argument if data[offset] >= HAVE_ARGUMENT else None)
            yield Instruction(offset, op, name, effect)
        argument = argument << 8 if op == "EXTENDED_ARG" else 0


class Usage:
    """The names that some code uses."""

    def __init__(self) -> None:
        self.words: set[str] = set()
        """All its globals, attributes and strings."""
        self.reads: set[str] = set()
        """The words, without those that it only assigns or adds to."""
        self.stored: set[str] = set()
        """The words of those functions in it that can store into something which they did not make."""
        self.targets: set[str] = set()
        """The names of the objects that it stores into."""
        self.assigned: set[str] = set()
        """The globals and attributes that it assigns, and the names of the objects that get those."""
        self.counted: set[str] = set()
        """The names that it steps by a constant, which puts nothing into them that was computed."""
        self.reflected: set[str] = set()
        """The words of those functions in it that can set an attribute without spelling its name."""
        self.replaced: set[str] = set()
        """The names that it is sure to assign before it reads them."""
        self.handling: set[str] = set()
        """The words, without a registry that it only files things in, and hands nothing out of."""
        self.branches = False
        self.answers = False
        """Whether it can return something other than a constant."""

    @property
    def looks_first(self) -> bool:
        """Whether it may read what it stores into, as a cache does."""
        return not (self.targets <= self.words and self.targets.isdisjoint(self.reads))

    def only_writes(self, name: str) -> bool:
        return name in self.words and name not in self.reads

    @staticmethod
    def union(usages: Iterable[Usage]) -> Usage:
        """Return the names that any of `usages` has."""
        total = Usage()
        for usage in usages:
            total.add(usage)
        return total

    def add(self, other: Usage) -> None:
        self.words |= other.words
        self.reads |= other.reads
        self.handling |= other.handling
        if other.stored:
            self.stored |= other.stored
            self.targets |= other.targets
            self.assigned |= other.assigned
            self.counted |= other.counted
            self.reflected |= other.reflected


@cache
def usage_of(function: Function) -> Usage:
    """Return what `function` uses. It gets at its closure, its defaults and its class without naming them."""
    usage, own = _usage_of_code(function.code), function.qualname.split(".")
    others = usage.words - _NO_ATTRIBUTES
    others = {word for word in others if word.isidentifier() and not word.startswith("__")}
    is_filing = len(others) == 1 and not (usage.answers or function.code.co_flags & CO_PAUSES)
    usage.handling = set(own) if is_filing and usage.assigned <= {""} else {*own, *usage.words}
    usage.words.update(own)
    usage.reads.update(own)
    if usage.reflected:
        usage.reflected.update(own)
    return usage


def _usage_of_code(code: CodeType) -> Usage:
    """Return what `code` uses, with its lambdas, comprehensions and class bodies."""
    usage = Usage()
    texts = {constant for constant in code.co_consts if type(constant) is str}
    usage.words = {*code.co_names, *texts}
    usage.reads = usage.words.copy()
    ops = code.co_code[::2]
    usage.branches = not _BRANCHES.isdisjoint(ops)
    usage.answers = any(
        opname[op] == "RETURN_VALUE" and "CONST" not in opname[last] for last, op in set(zip(ops, ops[1:]))
    )
    if not (_METHODS.isdisjoint(code.co_names) and _STORE_CODES.isdisjoint(ops)):
        _add_stores(usage, code, texts)
    for child in children(code):
        if not is_definition(child):
            usage.add(_usage_of_code(child))
    return usage


def _add_stores(usage: Usage, code: CodeType, texts: set[str]) -> None:
    steps = list(instructions(code))
    targets = set(_targets(code, steps))
    # Not the built-in `set`.
    setters = [
        i for i, step in enumerate(steps) if step.name in _SETTERS and step[1:3] != ("LOAD_GLOBAL", "set")
    ]
    if not (targets or setters):
        return
    usage.stored = {*usage.words, code.co_name}
    receivers = [steps[index] for index in targets] + [steps[index - 1] for index in setters]
    usage.targets = {step.name for step in receivers}
    # A local variable or the result of a call may be anything that the function names.
    arguments = code.co_varnames[: code.co_argcount]
    if any(not step.name or (step.op == "LOAD_FAST" and step.name not in arguments) for step in receivers):
        usage.targets = usage.words.copy()
    read = {step.name for index, step in enumerate(steps) if index not in targets}
    usage.reads -= {steps[index].name for index in targets} - read - texts
    usage.replaced = _replaced(steps) - texts
    if not _REFLECTION.isdisjoint(code.co_names):
        usage.reflected = usage.words.copy()
        usage.assigned.update(
            texts, (step.name for index in setters for step in steps[index + 1 : index + 3])
        )
    for index in targets:
        before, store = [step.op for step in steps[max(index - 2, 0) : index]], steps[index]
        if store.op not in _STORES:
            continue
        if before[-1] in _STEPS and before[0] in ("LOAD_CONST", "LOAD_SMALL_INT") and store.name in read:
            usage.counted.add(store.name)
        else:
            usage.assigned.update([store.name, steps[index - 1].name if store.op == "STORE_ATTR" else ""])


def _replaced(steps: list[Instruction]) -> set[str]:
    """Return the names that are assigned before any branch and any other use, and on one object only."""
    owners: dict[str, str] = {}
    others, has_branched = {steps[0].name}, False
    for last, step in zip(steps, steps[1:]):
        has_branched = has_branched or "JUMP" in step.op or step.op == "FOR_ITER"
        if step.op in ("STORE_ATTR", "STORE_GLOBAL"):
            owner = last.name if step.op == "STORE_ATTR" else ""
            if owners.get(step.name, None if has_branched else owner) != owner:
                others.add(step.name)
            owners.setdefault(step.name, owner)
        elif step.op in _NAMED and step.name not in owners:
            others.add(step.name)
    return owners.keys() - others


def _targets(code: CodeType, steps: list[Instruction]) -> Iterator[int]:
    """Yield the index of each instruction that names what is assigned or added to.

    Stores into what the function has just made are left out.
    """
    fresh = _fresh(code, steps)
    if code.co_name == "__init__":
        fresh.add("self")
    for index, step in enumerate(steps):
        if step.op == "STORE_SUBSCR":
            target = _before_operand(steps, index)
        elif step.op == "STORE_ATTR" or (step.op in ("LOAD_ATTR", "LOAD_METHOD") and step.name in _ADDERS):
            target = index - 1
        else:
            if step.op == "STORE_GLOBAL" or (step.op == "STORE_DEREF" and step.name in code.co_freevars):
                yield index
            continue
        if not (steps[target].op == "LOAD_FAST" and steps[target].name in fresh):
            yield index if step.op == "STORE_ATTR" else target


def _fresh(code: CodeType, steps: list[Instruction]) -> set[str]:
    """The local variables that only ever hold a container which this call has made, as `**kwargs` does."""
    assigned = _assignments(steps)
    named = code.co_argcount + code.co_kwonlyargcount
    starred = code.co_varnames[named : named + bin(code.co_flags & _STARRED).count("1")]
    fresh = {*starred, *(name for name, op in assigned if op in _NEW_CONTAINERS)}
    return fresh.difference(
        code.co_varnames[:named], (name for name, op in assigned if op not in _NEW_CONTAINERS)
    )


@cache
def made_in(code: CodeType) -> set[str]:
    """Return the variables to which `code` assigns a new container, on any of its paths."""
    return {name for name, op in _assignments(list(instructions(code))) if op in _NEW_CONTAINERS}


@cache
def aliases_in(code: CodeType) -> set[str]:
    """Return the variables to which `code` assigns another variable, an attribute or an item."""
    fetches = ("LOAD_", "BINARY_SUBSCR", "COPY", "DUP")
    return {name for name, op in _assignments(list(instructions(code))) if op.startswith(fetches)}


def _assignments(steps: list[Instruction]) -> list[tuple[str, str]]:
    """Return each local variable that is assigned, with the operation that comes just before."""
    return [(step.name, last.op) for last, step in zip(steps, steps[1:]) if step.op == "STORE_FAST"]


def _before_operand(steps: list[Instruction], index: int) -> int:
    """The index of the last instruction before those that compute the top operand of `steps[index]`."""
    height = 0
    while index > 1 and height < 1:
        index -= 1
        height += steps[index].effect
    return index - 1


def keeper_of(code: CodeType, offset: int) -> Instruction | None:
    """If `code` stores the result of its call at `offset`, the instruction that names where.

    That is the load of the variable whose attribute or item is set, or the store to a global or a cell.
    """
    steps = list(instructions(code))
    start = sum(step.offset <= offset for step in steps)
    if steps[start - 1].op == "PRECALL":
        start += 1
    copies, fresh = {""}, _fresh(code, steps)
    for index in range(start, len(steps)):
        if index == start:
            found = _follow_value(steps, index, copies)
        elif steps[index].op == "LOAD_FAST" and steps[index].name in copies:
            found = _follow_value(steps, index + 1, copies)
        else:
            continue
        if found and found.name in copies:  # As in `response.json = partial(parse, response)`.
            continue
        if not found or (found.op == "LOAD_FAST" and (found.name in copies or found.name in fresh)):
            continue
        # A cell that was not looked at first only hands a result to the enclosing function.
        if found.op != "STORE_DEREF" or any(step.name == found.name for step in steps[:start]):
            return found
    return None


def _follow_value(steps: list[Instruction], start: int, copies: set[str]) -> Instruction | None:
    """Follow the value on top of the stack to a store. Adds the local variables that get it to `copies`."""
    target, is_doubled = None, False
    above = 0  # How many other values lie on it. A `finally` block stores such while a result waits.
    for step in steps[start:]:
        if step.op in _STORES and above + step.effect < 0:
            return target or (step if step.op in ("STORE_GLOBAL", "STORE_DEREF") else None)
        if step.op == "STORE_FAST":
            copies.add(step.name)
            if not is_doubled:
                return None
            is_doubled = False
        elif step.op in ("COPY", "DUP_TOP"):
            is_doubled = True
        elif step.op.startswith("CALL"):
            return _setter_before(steps, start)
        elif not (step.op in _STORES or step.op.startswith(_ON_THE_WAY)):
            return None
        elif not step.op.startswith("UNPACK_"):
            above = max(above + step.effect, 0)
            target = (target or (step if step.op in _LOADS else None)) if above else None
    return None


def _setter_before(steps: list[Instruction], end: int) -> Instruction | None:
    """The variable in `setattr(variable, ...)` or `variable.setdefault(...)`, just before `end`."""
    for index in range(end - 1, max(end - 12, -1), -1):
        if steps[index].name in _SETTERS:
            nearby = steps[index + 1 :] if steps[index].op == "LOAD_GLOBAL" else steps[index::-1]
            return next((step for step in nearby if step.op in _LOADS), None)
        if steps[index].op in ("POP_TOP", "STORE_FAST"):
            break
    return None
