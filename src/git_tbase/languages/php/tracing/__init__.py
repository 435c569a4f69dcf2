"""Tracing PHPUnit: starting the scripts in probe/, and turning what they write into dependencies."""
