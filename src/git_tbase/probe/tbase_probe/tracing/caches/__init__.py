"""Lasting objects: a test that finds a value ready depends on the work that put it there.

`state.py` finds what has changed in them, and `ledger.py` keeps who stored what. `watcher.py` decides which
calls to follow, so that a store counts for one call and not for a whole test. The other files cover what no
name of the project leads to: functools' caches, libraries' own, and state that is out of sight.
"""
