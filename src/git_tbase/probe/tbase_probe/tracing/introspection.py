"""Observing code that inspects a function's signature or bytecode instead of calling it."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType

from . import members
from .project_paths import Caller, caller
from .recorder import Recorder

_BODY = frozenset({"co_code", "co_consts", "co_names", "replace", "marshal", "dis"})
# They hand the code to another function, process or compiler.
_READERS = frozenset({"dis", "numba", "cloudpickle", "dill", "joblib", "ray", "pyspark", "torch", "pony"})


def handlers(recorder: Recorder) -> dict[str, Callable[..., None]]:
    project_paths, functions = recorder.project_paths, recorder.functions

    def on_getattr(target: object, name: str) -> None:
        if type(target) is not FunctionType or not (frame := caller(2)):
            return
        if frame.f_globals is vars(members):  # It stands in for `getattr`.
            frame = frame.f_back or frame
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("tbase_probe.") or not (function := functions.of(target.__code__)):
            return
        caller_kind = project_paths.caller_kind_from(frame)
        if caller_kind is Caller.TOOL:
            return
        names = frame.f_code.co_names
        if name != "__code__" or "co_argcount" in names:
            recorder.depend(f"head:{function.file}:{function.qualname}")
        # With `co_argcount`, the variables' names are read for those of the parameters.
        reads_body = not _BODY.isdisjoint(names) or ("co_varnames" in names and "co_argcount" not in names)
        if name == "__code__" and (
            module.partition(".")[0] in _READERS or (module != "inspect" and reads_body)
        ):
            recorder.depend(f"body:{function.file}:{function.qualname}")

    return {"object.__getattr__": on_getattr}
