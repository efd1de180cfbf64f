"""What encoding and decoding share across algorithms."""
