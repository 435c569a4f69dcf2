"""One package for each language: its environment, its runners and its selector."""
