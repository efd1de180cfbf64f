"""A file for each stage: its typed result, its work, and the key that it is cached under.

A run that finds everything cached should not pay for numba or polars, so the functions that do
the work import them, and those that describe a job do not.
"""
