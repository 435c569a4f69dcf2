"""What Python's runners share: starting tests with the probe in them, and reading what it reports."""
