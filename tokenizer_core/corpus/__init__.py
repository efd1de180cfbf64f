"""What the Python calls take as a corpus."""
