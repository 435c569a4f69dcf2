"""A lending library: the Django application into which audit.py puts faults."""
