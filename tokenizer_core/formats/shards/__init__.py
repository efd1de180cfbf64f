"""Shards of token ids, as Parquet and in other trainers' formats."""
