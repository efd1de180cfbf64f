"""The count stage: each chunk's word counts, summed as a tree and ranked."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.stages.job import Job
from tokenizer_core.stages.segmenting import COUNTS, training_documents
from tokenizer_core.storage.keys import hash_file
from tokenizer_core.storage.manifest import SegmentedChunk
from tokenizer_core.storage.store import Facts, Store, Stored
from tokenizer_core.text.rules import Rules

FREQUENCIES = "frequencies.parquet"
FAN_IN = 16
_TOP_WORDS = 30


def count_job(store: Store, chunk: SegmentedChunk, valid_fraction: float) -> Job:
    work = partial(_count, store.path(chunk.stored), valid_fraction)
    return Job("count", chunk.label, store, work, valid_fraction, [chunk.stored])


def merge_jobs(store: Store, parts: Sequence[Stored]) -> list[Job]:
    """One level of the tree. Content decides where groups end, so a new part moves few of them."""
    groups: list[list[Stored]] = [[]]
    for part in parts:
        group = groups[-1]
        if len(group) == 2 * FAN_IN or (len(group) > 3 and int(part.folder, 16) % FAN_IN == 0):
            groups.append([])
        groups[-1].append(part)
    return [
        Job("merge", f"{len(g)} counts", store, partial(_merge, _files(store, g)), None, g)
        for g in groups
    ]


def rank_job(store: Store, parts: Sequence[Stored]) -> Job:
    return Job("rank", "all words", store, partial(_rank, _files(store, parts)), None, parts)


def table_job(store: Store, table: Path, encoding: str, rules: Rules) -> Job:
    """Frequencies from the user's own word/count table."""
    reads = hash_file(table), table.suffix.lower(), encoding, rules.steps
    return Job("count", table.name, store, partial(_read_table, table, encoding, rules), reads, [])


def _files(store: Store, parts: Sequence[Stored]) -> list[Path]:
    return [store.path(part, COUNTS) for part in parts]


def _count(chunk: Path, valid_fraction: float, folder: Path) -> Facts:
    from tokenizer_core.corpus.merging import write_counts

    if valid_fraction:
        write_counts(training_documents(chunk, valid_fraction).word_counts(), folder / COUNTS)
    else:
        shutil.copyfile(chunk / COUNTS, folder / COUNTS)
    return {}


def _merge(parts: list[Path], folder: Path) -> Facts:
    from tokenizer_core.corpus.merging import merge_count_files

    return merge_count_files(parts, folder / COUNTS)._asdict()


def _rank(parts: list[Path], folder: Path) -> Facts:
    from tokenizer_core.corpus.merging import rank_count_files

    totals = rank_count_files(parts, folder / FREQUENCIES)
    if not totals.total_count:
        raise TokmillError("there are no words to count. Check the input, and --valid-fraction.")
    return totals._asdict() | _top_words(folder)


def _read_table(table: Path, encoding: str, rules: Rules, folder: Path) -> Facts:
    from tokenizer_core.corpus.count_tables import read_counts
    from tokenizer_core.corpus.counting import rank
    from tokenizer_core.corpus.merging import write_counts
    from tokenizer_core.text.segmenter import Segmenter

    counts = read_counts(table, encoding, Segmenter.from_rules(rules))
    if not len(counts):
        raise TokmillError(f"{table}: no word has a count above 0.")
    return write_counts(rank(counts), folder / FREQUENCIES)._asdict() | _top_words(folder)


def _top_words(folder: Path) -> Facts:
    import pyarrow.parquet as pq

    with pq.ParquetFile(folder / FREQUENCIES) as file:
        top = next(file.iter_batches(_TOP_WORDS)).to_pylist()
    return {"top_words": [[row["word"][:100], row["count"]] for row in top]}
