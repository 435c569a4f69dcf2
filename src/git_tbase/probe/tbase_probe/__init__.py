"""Runs inside the project's pytest. Imports only the standard library and pytest; Python 3.9+."""
