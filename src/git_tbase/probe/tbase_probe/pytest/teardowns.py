"""Telling a shared fixture's failed teardown from a failure of the test that happened to run last."""

from __future__ import annotations

import re
import traceback
from typing import Any, NamedTuple

# pytest runs setUpClass, setup_module and their kin as fixtures with names like this.
GENERATED_PREFIX = re.compile(r"^_(?:unittest|xunit)_\w+?_fixture_")


class Teardown(NamedTuple):
    """The teardown of a fixture that several tests share."""

    name: str
    rests_on: list[str] | None
    """The file whose tests share the fixture. None if other files do too."""


def shared_teardown(error: BaseException, outer: BaseException, file: str, node: str) -> Teardown | None:
    """The shared teardown that raised `error`, if one did. `outer` is the error's group, or itself.

    `file` holds the test that ran last, and `node` is that test's class, or else the file.
    """
    fixture = _finishing(error) or _finishing(outer)
    if fixture is None or fixture.scope == "function":
        return None
    name = f"teardown of {GENERATED_PREFIX.sub('', fixture.argname)}"
    if fixture.scope in ("class", "module"):
        return Teardown(f"{name} in {node if fixture.scope == 'class' else file}", [file])
    return Teardown(f"{name} in {fixture.baseid}" if fixture.baseid.strip(".") else name, None)


def _finishing(error: BaseException) -> Any:
    """The `FixtureDef` that was being finished. It is the innermost, since one finishes its dependents."""
    fixture = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "finish" and frame.f_globals.get("__name__") == "_pytest.fixtures":
            fixture = frame.f_locals["self"]
    return fixture
