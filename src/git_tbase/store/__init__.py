"""What tbase remembers. Only this package knows SQL."""
