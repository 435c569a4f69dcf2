"""Hook events, installation and the background recorder."""
