"""The only way to git."""
