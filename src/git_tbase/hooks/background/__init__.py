"""Recording the default branch, and judging new commits, in a background process."""
