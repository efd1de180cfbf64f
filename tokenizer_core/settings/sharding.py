"""Settings that decide how ids are laid out for a trainer."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tokenizer_core.settings.base import SettingsGroup

ShardFormat = Literal["parquet", "megatron", "nanogpt", "datatrove"]

NANOGPT_VALID_FRACTION = 0.05


class ShardingSettings(SettingsGroup):
    shard_format: ShardFormat = Field("parquet", description="The file format of the shards.")
    end_token: str | None = Field(
        None, description="The token that ends each document. Default: the tokenizer's own."
    )
    shard_size: int | None = Field(
        None,
        ge=1,
        description="Most ids in a shard; documents stay whole. Default: a Parquet shard a chunk "
        "if unshuffled, else 500 million.",
    )
    shuffle: bool = Field(False, description="Shuffle the documents, by --seed.")
    valid_fraction: float = Field(
        0.0,
        ge=0,
        lt=1,
        description=f"Share of documents held out for validation. "
        f"For nanogpt: {NANOGPT_VALID_FRACTION}.",
    )

    @property
    def packs(self) -> bool:
        """False where each chunk's file of ids is a finished shard already."""
        return self.shard_format != "parquet" or self.shuffle or self.shard_size is not None

    @model_validator(mode="after")
    def _refuse_sized_nanogpt(self) -> Self:
        if self.shard_format == "nanogpt" and self.shard_size is not None:
            raise ValueError("--shard-size does not go with nanogpt, which reads one train.bin.")
        return self
