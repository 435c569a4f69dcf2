"""Seeing which variables code goes on to use, after it has copied or listed all of them."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from types import CodeType
from typing import Any

from .functions import children

Depend = Callable[[str], None]
"""Records a dependency on the variables that a pattern such as `SHOP_*` matches; "" is for all."""
_TESTS = frozenset({"startswith", "endswith"})
# C code looks at a name for these, unseen.
_UNSEEN_TESTS = frozenset({"match", "search", "fullmatch", "findall", "join"})


def picks_by_prefix(code: CodeType) -> bool:
    """Return whether `code` may choose among names by how they start or end."""
    names = {name for one in (code, *children(code)) for name in one.co_names}
    return not _TESTS.isdisjoint(names) and _UNSEEN_TESTS.isdisjoint(names)


class Bystander(str):
    """The name or the value of one listed variable that the code does not know, to see how it treats those.

    Code that only tests the name depends on the variables that would pass. Any other use counts for all.
    """

    listing: Listing
    is_name: bool

    def __new__(cls, text: str, listing: Listing | None = None, is_name: bool = False) -> Any:
        if listing is None:  # It is being copied.
            return str(text)
        self = super().__new__(cls, text)
        vars(self).update(listing=listing, is_name=is_name)
        return self

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return str, (str(self),)


def _observed(method: str) -> Callable[..., Any]:
    original = getattr(str, method)
    form = {"startswith": "{}*", "endswith": "*{}", "__eq__": "{}", "__ne__": "{}"}.get(method)

    def observed(self: Bystander, *args: Any, **named: Any) -> Any:
        result, texts = original(self, *args, **named), args[0] if len(args) == 1 else None
        if self.is_name and method in ("lower", "upper", "casefold"):
            return Bystander(result, self.listing, is_name=True)
        for text in texts if type(texts) is tuple and texts else [texts]:
            self.listing.use(form.format(text) if form and self.is_name and type(text) is str else "")
        return result

    return observed


for _method in vars(str).keys() - {"__new__", "__getattribute__", "__doc__", "__sizeof__", "maketrans"}:
    # Sorting tells nothing.
    if callable(vars(str)[_method]) and _method not in ("__lt__", "__gt__"):
        setattr(Bystander, _method, _observed(_method))


class Listing:
    """One pass over the variables' names, with a `Bystander` in place of the first."""

    def __init__(self, depend: Depend) -> None:
        self.depend = depend
        self.values = 0
        """How many copies of the bystander's value are alive."""
        self.is_tested = self.is_over = False

    def use(self, pattern: str) -> None:
        self.is_tested = True
        self.depend(pattern)

    def value(self, text: str) -> str:
        """Return the bystander's value. Asking for it after the pass means that the name was chosen."""
        if self.is_over:
            self.use("")
            return text
        self.values += 1
        value: str = _Value(text, self)
        return value

    def run(self, names: list[Any]) -> Iterator[Any]:
        yield from names
        self.is_over = True
        if self.values:
            self.use("")


class _Value(Bystander):
    def __del__(self) -> None:
        self.listing.values -= 1


class Copy(dict[Any, Any]):
    """A copy of the variables that reports each name which is looked up in it, and each listing."""

    def __new__(cls, *args: Any, **named: Any) -> Any:
        # Code such as `dataclasses.asdict` makes another mapping of the same class.
        return super().__new__(cls) if len(args) > 1 else dict(*args, **named)

    def __init__(
        self, items: Any, on_lookup: Callable[..., Any], on_list: Callable[[list[Any]], Iterator[Any]]
    ) -> None:
        super().__init__(items)
        self._on_lookup, self._on_list = on_lookup, on_list

    def __getitem__(self, name: Any) -> Any:
        __tracebackhide__ = True
        return self._on_lookup(name, super().__getitem__)

    def __iter__(self) -> Iterator[Any]:
        return self._on_list(list(super().keys()))

    def __contains__(self, name: Any) -> Any:
        return self._on_lookup(name, super().__contains__)

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: Any, *default: Any) -> Any:
        self.__contains__(name)
        return super().pop(name, *default)

    def setdefault(self, name: Any, default: Any = None) -> Any:
        self.__contains__(name)
        return super().setdefault(name, default)

    def keys(self) -> Any:
        return KeysView(self)

    def values(self) -> Any:
        return ValuesView(self)

    def items(self) -> Any:
        return ItemsView(self)

    def copy(self) -> Copy:
        return Copy(super().items(), self._on_lookup, self._on_list)

    def __or__(self, other: Any) -> Any:
        joined = self.copy()
        joined.update(other)
        return joined

    def __eq__(self, other: object) -> bool:
        return dict(self) == other

    def __ne__(self, other: object) -> bool:
        return dict(self) != other

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)
