"""Processes, locks, folders and files. All that only POSIX has is here."""
