"""One file for each use case. Commands and hooks call these, and print what they return."""
