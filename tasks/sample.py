"""The documents that training reads again. A large corpus is sampled first, a chunk a task."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil, log2
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.algorithms.budget import sample_budget
from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.files.columns import read_columns, write_columns
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import (
    DatasetSize,
    Selection,
    datasets_in,
    of_each_document,
    training_documents,
)
from tokenizer_core.settings.run import Settings
from tokmill.tasks.cached import CachedTask, Job
from tokmill.tasks.runner import Runner
lazy from tokenizer_core.algorithms.bpe.phrases import Presampled, sample_of
lazy from tokenizer_core.kernels.strings import Strings
lazy from tokenizer_core.text.segmented import Segmented

_TEXTS = "texts.arrow"
_MARGIN = 1.25  # Training goes by the words that it keeps, so it may want a little more.
_LARGEST_SHARE = 0.25
_LEAST_HAN_SHARE = 0.005  # Of the bytes. With less, a new model learns no phrases.


class SampleFound(NamedTuple):
    texts: int


SAMPLE = CachedTask("train", "sample", SampleFound, "Draw one chunk's share of the text to count.")


class _Chunk(NamedTuple):
    folder: Path
    datasets: list[DatasetSize]
    selection: Selection
    weights: dict[str, float]

    @property
    def key(self) -> object:
        return self.datasets, self.selection.key, self.weights

    def read(self) -> Segmented:
        weights = of_each_document(self.datasets, self.weights, 0) if self.weights else None
        return training_documents(self.folder, self.selection, weights)


class StoredCorpus(NamedTuple):
    """The samples only save reading: training draws the same texts without them."""

    chunks: list[_Chunk]
    samples: list[Path]
    share: float

    def documents(self) -> Iterable[Segmented]:
        return Presampled(map(_Chunk.read, self.chunks), map(_read, self.samples), self.share)


def stored_corpus(
    runner: Runner,
    chunks: Sequence[SegmentedChunk],
    recipe: Recipe[Settings],
    weights: dict[str, float],
) -> StoredCorpus:
    store, settings = runner.store, recipe.settings
    stored = [chunk.stored for chunk in chunks]
    selections = (Selection.of(store, chunk, settings.valid_fraction) for chunk in chunks)
    own = [
        _Chunk(store.path(one), datasets_in(one), selection, weights)
        for one, selection in zip(stored, selections, strict=True)
    ]
    sizes = [(size, weights.get(name, not weights)) for c in own for name, _, size in c.datasets]
    weighed = sum(size * weight for size, weight in sizes) * (1 - settings.valid_fraction)
    # A power of two, so that a growing corpus keeps its samples.
    share = 2.0 ** ceil(log2(_MARGIN * sample_budget(settings) / max(weighed, 1)))
    han = sum(one.facts["han_bytes"] for one in stored) * max(weights.values(), default=1)
    is_read = recipe.base or settings.superword_share or han > _LEAST_HAN_SHARE * weighed
    if share > _LARGEST_SHARE or not is_read:
        return StoredCorpus(own, [], 0)
    jobs = [
        Job(str(number), partial(_sample, chunk, share), (chunk.key, share), [one])
        for number, (chunk, one) in enumerate(zip(own, stored, strict=True), 1)
    ]
    samples = [store.path(result.stored, _TEXTS) for result in runner.run(SAMPLE, jobs)]
    return StoredCorpus(own, samples, share)


def _sample(chunk: _Chunk, share: float, folder: Path) -> SampleFound:
    texts, weights = sample_of(chunk.read(), share)
    write_columns(folder / _TEXTS, pa.table({"text": texts.to_arrow(), "weight": weights}))
    return SampleFound(texts.size)


def _read(path: Path) -> Segmented:
    """Each text as a document of one word."""
    table = read_columns(path)
    texts, weights = Strings.trusted(table["text"].combine_chunks()), table["weight"].to_numpy()
    places = np.arange(texts.size + 1)
    return Segmented(texts, places[:-1].astype(np.int32), places, weights)
