"""Changes that break a test which a naive selector would replay.

`notation` says how to write one. Each of the other modules holds the traps of one field.
"""
