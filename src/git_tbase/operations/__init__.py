"""What commands and hooks share: resolve, measure, confirm, compare."""
