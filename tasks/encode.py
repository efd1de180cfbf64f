"""The encode stage: a chunk's words to ids, and all the ids to shards of another layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.counting.selection import is_validation
from tokenizer_core.kernels.arrays import Array, running_total
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import (
    DOCUMENTS,
    SEGMENTED,
    SPLITS,
    USAGE,
    read_columns,
    read_segmented,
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


class IdsFound(NamedTuple):
    train_documents: int = 0
    valid_documents: int = 0
    ids: int = 0
    tokens: int = 0  # The same without end ids.
    unknown: int = 0
    dropped: int = 0


ENCODE = CachedTask("encode", "encode", IdsFound, "Turn one chunk's words into ids.")
PACK = CachedTask("encode", "pack", IdsFound, "Shuffle the ids, and write shards of them.")


class _Encoding(NamedTuple):
    """All that encoding reads of the settings."""

    imported: bool
    end_token: str | None
    valid_fraction: float
    sampling: tuple[float, int] | None  # --alpha and --nbest-size.
    seed: int | None  # None where nothing is drawn.


def encode(
    runner: Runner,
    chunks: Sequence[SegmentedChunk],
    model: Stored,
    model_hash: str,
    settings: Settings,
) -> list[Result[IdsFound]]:
    sampling = (settings.alpha, settings.nbest_size) if settings.enable_sampling else None
    seed = settings.seed if sampling or settings.traits.whole_words else None
    imported = bool(settings.tokenizer)
    how = _Encoding(imported, settings.end_token, settings.valid_fraction, sampling, seed)
    store, chunks = runner.store, with_text(chunks)
    shared = store.path(model), model_hash, how, runner.threads_each(len(chunks))
    jobs = [
        Job(c.label, partial(_encode, store.path(c.stored), *shared), how, [c.stored, model])
        for c in chunks
    ]
    return runner.run(ENCODE, jobs)


def pack(runner: Runner, encoded: Sequence[Stored], settings: Settings) -> Stored:
    store = runner.store
    train, valid = ([store.path(e, n) for e in encoded if n in e.files] for n in SPLITS.values())
    reads = settings.sharding.model_dump(), settings.seed if settings.shuffle else None
    work = partial(_pack, train, valid, settings)
    return runner.run_one(PACK, Job(settings.shard_format, work, reads, encoded)).stored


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
    segmented, places = read_segmented(chunk / SEGMENTED, "source", "row")
    about = read_columns(chunk / DOCUMENTS)
    hashes = about["hash"].to_numpy()
    options: dict[str, Any] = {"end_id": end_id, "workers": threads}
    if how.seed is not None:
        options["seeds"] = document_seeds(how.seed, hashes, about["ordinal"].to_numpy())
    if how.sampling:
        options["sampling"] = Sampling(*how.sampling)
    encoded = encode_stored(tokenizer, segmented, how.imported, **options)
    held_out = is_validation(hashes, how.valid_fraction)
    for split, wanted in ("train", ~held_out), ("valid", held_out):
        if wanted.any():
            part, rows = _selected(encoded, places, wanted)
            path = folder / SPLITS[split]
            write_ids(path, rows["source"], rows["row"], part, model_hash, tokenizer.vocab_size)
    tokens, unknown = _usage(encoded, end_id, tokenizer.unk_id)
    write_columns(folder / USAGE, pa.table({"tokens": tokens, "unknown": unknown}))
    drops = (model := model_of(tokenizer)) and model.traits.whole_words and not how.imported
    return IdsFound(
        train_documents=int((~held_out).sum()),
        valid_documents=int(held_out.sum()),
        ids=len(encoded.ids),
        tokens=int(tokens.sum()),
        unknown=int(unknown.sum()),
        dropped=segmented.word_total - int(tokens.sum()) if drops else 0,
    )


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
