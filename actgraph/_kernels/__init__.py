"""Compiled loops over plain arrays. Nothing outside this package knows numba.

Importing any module here imports numba, so callers import them on first use.
"""
