"""pytest, through the plugin in `probe/`."""
