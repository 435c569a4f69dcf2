"""Turning what the probe wrote into traces."""

TRACER = {"tracer": ("3",)}
"""The tracer's version, as a fact of `Record.discovery`. Raise it when older traces cannot be trusted.

A record with another version selects nothing, but its results still serve.
"""
