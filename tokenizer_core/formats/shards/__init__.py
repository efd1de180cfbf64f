"""Shards of token ids: writing, packing for other trainers, and reading."""

from tokenizer_core.formats.shards.choices import end_token_id, id_type, is_validation
from tokenizer_core.formats.shards.dataset import Shards, Windows, open_shards
from tokenizer_core.formats.shards.packing import pack_shards
from tokenizer_core.formats.shards.parquet import write_ids

__all__ = [
    "Shards",
    "Windows",
    "end_token_id",
    "id_type",
    "is_validation",
    "open_shards",
    "pack_shards",
    "write_ids",
]
