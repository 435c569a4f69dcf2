"""The Runner protocol, the registry of languages, and the runner for JUnit XML."""
