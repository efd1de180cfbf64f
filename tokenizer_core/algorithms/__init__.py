"""The algorithms, a folder each behind `interface.Algorithm`, and what they share."""
