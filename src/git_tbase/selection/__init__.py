"""The Selector protocol, the rules for files, and the reasons for running a test."""
