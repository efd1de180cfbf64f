"""The count stage: each chunk's word counts, summed by ranges of their hashes, and ranked."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

lazy import pyarrow.parquet as pq

from tokenizer_core.counting.selection import weights_for
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.columns import mapped_columns, read_columns
from tokenizer_core.files.digests import hash_file
from tokenizer_core.runs.manifest import SegmentedChunk, Summing
from tokenizer_core.runs.stage_files import (
    COUNTS,
    DOCUMENTS,
    FREQUENCIES,
    DatasetSize,
    Selection,
    datasets_in,
    lot_ranges,
    of_each_document,
    range_label,
    sums_by_dataset,
    training_documents,
    with_text,
    write_counts,
)
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner
lazy from tokenizer_core.counting.count_tables import read_counts
lazy from tokenizer_core.counting.counts import rank
lazy from tokenizer_core.counting.merging import (
    Sums,
    hold_back_rare,
    new_places,
    updated,
    weighted,
    woven,
    write_frequencies,
)
lazy from tokenizer_core.text.splitting import splitter_for

ROWS_A_RANGE = 2**22
_SUMS = "sums.arrow"
_TOP_WORDS = 30


class CountsFound(NamedTuple):
    distinct_words: int = 0
    total_count: int = 0
    top_words: Sequence[tuple[str, int]] = ()
    notices: Sequence[str] = ()
    training_bytes: dict[str, int] | None = None  # Of one chunk, by dataset.


class SumsFound(NamedTuple):
    chunks_read: int


COUNT = CachedTask("count", "count", CountsFound, "Count the words of one chunk.")
COUNT_SOME = CachedTask("count", "recount", CountsFound, "Count some datasets of one chunk.")
MERGE = CachedTask("count", "merge", SumsFound, "Sum the counts of one range of words.")
WEIGH = CachedTask("count", "weigh", SumsFound, "Weight one range by the datasets' shares.")
RANK = CachedTask("count", "rank", CountsFound, "Rank the ranges' sums in one table.")


class Counted(NamedTuple):
    frequencies: Result[CountsFound]
    for_training: Stored  # The same table, or one weighted by the datasets' shares.
    weights: dict[str, float]  # By dataset. Empty where all count alike.
    summing: Summing | None = None


class _Earlier(NamedTuple):
    """One range of the last run's sums, and where each of its chunks is now."""

    store: Store
    sums: Stored
    chunks: list[Stored]
    places: list[int]


def count(
    runner: Runner,
    chunks: Sequence[SegmentedChunk],
    valid_fraction: float,
    shares: dict[str, float],
    min_freq: int,
    earlier: Summing | None = None,
) -> Counted:
    """The frequency table of the training documents, and what `shares` make of it."""
    store, chunks = runner.store, with_text(chunks)
    parts = runner.run(COUNT, [_count_job(store, chunk, valid_fraction) for chunk in chunks])
    stored = [part.stored for part in parts]
    ranges = lot_ranges(sum(part.found.distinct_words for part in parts), ROWS_A_RANGE)
    jobs = _merge_jobs(store, stored, ranges, None if runner.redo == "count" else earlier)
    summing = Summing(chunks=stored, ranges=[result.stored for result in runner.run(MERGE, jobs)])
    frequencies = _ranked(runner, "all words", summing.ranges)
    if not shares:
        return Counted(frequencies, frequencies.stored, {}, summing)
    sizes = Counter[str]()
    for part in parts:
        sizes.update(part.found.training_bytes or {})
    weights = weights_for(shares, sizes)
    alike: dict[float, set[str]] = {}
    for name, weight in weights.items():
        if weight and sizes[name]:
            alike.setdefault(weight, set()).add(name)
    groups = {w: _only(runner, names, chunks, stored, valid_fraction) for w, names in alike.items()}
    paths = [(weight, store.paths(group, COUNTS)) for weight, group in groups.items()]
    work = partial(_weigh, paths, store.paths(stored, COUNTS), min_freq)
    reads = [(weight, len(group)) for weight, group in groups.items()], min_freq
    after = [one for group in (stored, *groups.values()) for one in group]
    jobs = [
        Job(range_label(lots), partial(work, lots), (reads, repr(lots)), after) for lots in ranges
    ]
    by_share = _ranked(runner, "by share", [result.stored for result in runner.run(WEIGH, jobs)])
    return Counted(frequencies, by_share.stored, weights, summing)


def _merge_jobs(
    store: Store, parts: list[Stored], ranges: list[range], earlier: Summing | None
) -> list[Job]:
    """The earlier sums only save work, so they are no part of a key."""
    paths = store.paths(parts, COUNTS)

    def job(lots: range, after: list[Stored], start: _Earlier | None = None) -> Job:
        return Job(range_label(lots), partial(_merge, paths, lots, start), repr(lots), after)

    starts: list[_Earlier | None] = [None] * len(ranges)
    # The keys show whether these are the same ranges, summed by the same code.
    keys = [job(lots, earlier.chunks).key for lots in ranges] if earlier else []
    if earlier and earlier.chunks != parts and keys == [sums.key for sums in earlier.ranges]:
        places = new_places(*([one.folder for one in run] for run in (earlier.chunks, parts)))
        if len(places) > 2 * places.count(-1):
            starts = [_Earlier(store, sums, earlier.chunks, places) for sums in earlier.ranges]
    return [job(lots, parts, start) for lots, start in zip(ranges, starts, strict=True)]


def _ranked(runner: Runner, label: str, sums: list[Stored]) -> Result[CountsFound]:
    files = runner.store.paths(sums, _SUMS)
    return runner.run_one(RANK, Job(label, partial(_rank, files), None, sums))


def _count_job(
    store: Store, chunk: SegmentedChunk, valid_fraction: float, only: list[str] | None = None
) -> Job:
    selection = Selection.of(store, chunk, valid_fraction)
    is_counted = not only and selection == Selection(chunk.stored.facts["valid_fraction"])
    how = datasets_in(chunk.stored), selection, only, is_counted
    work = partial(_count, store.path(chunk.stored), *how)
    return Job(chunk.label, work, (selection.key, only), [chunk.stored])


def _only(
    runner: Runner,
    names: set[str],
    chunks: Sequence[SegmentedChunk],
    parts: list[Stored],
    valid_fraction: float,
) -> list[Stored]:
    """The counts of some datasets. Only a chunk that they share with others is counted again."""
    own: list[Stored] = []
    jobs = {}
    for chunk, part in zip(chunks, parts, strict=True):
        held = {name for name, _, _ in datasets_in(chunk.stored)}
        if wanted := sorted(held & names):
            if held - names:
                jobs[len(own)] = _count_job(runner.store, chunk, valid_fraction, wanted)
            own.append(part)
    for place, result in zip(jobs, runner.run(COUNT_SOME, list(jobs.values())), strict=True):
        own[place] = result.stored
    return own


def count_from_table(
    runner: Runner, table: Path, encoding: str, rules: Rules, skips: bool
) -> Result[CountsFound]:
    """The frequency table from the user's own word/count table."""
    reads = hash_file(table), table.suffix.lower(), encoding, rules.steps, skips and str(table)
    return runner.run_one(
        COUNT, Job(table.name, partial(_read_table, table, encoding, rules, skips), reads)
    )


def _count(
    chunk: Path,
    datasets: list[DatasetSize],
    selection: Selection,
    only: list[str] | None,
    is_counted: bool,
    folder: Path,
) -> CountsFound:
    if is_counted:
        (folder / COUNTS).hardlink_to(chunk / COUNTS)
    else:
        weights = of_each_document(datasets, dict.fromkeys(only, 1), 0) if only else None
        write_counts(folder, training_documents(chunk, selection, weights))
    sizes = read_columns(chunk / DOCUMENTS)["bytes"].to_numpy()
    sums = sums_by_dataset(datasets, sizes * selection.for_training(chunk))
    return CountsFound(
        len(mapped_columns(folder / COUNTS)),
        training_bytes={d[0]: size for d, size in zip(datasets, sums, strict=True)},
    )


def _merge(chunks: list[Path], lots: range, earlier: _Earlier | None, folder: Path) -> SumsFound:
    if earlier:
        store, total, before, places = earlier
        gone = [chunk for chunk, place in zip(before, places, strict=True) if place < 0]
        if all(map(store.is_whole, [total, *gone])) and (
            sums := updated(
                store.path(total, _SUMS), store.paths(before, COUNTS), places, chunks, lots
            )
        ):
            sums.write(folder / _SUMS)
            return SumsFound(len(chunks) - len(before) + 2 * len(gone))
    Sums(lots, chunks).write(folder / _SUMS)
    return SumsFound(len(chunks))


def _weigh(
    groups: list[tuple[float, list[Path]]],
    chunks: list[Path],
    min_freq: int,
    lots: range,
    folder: Path,
) -> SumsFound:
    sums = weighted(groups, lots)
    if min_freq > 1:
        hold_back_rare(sums, Sums(lots, chunks), min_freq)
    sums.write(folder / _SUMS)
    return SumsFound(sum(len(group) for _, group in groups))


def _rank(ranges: list[Path], folder: Path) -> CountsFound:
    totals = write_frequencies(woven(ranges), folder / FREQUENCIES)
    if not totals.total_count:
        raise TokmillError("there are no words to count. Check the input, and --valid-fraction.")
    return CountsFound(*totals, _top_words(folder))


def _read_table(table: Path, encoding: str, rules: Rules, skips: bool, folder: Path) -> CountsFound:
    notices: list[str] = []
    counts = read_counts(table, encoding, splitter_for(rules), notices if skips else None)
    if not len(counts):
        raise TokmillError(f"{table}: no word has a count above 0.")
    totals = write_frequencies([rank(counts).to_arrow()], folder / FREQUENCIES)
    return CountsFound(*totals, _top_words(folder), notices)


def _top_words(folder: Path) -> list[tuple[str, int]]:
    with pq.ParquetFile(folder / FREQUENCIES) as file:
        top = next(file.iter_batches(_TOP_WORDS)).to_pylist()
    return [(row["word"][:100], row["count"]) for row in top]
