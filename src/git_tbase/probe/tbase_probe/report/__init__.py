"""Describing results and sending them to tbase. Nothing here imports a test framework."""
