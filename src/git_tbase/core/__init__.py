"""The model and the decisions: pure, and free of any language."""
