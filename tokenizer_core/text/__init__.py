"""Normalising and segmenting."""
