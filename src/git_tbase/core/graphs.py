"""Walking a graph that is given as a function from a node to its neighbours. It may have cycles."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Node = TypeVar("_Node")


def closure(start: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Return `start` and all that follows from it, however indirectly, the nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for node in found:
        for other in following(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def after_dependencies(start: Iterable[_Node], needs: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Return `start` and all that it needs, however indirectly, each after its own needs."""
    ordered: list[_Node] = []
    seen: set[_Node] = set()

    def visit(nodes: Iterable[_Node]) -> None:
        for node in nodes:
            if node not in seen:
                seen.add(node)
                visit(needs(node))
                ordered.append(node)

    visit(start)
    return ordered
