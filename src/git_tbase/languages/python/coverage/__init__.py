"""Coverage test by test, through the project's own coverage.py."""
