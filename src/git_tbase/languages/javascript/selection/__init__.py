"""Selecting test files for Jest, Vitest and node:test, from what `../tracer` writes."""
