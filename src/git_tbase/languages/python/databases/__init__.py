"""Copies of Django's migrated test databases: which are kept, and which are up to date."""
