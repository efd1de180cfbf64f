"""The work of each stage: paths in, paths out.

A run that finds everything cached should not pay for numba or polars, so the functions that do
the work import them, and those that describe a job do not.
"""
