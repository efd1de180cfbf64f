"""All the settings of a run: the one model behind the flags, the TOML file and Prefect's form."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from tokenizer_core.files.urls import is_url
from tokenizer_core.settings.base import SettingsGroup, flag
from tokenizer_core.settings.datasets import Dataset, InputNames, plain_datasets
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.sharding import NANOGPT_VALID_FRACTION, ShardingSettings
from tokenizer_core.settings.tokenizing import TokenizingSettings

Stage = Literal["segment", "count", "vocab", "train", "encode"]
STAGES: tuple[Stage, ...] = get_args(Stage)

Dedup = Literal["none", "exact", "near"]

DICTIONARIES = ("user_dict", "main_dict", "hmm", "segmenter_model")
CUTTING = (
    *("segmenter", "segmenter_model", "pattern"),
    *("user_dict", "main_dict", "hmm", "word_list_encoding"),
)
CLEANING = ("stop_words", "drop_punctuation", "min_length", "keep_spaces")
FOR_ONE_RUN = ("until", "retrain", "allow_shrinking", "workers", "dask", "publish")
DRAWING = ("seed", "enable_sampling", "alpha", "nbest_size")
TRAINING = [
    *(
        name
        for name in TokenizingSettings.model_fields
        if name not in (*DRAWING, "word_list_encoding")
    ),
    "counts",
]


_SHARES_SLACK = 0.011  # Three thirds may be written as 0.33.


class SourceSettings(ReadingSettings, TokenizingSettings):
    """How to read text and how to tokenize it: all that the Python API and the filters take."""

    @property
    def reading(self) -> ReadingSettings:
        return ReadingSettings(**self._read_with({}))

    def _read_with(self, own: dict[str, Any]) -> dict[str, Any]:
        """A word model drops line ends, so running text would only lose its sentences' bounds."""
        values = self.model_dump(include=set(ReadingSettings.model_fields)) | own
        by_line = values["document"] == "auto" and self.traits.whole_words
        return values | {"document": "line"} if by_line else values


class _RunSettings(SettingsGroup):
    inputs: InputNames = Field([], description="Files, folders, globs and URLs to read.")
    datasets: list[Dataset] = Field(
        [], description="Named groups of inputs, each with its own reading settings and shares."
    )
    out: Path = Field(description="The output folder.")
    publish: str | None = Field(
        None, description="Copy the finished run to this s3:// URL, the manifest last."
    )
    counts: Path | None = Field(
        None, description="Train from this word/count table (Parquet or TSV), not from the text."
    )
    tokenizer: str | None = Field(
        None, description="Encode with this tokenizer (folder, file or hub name); train nothing."
    )
    word_tables: bool = Field(
        False, description="With --tokenizer, also make the segmented words and their tables."
    )
    dedup: Dedup = Field(
        "none", description="Drop documents that are exact, or also near, copies of earlier ones."
    )
    keep_model: bool = Field(
        False, description="Keep the output folder's model, if it has one, so that ids never move."
    )
    retrain: bool = Field(False, description="Train a new model in spite of --keep-model.")
    allow_shrinking: bool = Field(
        False, description="Go on under --keep-model although documents of the last run are gone."
    )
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
            stage != "encode" or self.has_text
        )

    @property
    def makes_words(self) -> bool:
        """An existing tokenizer needs none, unless the run is to end before its shards."""
        return not self.tokenizer or self.word_tables or not self.reaches("encode")

    @property
    def encodes_input(self) -> bool:
        """Whether ids come straight from the input. Stored words have special tokens cut up."""
        return not self.makes_words or self.allow_special

    @property
    def learns_subwords_from_text(self) -> bool:
        """Then the text can show where each token came from."""
        return not (self.tokenizer or self.counts or self.traits.whole_words)

    @property
    def has_text(self) -> bool:
        return bool(self.inputs or self.datasets)

    @property
    def chosen_datasets(self) -> list[Dataset]:
        """The plain inputs and then the named datasets, each with all of its reading settings."""
        named = [Dataset(**self._read_with(dataset.model_dump())) for dataset in self.datasets]
        return plain_datasets(self.inputs, self.reading) + named

    @property
    def tokenizer_shares(self) -> dict[str, float]:
        return {d.name: d.tokenizer_share for d in self.datasets if d.tokenizer_share is not None}

    @property
    def repeats(self) -> dict[str, float]:
        return {dataset.name: dataset.repeat for dataset in self.datasets if dataset.repeat != 1}

    @property
    def sharding(self) -> ShardingSettings:
        return ShardingSettings(**self.model_dump(include=set(ShardingSettings.model_fields)))

    @model_validator(mode="after")
    def _refuse_conflicts_of_the_run(self) -> Self:
        if not self.has_text and not self.counts:
            raise ValueError("there is no input. Name files, folders or globs, or use --counts.")
        if not self.has_text and self.until == "segment":
            raise ValueError("--until segment needs text, and --counts gives none.")
        if self.publish and not is_url(self.publish):
            raise ValueError("--publish takes a URL: s3://BUCKET/PATH. For a folder, use --out.")
        if self.publish and not self.reaches("encode"):
            raise ValueError(
                "--publish needs a run that makes shards. Check --until and the input."
            )
        for name in ("phrase_share", "superword_share"):
            if self.counts and getattr(self, name):
                raise ValueError(f"{flag(name)} needs text to train on, and --counts gives none.")
        for name in TRAINING:
            if self.tokenizer and name not in CUTTING and self.changed(name):
                raise ValueError(f"{flag(name)} does not go with --tokenizer, which is used as is.")
        if self.tokenizer and self.chosen_segmenter not in ("mixed", "pattern", "jieba"):
            raise ValueError("--tokenizer needs the text whole: use mixed, pattern or jieba.")
        if conflict := next(self._conflicts_of_datasets(), None):
            raise ValueError(conflict)
        return self

    def _conflicts_of_datasets(self) -> Iterator[str]:
        names = Counter(dataset.name for dataset in (self.chosen_datasets if self.datasets else ()))
        for name, count in names.items():
            if count > 1:
                yield f"two datasets are named {name!r}. A plain input is named for its path."
        if names and all(self.repeats.get(name) == 0 for name in names):
            yield "every dataset has repeat = 0, which leaves nothing for the training shards."
        if not (shares := self.tokenizer_shares):
            return
        if self.tokenizer or self.counts:
            yield "tokenizer_share needs text to train on, so neither --tokenizer nor --counts."
        total = round(sum(shares.values()), 6)
        if len(shares) == len(names) and abs(total - 1) > _SHARES_SLACK:
            yield f"the tokenizer_share of all datasets must add up to 1, and not to {total}."
        if len(shares) < len(names) and total >= 1:
            yield (
                f"tokenizer_share adds up to {total}, which leaves nothing for the other datasets. "
                "Lower it, or give those a tokenizer_share of 0."
            )


def with_needed_split(settings: Settings) -> Settings:
    """nanoGPT does not start without validation ids."""
    if settings.shard_format != "nanogpt" or "valid_fraction" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"valid_fraction": NANOGPT_VALID_FRACTION})
