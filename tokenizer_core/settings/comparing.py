"""The settings of a comparison: what to train or open, and what to score it on."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tokenizer_core.settings.algorithms import LOSSLESS, ONLY_FOR, TRAITS, USES_JIEBA, AlgorithmName
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.calls import word_lists_of
from tokenizer_core.settings.datasets import Dataset, InputNames
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import DICTIONARIES, TRAINING, Dedup, Settings, SourceSettings
from tokenizer_core.settings.tokenizing import ADAPTING, MAX_VOCAB_SIZE

DEFAULT_VALID_FRACTION = 0.05
NOT_COMPARED = (*ADAPTING, "enable_sampling", "alpha", "nbest_size")
# Each has a plural that takes its place among the flags and in the form.
PLURALS = {name: f"{name}s" for name in ("algorithm", "vocab_size", "superword_share")}
_OF_ANY_RUN = {*ReadingSettings.model_fields, "out", "dedup", "workers", "dask"}
_OF_TRAINING = (
    *(name for name in TRAINING if name not in (*DICTIONARIES, "counts")),
    *("superword_shares", "dedup", "valid_fraction", "bigram_size"),
)


class CompareSettings(SourceSettings):
    """Each algorithm is trained at each size, with those of the other settings that it takes."""

    inputs: InputNames = Field([], description="Files, folders, globs and URLs to train on.")
    datasets: list[Dataset] = Settings.model_fields["datasets"]  # type: ignore[assignment]
    out: Path = Field(description="The output folder. Its cache is shared with `tokmill run`.")
    algorithms: list[AlgorithmName] = Field([], description="Algorithms to train. Default: bpe.")
    vocab_sizes: list[Annotated[int, Field(ge=1, le=MAX_VOCAB_SIZE)]] = Field(
        [], description="Sizes to train each algorithm at. Default: the algorithm's own."
    )
    superword_shares: list[Annotated[float, Field(ge=0, le=1)]] = Field(
        [], description="Shares of merges that may cross spaces, to train BPE with. 0 is plain."
    )
    dedup: Dedup = Settings.model_fields["dedup"]  # type: ignore[assignment]
    tokenizers: list[str] = Field(
        [], description="Existing tokenizers to score: folders, files or hub names."
    )
    held_out: InputNames = Field([], description="Text to score on. Default: the validation split.")
    gold: InputNames = Field(
        [], description="Lines of words parted by spaces, to judge word boundaries by."
    )
    held_out_size: int = Field(
        4_000_000, ge=100, le=500_000_000, description="Most bytes to score on; more is sampled."
    )
    bigram_size: int = Field(
        16_000_000,
        ge=100,
        le=500_000_000,
        description="Most bytes of the input that the bigram model learns from; more is sampled.",
    )
    valid_fraction: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of documents kept out of training. "
        f"Without --held-out, 0 means {DEFAULT_VALID_FRACTION}.",
    )
    workers: int | None = Settings.model_fields["workers"]  # type: ignore[assignment]
    dask: str | None = Settings.model_fields["dask"]  # type: ignore[assignment]

    @property
    def has_text(self) -> bool:
        return bool(self.inputs or self.datasets)

    @property
    def chosen_fraction(self) -> float:
        return self.valid_fraction or (0.0 if self.held_out else DEFAULT_VALID_FRACTION)

    @property
    def candidates(self) -> list[Settings]:
        """The runs whose models are compared: by algorithm as given, then by share and size."""
        sizes: list[int | None] = [*sorted(set(self.vocab_sizes))] or [self.vocab_size]
        shares = sorted(set(self.superword_shares)) or [self.superword_share]
        return [
            self._run_of(algorithm, size, share)
            for algorithm in self._trained
            for share in (shares if algorithm in ONLY_FOR["superword_share"] else [0.0])
            for size in sizes
        ]

    @property
    def _trained(self) -> list[AlgorithmName]:
        return [*dict.fromkeys(self.algorithms or [self.algorithm])] if self.has_text else []

    @property
    def reading_run(self) -> Settings:
        """A run over the text that is read first, which is enough to plan by."""
        return next(iter(self.candidates), None) or Settings.checked(
            **self.model_dump(include=_OF_ANY_RUN), inputs=self.held_out or self.gold
        )

    @property
    def word_cutting(self) -> Settings:
        """The settings of the `words` segmenter, whose words the tokens are held against."""
        values = self.model_dump(include={*DICTIONARIES, "word_list_encoding", "on_error", "out"})
        return Settings.checked(**values, algorithm="word", inputs=["-"])

    def run_with(self, tokenizer: str) -> Settings:
        """The run that encodes the input with an existing tokenizer."""
        values = self.model_dump(include={*_OF_ANY_RUN, "inputs", "datasets", "valid_fraction"})
        for dataset in values["datasets"]:
            dataset.pop("tokenizer_share", None)
        return Settings.checked(**values, tokenizer=tokenizer)

    def _run_of(self, algorithm: AlgorithmName, size: int | None, share: float) -> Settings:
        values = self.model_dump(
            include=set(Settings.model_fields) - {"seed"}, exclude_defaults=True
        )
        foreign = [name for name, algorithms in ONLY_FOR.items() if algorithm not in algorithms]
        segmenter = self.model_copy(update={"algorithm": algorithm}).chosen_segmenter
        if len(TRAITS[algorithm].segmenters) == 1:
            segmenter = TRAITS[algorithm].segmenter
            foreign.append("segmenter")
        elif not self.segmenter and TRAITS[algorithm].segmenter in LOSSLESS:
            segmenter = TRAITS[algorithm].segmenter  # Not `words`, which drops whitespace.
        if segmenter not in USES_JIEBA:
            foreign += DICTIONARIES
        elif segmenter != "words":
            foreign.append("segmenter_model")  # It still gives the words to judge by.
        own: dict[str, Any] = {"algorithm": algorithm, "vocab_size": size}
        own |= {"valid_fraction": self.chosen_fraction, "superword_share": share}
        shared = {name: value for name, value in values.items() if name not in foreign}
        if self.document == "auto" and len({TRAITS[a].whole_words for a in self._trained}) > 1:
            own["document"] = "line"  # As a word model's always are. All must share one split.
        run = Settings.checked(**shared | own)
        if word_lists_of(self) and not word_lists_of(run):
            return Settings.checked(**shared | own | {"word_list_encoding": "utf-8"})
        return run

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        """Replaces the inherited check, which knows one algorithm. Each candidate runs that."""
        if not self.has_text and (self.algorithms or self.vocab_sizes or not self.tokenizers):
            raise ValueError("there is no input to train on. Name files, folders or globs.")
        if not (self.has_text or self.held_out or self.gold):
            raise ValueError("there is no text to score on. Name some with --held-out.")
        if name := next(filter(self.changed, NOT_COMPARED), None):
            raise ValueError(f"{flag(name)} does not go with compare. Name a model: --tokenizer.")
        if not self.has_text and (name := next(filter(self.changed, _OF_TRAINING), None)):
            raise ValueError(f"{flag(name)} would do nothing: there is no input to learn from.")
        trained = {candidate.algorithm for candidate in self.candidates}
        for name, algorithms in ONLY_FOR.items():
            is_named = self.changed(name) or (name in PLURALS and any(getattr(self, PLURALS[name])))
            if trained and is_named and trained.isdisjoint(algorithms):
                raise ValueError(f"{flag(name)} is for {' and '.join(algorithms)} only.")
        return self


def for_comparing(values: dict[str, Any]) -> dict[str, Any]:
    """A run's settings without those that have no bearing here, such as the shards'."""
    ignored = {*NOT_COMPARED, *Settings.model_fields.keys() - CompareSettings.model_fields.keys()}
    imported = {"tokenizers": [values["tokenizer"]]} if values.get("tokenizer") else {}
    return imported | {name: value for name, value in values.items() if name not in ignored}
