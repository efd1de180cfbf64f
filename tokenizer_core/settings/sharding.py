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
    bos: bool = Field(False, description="Start each document with the tokenizer's first token.")
    allow_special: bool = Field(
        False, description="Text that spells a special token becomes that token."
    )
    shard_size: int | None = Field(
        None,
        ge=0,
        description="Most ids in a shard; documents stay whole. Default, or 0: a shard a chunk.",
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
    def working_format(self) -> ShardFormat:
        """For ids that are yet to be shuffled or cut. Parquet is slow to read back."""
        return "megatron" if self.shard_format == "parquet" else self.shard_format

    @property
    def is_rearranged(self) -> bool:
        """False where a chunk's ids make a finished shard."""
        return self.shuffle or bool(self.shard_size) or self.shard_format == "nanogpt"

    @model_validator(mode="after")
    def _refuse_sized_nanogpt(self) -> Self:
        if self.shard_format == "nanogpt" and self.shard_size:
            raise ValueError("--shard-size does not go with nanogpt, which reads one train.bin.")
        return self
