"""The probe: the part of tbase that runs inside the project's own interpreter.

It runs on Python 3.9 and later, and imports only the standard library and the test framework. It reads a
plan from tbase (`plan.py`), and answers with results (`report/`) and traces (`tracing/`).
"""
