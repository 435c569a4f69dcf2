"""Coverage by the project's own coverage.py: `measuring` runs beside the tests, and `report` after them."""
