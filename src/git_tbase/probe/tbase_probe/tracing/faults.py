"""Describing a fault in the tracer itself, for tbase's log."""

from __future__ import annotations


def describe_fault(error: BaseException) -> str:
    """Format `error` with its frames. The `traceback` module would read files, which the tracer watches."""
    lines = []
    entry = error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}')
        entry = entry.tb_next
    return "\n".join([*lines, f"{type(error).__name__}: {error}"])
