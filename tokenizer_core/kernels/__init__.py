"""Primitives that the numba kernels share."""
