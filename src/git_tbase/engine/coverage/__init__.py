"""The coverage of a whole suite from a run of a part: `planning` before it, `joining` and `verdict` after."""
