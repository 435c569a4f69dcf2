"""Caches: a test that finds a value ready depends on the work that went into it.

`watcher.py` ties the parts together. `memoized.py` follows functools' caches, `state.py` those that the
project writes by hand, `libraries.py` those of libraries, and `adapters.py` the ones of Django and Jinja.
"""
