"""The encode stage: a chunk's words to ids, and all the ids to shards of another layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.counting.selection import copies_of, is_validation
from tokenizer_core.kernels.arrays import Array, running_total
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import (
    DOCUMENTS,
    SEGMENTED,
    USAGE,
    DatasetSize,
    datasets_in,
    of_each_document,
    read_columns,
    read_segmented,
    sums_by_dataset,
    with_text,
    write_columns,
)
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner

if TYPE_CHECKING:
    from tokenizer_core.algorithms.encoding.encoded import Encoded

_LOADING = Lock()


_VALID = "valid.parquet"


class IdsFound(NamedTuple):
    passes: Sequence[tuple[str, int]] = ()  # The file and the documents of each training pass.
    datasets: dict[str, dict[str, int]] = {}  # noqa: RUF012


ENCODE = CachedTask("encode", "encode", IdsFound, "Turn one chunk's words into ids.")
PACK = CachedTask("encode", "pack", IdsFound, "Shuffle the ids, and write shards of them.")


class _Encoding(NamedTuple):
    """All that encoding reads of the settings."""

    imported: bool
    end_token: str | None
    valid_fraction: float
    sampling: tuple[float, int] | None  # --alpha and --nbest-size.
    seed: int | None  # None where nothing is drawn.
    datasets: Sequence[DatasetSize]
    repeats: dict[str, float]


def encode(
    runner: Runner,
    chunks: Sequence[SegmentedChunk],
    model: Stored,
    model_hash: str,
    settings: Settings,
) -> list[Result[IdsFound]]:
    store, chunks, all_repeats = runner.store, with_text(chunks), settings.repeats
    sampling = (settings.alpha, settings.nbest_size) if settings.enable_sampling else None
    shared = bool(settings.tokenizer), settings.end_token, settings.valid_fraction, sampling

    def job(chunk: SegmentedChunk) -> Job:
        datasets = datasets_in(chunk.stored)
        repeats = {name: all_repeats[name] for name, _, _ in datasets if name in all_repeats}
        draws = sampling or settings.traits.whole_words or repeats
        how = _Encoding(*shared, settings.seed if draws else None, datasets, repeats)
        paths, threads = (
            (store.path(chunk.stored), store.path(model)),
            runner.threads_each(len(chunks)),
        )
        return Job(
            chunk.label,
            partial(_encode, *paths, model_hash, how, threads),
            how,
            [chunk.stored, model],
        )

    return runner.run(ENCODE, list(map(job, chunks)))


def id_files(encoded: Sequence[Result[IdsFound]]) -> dict[str, list[tuple[Stored, str, int]]]:
    """Each split's files in order, with their documents.

    A repeated dataset comes again after the whole corpus, so that no copies lie side by side.
    """
    passes = zip_longest(*(result.found.passes for result in encoded))
    train = [
        (result.stored, file[0], file[1])
        for files in passes
        for result, file in zip(encoded, files, strict=True)
        if file
    ]
    valid = [
        (result.stored, _VALID, sum(d["valid_documents"] for d in result.found.datasets.values()))
        for result in encoded
        if _VALID in result.stored.files
    ]
    return {"train": train, "valid": valid}


def pack(runner: Runner, encoded: Sequence[Result[IdsFound]], settings: Settings) -> Stored:
    splits = id_files(encoded).values()
    train, valid = (
        [runner.store.path(stored, name) for stored, name, _ in files] for files in splits
    )
    order = [name for files in splits for _, name, _ in files]
    reads = settings.sharding.model_dump(), settings.seed if settings.shuffle else None, order
    after = [result.stored for result in encoded]
    job = Job(settings.shard_format, partial(_pack, train, valid, settings), reads, after)
    return runner.run_one(PACK, job).stored


def _encode(
    chunk: Path, model_folder: Path, model_hash: str, how: _Encoding, threads: int, folder: Path
) -> IdsFound:
    with _LOADING:
        from tokenizer_core.algorithms.encoding.encoded import Sampling
        from tokenizer_core.formats.shards.layout import end_token_id
        from tokenizer_core.formats.shards.parquet import write_ids
        from tokenizer_core.kernels.hashing import document_seeds
        from tokenizer_core.runs.stored_model import encode_stored, model_of, stored_tokenizer

        tokenizer = stored_tokenizer(model_folder)
    end_id = end_token_id(tokenizer, how.end_token, required=how.imported)
    segmented, places = read_segmented(chunk / SEGMENTED, with_places=True)
    about = read_columns(chunk / DOCUMENTS)
    hashes = about["hash"].to_numpy()
    options: dict[str, Any] = {"end_id": end_id, "workers": threads}
    if how.seed is not None:
        options["seeds"] = document_seeds(how.seed, hashes, about["ordinal"].to_numpy())
    if how.sampling:
        options["sampling"] = Sampling(*how.sampling)
    encoded = encode_stored(tokenizer, segmented, how.imported, **options)

    def write(name: str, wanted: Array) -> None:
        part, rows = _selected(encoded, places, wanted)
        write_ids(folder / name, rows, part, model_hash, tokenizer.vocab_size)

    held_out = is_validation(hashes, how.valid_fraction)
    if held_out.any():
        write(_VALID, held_out)
    repeats = of_each_document(how.datasets, how.repeats, 1)
    copies = copies_of(hashes, repeats, how.seed or 0) * ~held_out
    passes: list[tuple[str, int]] = []
    for done in range(copies.max()):
        documents = int((copies > done).sum())
        if passes and passes[-1][1] == documents:  # The same documents again.
            passes.append(passes[-1])
        else:
            passes.append((f"train-{done}.parquet", documents))
            write(passes[-1][0], copies > done)

    tokens, unknown = _usage(encoded, end_id, tokenizer.unk_id)
    drops = (model := model_of(tokenizer)) and model.traits.whole_words and not how.imported
    undropped = np.diff(segmented.word_offsets) if drops else tokens
    write_columns(folder / USAGE, pa.table({"tokens": undropped, "unknown": unknown}))
    lengths = np.diff(encoded.offsets)
    figures = {
        "train_documents": copies,
        "valid_documents": held_out,
        "train_ids": lengths * copies,
        "valid_ids": lengths * held_out,
        "tokens": tokens,
        "unknown": unknown,
        "dropped": undropped - tokens,
    }
    sums = {name: sums_by_dataset(how.datasets, values) for name, values in figures.items()}
    by_dataset = {d[0]: {name: sums[name][i] for name in sums} for i, d in enumerate(how.datasets)}
    return IdsFound(passes, by_dataset)


def _selected(encoded: Encoded, places: pa.Table, wanted: Array) -> tuple[Encoded, pa.Table]:
    if wanted.all():
        return encoded, places
    lengths = np.diff(encoded.offsets)
    offsets = running_total(lengths[wanted])
    part = encoded._replace(ids=encoded.ids[wanted.repeat(lengths)], offsets=offsets)
    return part, places.filter(wanted)


def _usage(encoded: Encoded, end_id: int | None, unk_id: int | None) -> tuple[Array, Array]:
    """How many tokens each document has besides its end id, and how many of those are unknown."""
    tokens = np.diff(encoded.offsets) - (end_id is not None)
    if unk_id is None:
        return tokens, np.zeros_like(tokens)
    found = np.flatnonzero(encoded.ids == unk_id)
    return tokens, np.diff(np.searchsorted(found, encoded.offsets)) - (end_id == unk_id)


def _pack(train: list[Path], valid: list[Path], settings: Settings, folder: Path) -> IdsFound:
    from tokenizer_core.formats.shards.packing import pack_shards

    pack_shards(train, valid, folder, settings.sharding, settings.seed)
    return IdsFound()
