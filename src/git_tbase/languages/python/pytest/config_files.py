"""The files that pytest reads its settings from."""

DEDICATED = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
"""These belong to pytest alone, and count even when they are empty."""
SHARED = {"pyproject.toml": b"[tool.pytest", "tox.ini": b"[pytest]", "setup.cfg": b"[tool:pytest]"}
"""File that other tools use too -> how the heading of pytest's section starts."""
CONFIG_FILES = (*DEDICATED, *SHARED)
"""All of them, in the order in which pytest looks for them."""

NO_TESTS_CURE = "check `root` and `args`, and pytest's `testpaths`"
