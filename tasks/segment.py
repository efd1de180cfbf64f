"""The segment stage: a chunk of input to its words."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import pyarrow as pa

from tokenizer_core.counting.selection import is_validation
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_json
from tokenizer_core.reading.chunks import Chunk, read_chunk
from tokenizer_core.reading.documents import Documents
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import (
    DatasetSize,
    Ledger,
    bytes_in,
    with_text,
    write_counts,
    write_segmented,
)
from tokenizer_core.runs.store import Stored
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job
from tokmill.tasks.runner import Runner
lazy from tokenizer_core.kernels.strings import Strings
lazy from tokenizer_core.text import segmented
lazy from tokenizer_core.text.segmented import Segmented
lazy from tokenizer_core.text.splitting import splitter_for

_SETTING_UP = Lock()  # So that side-by-side chunks do not each build the dictionary's trie.


class WordsFound(NamedTuple):
    documents: int = 0
    bytes: int = 0
    words: int = 0
    notices: Sequence[str] = ()
    datasets: Sequence[DatasetSize] = ()
    valid_fraction: float = 0.0  # The split that its counts leave out.
    han_bytes: int = 0


SEGMENT = CachedTask("segment", "segment", WordsFound, "Read one chunk and cut it into words.")


def chunks_of(runner: Runner, inputs: Inputs) -> list[Chunk]:
    return inputs.chunks(partial(runner.spread, "survey"))


def segment(runner: Runner, inputs: Inputs, rules: Rules) -> list[SegmentedChunk]:
    if inputs.stored_chunks is not None:
        runner.reuse(SEGMENT, [chunk.stored for chunk in inputs.stored_chunks])
        return inputs.stored_chunks
    with runner.stage("segment"):
        chunks = chunks_of(runner, inputs)
    # Words are counted while they are in memory. That only saves work, so the split is in no key.
    work = partial(
        _segment, rules, inputs.settings.valid_fraction, runner.threads_each(len(chunks))
    )
    rules_key = hash_json(rules.model_dump_json())
    jobs = [Job(chunk.label, partial(work, chunk), (chunk.key, rules_key)) for chunk in chunks]
    return as_read(inputs, chunks, [result.stored for result in runner.run(SEGMENT, jobs)])


def as_read(inputs: Inputs, chunks: list[Chunk], made: list[Stored]) -> list[SegmentedChunk]:
    read = [
        SegmentedChunk(label=chunk.label, stored=stored, continues=chunk.continues)
        for chunk, stored in zip(chunks, made, strict=True)
    ]
    if chunks and not with_text(read):
        first = inputs.settings.chosen_datasets[0].inputs[0]
        raise TokmillError(f"there is no text in {first}: every document is empty or skipped.")
    return read


def read_with_ledger(chunk: Chunk, folder: Path) -> tuple[Documents, list[DatasetSize]]:
    documents, ledger = read_chunk(chunk), Ledger()
    ledger.add(documents)
    return documents, ledger.write(folder)


def words_of(rules: Rules, texts: pa.Array, threads: int) -> tuple[Segmented, list[str]]:
    """With the segmenter's notices."""
    with _SETTING_UP:
        splitter = splitter_for(rules)
    return segmented.segment(splitter, Strings.trusted(texts), threads), splitter.notices


def _segment(
    rules: Rules, valid_fraction: float, threads: int, chunk: Chunk, folder: Path
) -> WordsFound:
    documents, datasets = read_with_ledger(chunk, folder)
    if not datasets:
        return WordsFound()
    words, notices = words_of(rules, documents.texts, threads)
    write_segmented(folder, documents.places, words)
    han_bytes = write_counts(folder, words.select(~is_validation(documents.hash, valid_fraction)))
    sizes = len(documents), bytes_in(datasets), words.word_total
    return WordsFound(*sizes, notices, datasets, valid_fraction, han_bytes)
