"""The probe's part for unittest, and for Django's runner, which is built on it.

unittest has no plugins. So `boot/sitecustomize.py` starts `process.py` in every Python process of the suite's
command, and that wraps the loader and the suite once the project imports them.
"""
