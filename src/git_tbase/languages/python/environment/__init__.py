"""Finding the project's Python environment, and pointing it at the code under test."""
