"""Everything that a person or a script reads."""
