"""A file for each stage: its typed result, its work, and the key that it is cached under.

A run that finds everything cached should not pay for numba or polars, so what the work needs
is imported lazily, and describing a job uses none of it.
"""
