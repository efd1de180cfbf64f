"""The encode stage: a chunk's words to ids, and all the ids to shards of another layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.settings.run import Settings
from tokenizer_core.settings.tokenizing import WHOLE_WORD
from tokenizer_core.stages.job import Job
from tokenizer_core.stages.segmenting import (
    DOCUMENTS,
    SEGMENTED,
    read_columns,
    read_segmented,
    write_columns,
)
from tokenizer_core.stages.training import model_of
from tokenizer_core.storage.manifest import SegmentedChunk
from tokenizer_core.storage.store import Facts, Store, Stored

if TYPE_CHECKING:
    from tokenizer_core.formats.loading import AnyTokenizer
    from tokenizer_core.kernels.arrays import Array
    from tokenizer_core.models.encoded import Encoded
    from tokenizer_core.text.segmented import Segmented

SPLITS = {"train": "train.parquet", "valid": "valid.parquet"}
USAGE = "usage.arrow"  # Each document's tokens, and how many of them are unknown.
_LOADING = Lock()


class Encoding(NamedTuple):
    """All that encoding reads of the settings."""

    imported: bool
    end_token: str | None
    valid_fraction: float
    sampling: tuple[float, int] | None  # --alpha and --nbest-size.
    seed: int | None  # None where nothing is drawn.

    @classmethod
    def of(cls, settings: Settings, model: Stored) -> Encoding:
        sampling = (settings.alpha, settings.nbest_size) if settings.enable_sampling else None
        draws = sampling or model.facts["algorithm"] in WHOLE_WORD
        return cls(
            bool(settings.tokenizer),
            settings.end_token,
            settings.valid_fraction,
            sampling,
            settings.seed if draws else None,
        )


def encode_job(
    store: Store, chunk: SegmentedChunk, model: Stored, settings: Settings, threads: int
) -> Job:
    how = Encoding.of(settings, model)
    paths = store.path(chunk.stored), store.path(model)
    work = partial(_encode, *paths, model.facts["hash"], how, threads)
    return Job("encode", chunk.label, store, work, how, [chunk.stored, model])


def pack_job(store: Store, encoded: Sequence[Stored], settings: Settings) -> Job:
    train, valid = ([store.path(e, n) for e in encoded if n in e.files] for n in SPLITS.values())
    reads = settings.sharding.model_dump(), settings.seed if settings.shuffle else None
    work = partial(_pack, train, valid, settings)
    return Job("pack", settings.shard_format, store, work, reads, encoded)


@lru_cache(1)
def stored_tokenizer(folder: Path) -> AnyTokenizer:
    """The folder is named for its content, so what was loaded from it never goes stale."""
    from tokenizer_core.tokenizer import Tokenizer

    return Tokenizer.load(folder)


def encode_words(
    tokenizer: AnyTokenizer, segmented: Segmented, imported: bool, **options: Any
) -> Encoded:
    """A model from elsewhere has its own way to cut text, so it is given the text back."""
    from tokenizer_core.tokenizer import Tokenizer

    if isinstance(tokenizer, Tokenizer) and not (imported or tokenizer.model.verbatim_ids):
        return tokenizer.encode_segmented(segmented, **options)
    return tokenizer.encode_texts(segmented.joined().to_arrow(), **options)


def _encode(
    chunk: Path, model_folder: Path, model_hash: str, how: Encoding, threads: int, folder: Path
) -> Facts:
    with _LOADING:
        from tokenizer_core.formats.shards import end_token_id, is_validation, write_ids
        from tokenizer_core.kernels.hashing import document_seeds
        from tokenizer_core.models.encoded import Sampling

        tokenizer = stored_tokenizer(model_folder)
    model = model_of(tokenizer)
    end_id = end_token_id(tokenizer, how.end_token, required=how.imported)
    segmented, places = read_segmented(chunk / SEGMENTED, "source", "row")
    about = read_columns(chunk / DOCUMENTS)
    hashes = about["hash"].to_numpy()
    options: dict[str, Any] = {"end_id": end_id, "workers": threads}
    if how.seed is not None:
        options["seeds"] = document_seeds(how.seed, hashes, about["ordinal"].to_numpy())
    if how.sampling:
        options["sampling"] = Sampling(*how.sampling)
    encoded = encode_words(tokenizer, segmented, how.imported, **options)

    held_out = is_validation(hashes, how.valid_fraction)
    facts: Facts = {"ids": len(encoded.ids)}
    for split, wanted in ("train", ~held_out), ("valid", held_out):
        facts[f"{split}_documents"] = int(wanted.sum())
        if wanted.any():
            part, rows = _selected(encoded, places, wanted)
            path = folder / SPLITS[split]
            write_ids(path, rows["source"], rows["row"], part, model_hash, tokenizer.vocab_size)

    tokens, unknown = _usage(encoded, end_id, tokenizer.unk_id)
    write_columns(folder / USAGE, pa.table({"tokens": tokens, "unknown": unknown}))
    drops = model and model.algorithm in WHOLE_WORD and not how.imported
    return facts | {
        "tokens": int(tokens.sum()),
        "unknown": int(unknown.sum()),
        "dropped": segmented.word_total - int(tokens.sum()) if drops else 0,
    }


def _selected(encoded: Encoded, places: pa.Table, wanted: Array) -> tuple[Encoded, pa.Table]:
    if wanted.all():
        return encoded, places
    lengths = np.diff(encoded.offsets)
    offsets = np.concatenate([[0], lengths[wanted].cumsum()])
    part = encoded._replace(ids=encoded.ids[wanted.repeat(lengths)], offsets=offsets)
    return part, places.filter(wanted)


def _usage(encoded: Encoded, end_id: int | None, unk_id: int | None) -> tuple[Array, Array]:
    """How many tokens each document has besides its end id, and how many of those are unknown."""
    tokens = np.diff(encoded.offsets) - (end_id is not None)
    if unk_id is None:
        return tokens, np.zeros_like(tokens)
    found = np.flatnonzero(encoded.ids == unk_id)
    return tokens, np.diff(np.searchsorted(found, encoded.offsets)) - (end_id == unk_id)


def _pack(train: list[Path], valid: list[Path], settings: Settings, folder: Path) -> Facts:
    from tokenizer_core.formats.shards import pack_shards

    pack_shards(train, valid, folder, settings.sharding, settings.seed)
    return {}
