"""A file for each format. Its `convert` gives exactly our ids, or refuses and says what would."""
