"""The runner for pytest, which reports through the plugin in `probe/`."""
