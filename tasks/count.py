"""The count stage: each chunk's word counts, summed as a tree and ranked."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_file
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import COUNTS, FREQUENCIES, training_documents, with_text
from tokenizer_core.runs.store import Stored
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner

_FAN_IN = 16
_TOP_WORDS = 30


class CountsFound(NamedTuple):
    distinct_words: int = 0
    total_count: int = 0
    top_words: Sequence[tuple[str, int]] = ()
    notices: Sequence[str] = ()


COUNT = CachedTask("count", "count", CountsFound, "Count the words of one chunk.")
MERGE = CachedTask("count", "merge", CountsFound, "Sum some chunks' counts.")
RANK = CachedTask("count", "rank", CountsFound, "Sum the last counts and rank the words.")


def count(
    runner: Runner, chunks: Sequence[SegmentedChunk], valid_fraction: float
) -> Result[CountsFound]:
    """The frequency table of the training documents."""
    store = runner.store

    def summing(label: str, work: Callable[..., CountsFound], parts: list[Stored]) -> Job:
        return Job(label, partial(work, [store.path(part, COUNTS) for part in parts]), None, parts)

    jobs = [
        Job(
            c.label,
            partial(_count, store.path(c.stored), valid_fraction),
            valid_fraction,
            [c.stored],
        )
        for c in with_text(chunks)
    ]
    parts = [result.stored for result in runner.run(COUNT, jobs)]
    while len(parts) > _FAN_IN:
        jobs = [summing(f"{len(group)} counts", _merge, group) for group in _grouped(parts)]
        parts = [result.stored for result in runner.run(MERGE, jobs)]
    return runner.run_one(RANK, summing("all words", _rank, parts))


def count_from_table(
    runner: Runner, table: Path, encoding: str, rules: Rules, skips: bool
) -> Result[CountsFound]:
    """The frequency table from the user's own word/count table."""
    reads = hash_file(table), table.suffix.lower(), encoding, rules.steps, skips and str(table)
    return runner.run_one(
        COUNT, Job(table.name, partial(_read_table, table, encoding, rules, skips), reads)
    )


def _grouped(parts: Sequence[Stored]) -> list[list[Stored]]:
    """One level of the tree. Content decides where groups end, so a new part moves few of them."""
    groups: list[list[Stored]] = [[]]
    for part in parts:
        group = groups[-1]
        if len(group) == 2 * _FAN_IN or (len(group) > 3 and int(part.folder, 16) % _FAN_IN == 0):
            groups.append([])
        groups[-1].append(part)
    return groups


def _count(chunk: Path, valid_fraction: float, folder: Path) -> CountsFound:
    from tokenizer_core.counting.merging import write_counts

    if valid_fraction:
        write_counts(training_documents(chunk, valid_fraction).word_counts(), folder / COUNTS)
    else:
        shutil.copyfile(chunk / COUNTS, folder / COUNTS)
    return CountsFound()


def _merge(parts: list[Path], folder: Path) -> CountsFound:
    from tokenizer_core.counting.merging import merge_count_files

    return CountsFound(*merge_count_files(parts, folder / COUNTS))


def _rank(parts: list[Path], folder: Path) -> CountsFound:
    from tokenizer_core.counting.merging import rank_count_files

    totals = rank_count_files(parts, folder / FREQUENCIES)
    if not totals.total_count:
        raise TokmillError("there are no words to count. Check the input, and --valid-fraction.")
    return CountsFound(*totals, _top_words(folder))


def _read_table(table: Path, encoding: str, rules: Rules, skips: bool, folder: Path) -> CountsFound:
    from tokenizer_core.counting.count_tables import read_counts
    from tokenizer_core.counting.counts import rank
    from tokenizer_core.counting.merging import write_counts
    from tokenizer_core.text.splitting import splitter_for

    notices: list[str] = []
    counts = read_counts(table, encoding, splitter_for(rules), notices if skips else None)
    if not len(counts):
        raise TokmillError(f"{table}: no word has a count above 0.")
    return CountsFound(
        *write_counts(rank(counts), folder / FREQUENCIES), _top_words(folder), notices
    )


def _top_words(folder: Path) -> list[tuple[str, int]]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(folder / FREQUENCIES) as file:
        top = next(file.iter_batches(_TOP_WORDS)).to_pylist()
    return [(row["word"][:100], row["count"]) for row in top]
