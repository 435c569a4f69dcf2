"""Deciding whether each failure at the head is new, old or flaky."""
