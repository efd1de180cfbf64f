"""The count stage: each chunk's word counts, summed as a tree and ranked."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.counting.selection import weights_for
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_file
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import (
    COUNTS,
    DOCUMENTS,
    FREQUENCIES,
    DatasetSize,
    datasets_in,
    is_for_training,
    of_each_document,
    read_columns,
    sums_by_dataset,
    training_documents,
    with_text,
)
from tokenizer_core.runs.store import Store, Stored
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
    training_bytes: dict[str, int] | None = None  # Of one chunk, by dataset.


COUNT = CachedTask("count", "count", CountsFound, "Count the words of one chunk.")
COUNT_SOME = CachedTask("count", "recount", CountsFound, "Count some datasets of one chunk.")
WEIGH = CachedTask("count", "weigh", CountsFound, "Weight the counts by the datasets' shares.")
MERGE = CachedTask("count", "merge", CountsFound, "Sum some chunks' counts.")
RANK = CachedTask("count", "rank", CountsFound, "Sum the last counts and rank the words.")


class Counted(NamedTuple):
    frequencies: Result[CountsFound]
    for_training: Stored  # The same table, or one weighted by the datasets' shares.
    weights: dict[str, float]  # By dataset. Empty where all count alike.


def count(
    runner: Runner,
    chunks: Sequence[SegmentedChunk],
    valid_fraction: float,
    shares: dict[str, float],
    min_freq: int,
) -> Counted:
    """The frequency table of the training documents, and what `shares` make of it."""
    chunks = with_text(chunks)
    parts = runner.run(COUNT, [_count_job(runner.store, c, valid_fraction) for c in chunks])
    frequencies = _sum(runner, RANK, "all words", [part.stored for part in parts], _rank)
    if not shares:
        return Counted(frequencies, frequencies.stored, {})
    sizes = Counter[str]()
    for part in parts:
        sizes.update(part.found.training_bytes or {})
    weights = weights_for(shares, sizes)
    alike: dict[float, list[str]] = {}
    for name, weight in weights.items():
        if weight and sizes[name]:
            alike.setdefault(weight, []).append(name)
    tables = [
        _count_only(runner, set(names), chunks, parts, valid_fraction) for names in alike.values()
    ]
    weighted = [
        (runner.store.path(t, COUNTS), weight) for t, weight in zip(tables, alike, strict=True)
    ]
    work = partial(_weigh, weighted, runner.store.path(frequencies.stored, FREQUENCIES), min_freq)
    job = Job("by share", work, (list(alike), min_freq), [frequencies.stored, *tables])
    return Counted(frequencies, runner.run_one(WEIGH, job).stored, weights)


def _count_job(
    store: Store, chunk: SegmentedChunk, valid_fraction: float, only: list[str] | None = None
) -> Job:
    datasets = datasets_in(chunk.stored)
    work = partial(_count, store.path(chunk.stored), datasets, valid_fraction, only)
    return Job(chunk.label, work, (valid_fraction, only), [chunk.stored])


def _count_only(
    runner: Runner,
    names: set[str],
    chunks: Sequence[SegmentedChunk],
    parts: list[Result[CountsFound]],
    valid_fraction: float,
) -> Stored:
    """The summed counts of some datasets. Only a chunk that they share is counted again."""
    own: list[Stored] = []
    jobs = {}
    for chunk, part in zip(chunks, parts, strict=True):
        held = {name for name, _, _ in datasets_in(chunk.stored)}
        if held & names and held - names:
            jobs[len(own)] = _count_job(runner.store, chunk, valid_fraction, sorted(held & names))
        own += [part.stored] * bool(held & names)
    for place, result in zip(jobs, runner.run(COUNT_SOME, list(jobs.values())), strict=True):
        own[place] = result.stored
    return _sum(runner, MERGE, min(names), own, _merge).stored


def _sum(
    runner: Runner,
    task: CachedTask[CountsFound],
    label: str,
    parts: list[Stored],
    last: Callable[..., CountsFound],
) -> Result[CountsFound]:
    """Merge as a tree, whose root is the `last` work."""

    def job(label: str, work: Callable[..., CountsFound], parts: list[Stored]) -> Job:
        files = [runner.store.path(part, COUNTS) for part in parts]
        return Job(label, partial(work, files), None, parts)

    while len(parts) > _FAN_IN:
        jobs = [job(f"{len(group)} counts", _merge, group) for group in _grouped(parts)]
        parts = [result.stored for result in runner.run(MERGE, jobs)]
    return runner.run_one(task, job(label, last, parts))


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


def _count(
    chunk: Path,
    datasets: list[DatasetSize],
    valid_fraction: float,
    only: list[str] | None,
    folder: Path,
) -> CountsFound:
    from tokenizer_core.counting.merging import write_counts

    if valid_fraction or only:
        weights = of_each_document(datasets, dict.fromkeys(only, 1), 0) if only else None
        documents = training_documents(chunk, valid_fraction, weights)
        write_counts(documents.word_counts(), folder / COUNTS)
    else:
        shutil.copyfile(chunk / COUNTS, folder / COUNTS)
    sizes = read_columns(chunk / DOCUMENTS)["bytes"].to_numpy()
    sums = sums_by_dataset(datasets, sizes * is_for_training(chunk, valid_fraction))
    return CountsFound(training_bytes={d[0]: size for d, size in zip(datasets, sums, strict=True)})


def _weigh(
    weighted: list[tuple[Path, float]], frequencies: Path, min_freq: int, folder: Path
) -> CountsFound:
    import polars as pl

    from tokenizer_core.counting.merging import rank_weighted_files, write_counts

    table = folder / FREQUENCIES
    totals = rank_weighted_files(weighted, table)
    if min_freq > 1:  # It is about how often a word was really seen, which no weight changes.
        scan = partial(pl.scan_parquet, glob=False, hive_partitioning=False)
        ranked = table.rename(folder / "ranked")
        seen = scan(frequencies).filter(pl.col("count") >= min_freq).select("word", often=True)
        capped = pl.when("often").then("count").otherwise(pl.col("count").clip(0, min_freq - 1))
        both = scan(ranked).join(seen, "word", "left", maintain_order="left")
        totals = write_counts(both.select("word", capped).collect_batches(), table)
        ranked.unlink()
    return CountsFound(*totals)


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
