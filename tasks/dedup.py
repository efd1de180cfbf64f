"""Duplicates: each chunk's signatures, matched by ranges of their keys, to a mask for each chunk.

Every run counts its exact copies. Later stages are keyed by a chunk's own mask, so new text makes
them work again only on the chunks in which it changes something.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.counting.selection import rules_for_signing
from tokenizer_core.files.digests import hash_json
from tokenizer_core.reading.chunks import Chunk
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.manifest import Mask, SegmentedChunk
from tokenizer_core.runs.stage_files import (
    DUPLICATES,
    SEGMENTED,
    DatasetSize,
    bytes_in,
    document_hashes,
    lot_ranges,
    range_label,
    read_segmented,
    with_text,
)
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings, Stage
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job
from tokmill.tasks.runner import Runner
from tokmill.tasks.segment import as_read, chunks_of, read_with_ledger, words_of
lazy from tokenizer_core.counting.minhash import signatures
lazy from tokenizer_core.kernels.arrays import Hashes
lazy from tokenizer_core.runs.duplicates import (
    write_dropped,
    write_pairs,
    write_signatures,
    write_table,
)
lazy from tokenizer_core.text.segmented import Segmented

KEYS_A_RANGE = 2**22
_FEW_JOBS, _CHUNKS_A_JOB = 8, 16  # Not by the workers, whose number must change no key.


class SignedFound(NamedTuple):
    keys: int = 0
    documents: int = 0
    bytes: int = 0
    datasets: Sequence[DatasetSize] = ()


class PairsFound(NamedTuple):
    pairs: int


class MasksFound(NamedTuple):
    masks: Sequence[tuple[str, str, dict[str, int]] | None] = ()  # As `write_dropped` gives them.


class _Tasks(NamedTuple):
    sign: CachedTask[SignedFound]
    equal: CachedTask[PairsFound]
    match: CachedTask[PairsFound]
    drop: CachedTask[MasksFound]
    table: CachedTask[MasksFound]


@cache
def _tasks(makes_words: bool) -> _Tasks:
    """They belong to the stage that reads the input."""
    stage: Stage = "segment" if makes_words else "encode"
    return _Tasks(
        CachedTask(stage, "sign", SignedFound, "Make the signatures of one chunk's documents."),
        CachedTask(stage, "copies", PairsFound, "Find the exact copies in one range of hashes."),
        CachedTask(stage, "match", PairsFound, "Pair the documents that share a key in one range."),
        CachedTask(stage, "drop", MasksFound, "Decide which documents of some chunks go."),
        CachedTask(stage, "duplicates", MasksFound, "List the duplicates in one table."),
    )


class Duplicates(NamedTuple):
    chunks: list[SegmentedChunk]  # With their masks.
    exact: int = 0
    table: Stored | None = None


def deduplicated(
    runner: Runner, chunks: list[SegmentedChunk], settings: Settings, rules: Rules
) -> Duplicates:
    """`chunks` have been read: by `segment`, by `signed_input` or, with no --dedup, by `encode`."""
    store, tasks = runner.store, _tasks(settings.makes_words)
    chunks = [chunk.model_copy(update={"duplicates": None}) for chunk in chunks]
    stored = [chunk.stored for chunk in with_text(chunks)]
    if not stored:
        return Duplicates(chunks)

    paths = store.paths

    def paired(task: CachedTask[PairsFound], signed: list[Stored], keys: int) -> list[Stored]:
        fraction = settings.valid_fraction
        work = partial(_pair, paths(stored), paths(signed), fraction)
        jobs = [
            Job(range_label(lots), partial(work, lots), (repr(lots), fraction), stored + signed)
            for lots in lot_ranges(keys, KEYS_A_RANGE)
        ]
        return [result.stored for result in runner.run(task, jobs)]

    equal = paired(tasks.equal, [], sum(one.facts["documents"] for one in stored))
    exact = sum(one.facts["pairs"] for one in equal)
    if settings.dedup == "none":
        return Duplicates(chunks, exact)
    signed, candidates = list[Stored](), list[Stored]()
    if settings.dedup == "near":
        signed = _signed_words(runner, with_text(chunks), rules) if settings.makes_words else stored
        candidates = paired(tasks.match, signed, sum(one.facts["keys"] for one in signed))

    work = partial(_drop, paths(stored), paths(signed), paths(equal), paths(candidates))
    size = min(-(-len(stored) // _FEW_JOBS), _CHUNKS_A_JOB)
    batches = [range(len(stored))[at : at + size] for at in range(0, len(stored), size)]
    after = [*candidates, *equal, *signed, *stored]
    jobs = [Job(f"from {b.start + 1}", partial(work, b), repr(b), after) for b in batches]
    results, rows = runner.run(tasks.drop, jobs), []
    decided = ((result.stored, files) for result in results for files in result.found.masks)
    for chunk, (made, files) in zip(with_text(chunks), decided, strict=True):
        if files:
            mask, listed, documents = files
            file = made.files[mask].model_dump()
            chunk.duplicates = Mask(**file, path=f"{made.folder}/{mask}", documents=documents)
            rows.append(store.path(made, listed))
    job = Job("table", partial(_list, rows), None, [result.stored for result in results])
    return Duplicates(chunks, exact, runner.run_one(tasks.table, job).stored)


def signed_input(runner: Runner, inputs: Inputs, rules: Rules) -> list[SegmentedChunk]:
    """For a run that stores no words: its chunks, read for what `deduplicated` needs of them."""
    with runner.stage("encode"):
        chunks = chunks_of(runner, inputs)
    cutting = rules_for_signing(rules) if inputs.settings.dedup == "near" else None
    work = partial(_sign_input, cutting, runner.threads_each(len(chunks)))
    key = cutting and hash_json(cutting.model_dump_json())
    jobs = [Job(chunk.label, partial(work, chunk), (chunk.key, key)) for chunk in chunks]
    return as_read(inputs, chunks, [r.stored for r in runner.run(_tasks(False).sign, jobs)])


def _signed_words(runner: Runner, chunks: list[SegmentedChunk], rules: Rules) -> list[Stored]:
    again = None if rules_for_signing(rules) == rules else rules_for_signing(rules)
    work, path = partial(_sign_words, again), runner.store.path
    jobs = [Job(c.label, partial(work, path(c.stored)), bool(again), [c.stored]) for c in chunks]
    return [result.stored for result in runner.run(_tasks(True).sign, jobs)]


def _sign(words: Segmented, hashes: Hashes, folder: Path) -> int:
    keys, sketches = signatures(words, hashes)
    write_signatures(folder, keys, sketches)
    return keys.size


def _sign_words(again: Rules | None, chunk: Path, folder: Path) -> SignedFound:
    words, _ = read_segmented(chunk / SEGMENTED)
    if again:
        words, _ = words_of(again, words.joined().to_arrow(), 1)
    return SignedFound(_sign(words, document_hashes(chunk), folder))


def _sign_input(rules: Rules | None, threads: int, chunk: Chunk, folder: Path) -> SignedFound:
    (documents, datasets), keys = read_with_ledger(chunk, folder), 0
    if datasets and rules:
        keys = _sign(words_of(rules, documents.texts, threads)[0], documents.hash, folder)
    return SignedFound(keys, len(documents), bytes_in(datasets), datasets)


def _pair(
    chunks: list[Path], signed: list[Path], valid_fraction: float, lots: range, folder: Path
) -> PairsFound:
    return PairsFound(write_pairs(folder, chunks, signed, valid_fraction, lots))


def _drop(
    chunks: list[Path],
    signed: list[Path],
    equal: list[Path],
    candidates: list[Path],
    numbers: range,
    folder: Path,
) -> MasksFound:
    return MasksFound(
        [write_dropped(folder, chunks, signed, equal, candidates, n) for n in numbers]
    )


def _list(parts: list[Path], folder: Path) -> MasksFound:
    write_table(folder / DUPLICATES, parts)
    return MasksFound()
