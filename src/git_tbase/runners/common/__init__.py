"""What the runners that do not trace have in common."""
