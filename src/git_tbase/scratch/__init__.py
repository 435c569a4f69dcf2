"""Preparing the folder and the variables that tests run with: the worktree, or a scratch checkout.

`prepare.py` is the way in. `ignored_files.py` decides which ignored files a scratch checkout gets.
"""
