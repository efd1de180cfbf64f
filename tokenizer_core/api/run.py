"""`Run`: what a finished run made."""

from functools import cached_property
from os import PathLike
from pathlib import Path

lazy import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.home import with_home
from tokenizer_core.runs.history import kept_runs
from tokenizer_core.runs.holding import find_run
from tokenizer_core.runs.manifest import Manifest, read_manifest
lazy from tokenizer_core.algorithms.encoding.padding import Padded, Padding, Side
lazy from tokenizer_core.api.tokenizer import Tokenizer
lazy from tokenizer_core.formats.library import LibraryTokenizer
lazy from tokenizer_core.formats.shards.layout import Split
lazy from tokenizer_core.runs.shard_tables import ids_in, places_in
lazy from tokenizer_core.runs.shards import Shards, open_shards
lazy from tokenizer_core.runs.stored_words import StoredWords


class Run:
    """`folder` is the run's own, so a later run changes nothing here.

    A plain class, since Prefect would search each field of a returned record for futures.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    def __reduce__(self) -> tuple[type[Run], tuple[Path, Manifest]]:
        return Run, (self.folder, self.manifest)

    def __repr__(self) -> str:
        return f"<Run: {self.folder}>"

    @cached_property
    def tokenizer(self) -> Tokenizer | LibraryTokenizer:
        self._require(self.manifest.model is not None, "tokenizer")
        return Tokenizer.load(self.folder / "model")

    @cached_property
    def shards(self) -> Shards:
        """The training split. Its `valid` is the validation split."""
        self._require(self.manifest.complete, "shards")
        return open_shards(self.folder)

    def words(self, split: Split = "train", *, max_length: int | None = None) -> StoredWords:
        """A list of words for each document, which can be iterated again and again, as gensim does.

        The words that the run's model drops are left out. A document of more than `max_length`
        words is given as several lists.
        """
        return StoredWords(self.folder, split, max_length)

    def to_padded(
        self,
        max_length: int | None = None,
        split: Split = "train",
        *,
        pad_id: int | None = None,
        padding_side: Side = "right",
    ) -> Padded:
        """The shards as int64 `ids` and a `mask`, with a row for each row of `documents(split)`.

        Rows are cut or padded to `max_length`, or to the longest. One that is cut keeps its end id.
        """
        shards, frame = self._split(split), (token is not None for token in self.manifest.frame)
        pad_id = self.tokenizer.pad_id if pad_id is None else pad_id
        return Padding(max_length, pad_id, padding_side, *frame)(ids_in(shards))

    def documents(self, split: Split = "train") -> pl.DataFrame:
        """For each document of the shards: `dataset`, `source`, `row`, and the kept fields."""
        return pl.DataFrame(places_in(self._split(split)))

    def _split(self, split: Split) -> Shards:
        shards = self.shards
        return shards if split == "train" else open_shards(self.folder, split)

    def _require(self, is_there: bool, what: str) -> None:
        if not is_there:
            last = list(self.manifest.stages)[-1]
            raise TokmillError(f"{self.folder}: has no {what}, since the run ended after {last}.")


def open_run(folder: str | PathLike[str]) -> Run:
    """The finished run that an output folder, its `latest` or a run's own folder holds now.

    If no run of an output folder has made shards, it is the newest.
    """
    out = with_home(folder)
    stopped_early = None if (out / "latest").exists() else next(kept_runs(out), None)
    found = find_run(stopped_early.folder if stopped_early else out)
    return Run(found, read_manifest(found))
