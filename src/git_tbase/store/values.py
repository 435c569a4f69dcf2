"""Writing JSON, and checking the type of each value that is read from it."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from git_tbase.core.model import to_bytes

T = TypeVar("T")

OBJECT_ID = re.compile("[0-9a-f]{40}(?:[0-9a-f]{24})?")


class Malformed(Exception):
    """Data does not have the expected shape. Either the data or the code that reads it may be wrong."""


def dump(value: Any) -> bytes:
    """Encode as compact JSON. It is ASCII, so the lone surrogates of names that are not UTF-8 survive."""
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()


def parse(data: bytes, decode: Callable[[Any], T]) -> T:
    """Parse JSON and pass it to `decode`. Any surprise in its shape raises Malformed."""
    try:
        return decode(json.loads(data))
    except RecursionError as error:
        raise Malformed("nested too deeply") from error
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise Malformed(f"unexpected data: {str(error)[:80]}") from error


def require(condition: object, otherwise: str) -> None:
    """Raise Malformed, with the message `otherwise`, unless `condition` holds."""
    if not condition:
        raise Malformed(otherwise)


def expect(value: Any, kind: type[T]) -> T:
    """Return `value`, which must be of exactly this type."""
    if type(value) is not kind:
        raise Malformed(f"a value that is not of type {kind.__name__}")
    return value


def expect_list(values: Any, kind: type[T]) -> list[T]:
    """Return `values`, which must be a list of items of exactly this type."""
    require(set(map(type, expect(values, list))) <= {kind}, f"a value that is not of type {kind.__name__}")
    return list(values)


def expect_commit(value: Any) -> str:
    """Return `value`, which must be a full git object id."""
    require(OBJECT_ID.fullmatch(expect(value, str)), "a commit that is no object id")
    return str(value)


def expect_name(value: Any) -> str:
    """Return `value`, which must be text that git or a settings file could have given."""
    require(b"\0" not in to_bytes(expect(value, str)), "a name with a null character")
    return str(value)
