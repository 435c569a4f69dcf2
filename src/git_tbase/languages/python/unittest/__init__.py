"""The runners for unittest and Django, which report through `probe/tbase_probe/unittest/`."""
