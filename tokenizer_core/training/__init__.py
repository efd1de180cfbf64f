"""Learning a model from word counts."""
