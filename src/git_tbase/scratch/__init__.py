"""Where tests run: the scratch checkout, the project's environment, child processes."""
