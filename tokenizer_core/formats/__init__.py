"""Tokenizer and shard formats of other tools."""
