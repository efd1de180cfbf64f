"""All the settings of a run: the one model behind the flags, the TOML file and Prefect's form."""

from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from tokenizer_core.settings.base import SettingsGroup, flag
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.sharding import ShardingSettings
from tokenizer_core.settings.tokenizing import TokenizingSettings

Stage = Literal["segment", "count", "vocab", "train", "encode"]
STAGES: tuple[Stage, ...] = get_args(Stage)

CUTTING = ("segmenter", "user_dict", "main_dict", "hmm", "word_list_encoding")
DRAWING = ("seed", "enable_sampling", "alpha", "nbest_size")
TRAINING = [
    *(
        name
        for name in TokenizingSettings.model_fields
        if name not in (*DRAWING, "memory", "word_list_encoding")
    ),
    "counts",
]


class SourceSettings(ReadingSettings, TokenizingSettings):
    """How to read text and how to tokenize it: all that the Python API and the filters take."""


class _RunSettings(SettingsGroup):
    inputs: list[Path] = Field([], description="Files, folders and globs to read.")
    out: Path = Field(description="The output folder.")
    counts: Path | None = Field(
        None, description="Train from this word/count table (Parquet or TSV), not from the text."
    )
    tokenizer: str | None = Field(
        None, description="Encode with this tokenizer (folder, file or hub name); train nothing."
    )
    keep_model: bool = Field(
        False, description="Keep the output folder's model, if it has one, so that ids never move."
    )
    retrain: bool = Field(False, description="Train a new model in spite of --keep-model.")
    until: Stage = Field("encode", description="Stop after this stage.")
    workers: int | None = Field(
        None, ge=1, le=4096, description="Chunks worked on at once. Default: one a core."
    )
    dask: str | None = Field(
        None, description="Run on the Dask scheduler at this address, or on a `local` cluster."
    )


# The last base has its fields first in the form.
class Settings(ShardingSettings, SourceSettings, _RunSettings):
    """What to read, how to tokenize it, and where the results go."""

    def reaches(self, stage: Stage) -> bool:
        """A count table alone gives no text to encode."""
        return STAGES.index(stage) <= STAGES.index(self.until) and (
            stage != "encode" or bool(self.inputs)
        )

    @property
    def reading(self) -> ReadingSettings:
        return ReadingSettings(**self.model_dump(include=set(ReadingSettings.model_fields)))

    @property
    def sharding(self) -> ShardingSettings:
        return ShardingSettings(**self.model_dump(include=set(ShardingSettings.model_fields)))

    @model_validator(mode="after")
    def _refuse_conflicts_of_the_run(self) -> Self:
        if not self.inputs and not self.counts:
            raise ValueError("there is no input. Name files, folders or globs, or use --counts.")
        if not self.inputs and self.until == "segment":
            raise ValueError("--until segment needs text, and --counts gives none.")
        if self.counts and self.phrase_share:
            raise ValueError("--phrase-share needs text to train on, and --counts gives none.")
        for name in TRAINING:
            if self.tokenizer and name not in CUTTING and self.changed(name):
                raise ValueError(f"{flag(name)} does not go with --tokenizer, which is used as is.")
        if self.tokenizer and self.chosen_segmenter not in ("mixed", "pattern", "jieba"):
            raise ValueError("--tokenizer needs the text whole: use mixed, pattern or jieba.")
        return self
