"""Turning what the probe wrote into traces."""
