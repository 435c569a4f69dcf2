"""Git hooks: what each stage does, installing them, and recording in the background."""
