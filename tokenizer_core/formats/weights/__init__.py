"""A language model's weights, rewritten for a changed vocabulary."""
