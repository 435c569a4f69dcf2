"""Recording the default branch in a background process."""
