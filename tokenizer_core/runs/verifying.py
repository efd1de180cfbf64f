"""Checking a finished run against its manifest, and its shards against its text."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from tokenizer_core.counting.selection import copies_of, shuffle_keys
from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.files.columns import read_columns
from tokenizer_core.formats.loading import AnyTokenizer, open_tokenizer
from tokenizer_core.formats.shards.layout import Split, end_token_id
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.holding import find_run, hold_run
from tokenizer_core.runs.manifest import read_manifest
from tokenizer_core.runs.shards import Shards
from tokenizer_core.runs.stage_files import (
    CHECKED_TEXTS,
    DOCUMENTS,
    Selection,
    datasets_in,
    document_hashes,
    evenly,
    of_each_document,
    read_segmented,
    sampled_chunks,
    with_text,
)
from tokenizer_core.runs.store import Store
from tokenizer_core.runs.stored_model import encode_stored, model_of
from tokenizer_core.settings.algorithms import LOSSLESS

_SAMPLED_ROWS = 32
_BLOCK = 2**22
_TRAIN, _VALID, _LEFT_OUT = range(3)


def verify_run(folder: Path) -> tuple[list[str], list[str]]:
    """What was checked, and a line for each fault."""
    folder = find_run(folder)
    with hold_run(folder):
        run = RunOnDisk(folder, read_manifest(folder))
        checked, faults = [plural(len(run.manifest.files), "file")], list(_file_faults(run))
        if run.manifest.complete and not faults:
            try:
                checked += _check_shards(run)
            except TokmillError as error:
                faults.append(str(error))
    return checked, faults


def _file_faults(run: RunOnDisk) -> Iterator[str]:
    def fault_of(name: str) -> str | None:
        path, file = run.folder / name, run.manifest.files[name]
        if not path.is_file():
            return f"{path}: missing"
        if (size := path.stat().st_size) != file.bytes:
            return f"{path}: has {size:,} bytes, not {file.bytes:,}"
        if not file.matches(path):
            return f"{path}: its content has changed"
        if file.rows is not None and (rows := pq.read_metadata(path).num_rows) != file.rows:
            return f"{path}: has {rows:,} rows, and the manifest says {file.rows:,}"
        return None

    yield from filter(None, ordered_map(fault_of, list(run.manifest.files), None))
    for path in [
        *run.folder.glob("segmented/*.parquet"),
        *run.folder.glob("shards/**/*.parquet"),
        *run.folder.glob("valid/*.parquet"),
    ]:
        if path.relative_to(run.folder).as_posix() not in run.manifest.files:
            yield f"{path}: not part of this run, yet readers would take it in. Move it away"


def _check_shards(run: RunOnDisk) -> list[str]:
    manifest, folder = run.manifest, run.folder / "shards"
    counts, tokenizer = manifest.counts, open_tokenizer(run.folder / "model")
    assert manifest.model
    sizes: dict[Split, int] = {
        "train": counts.train_documents,
        "valid": counts.valid_documents,
    }
    splits = {split: Shards(folder, split) for split, size in sizes.items() if size}
    for split, shards in splits.items():
        if (shards.model_hash, shards.vocab_size) != (manifest.model.hash, tokenizer.vocab_size):
            raise TokmillError(f"{folder}: its ids are from another model")
        if len(shards) != sizes[split]:
            raise TokmillError(f"{folder}: has {len(shards):,} documents, not {sizes[split]:,}")
        if shards.token_count:
            _read_every_id(shards)
    if (ids := sum(shards.token_count for shards in splits.values())) != counts.ids:
        raise TokmillError(f"{folder}: has {ids:,} ids, not {counts.ids:,}")
    sampled = _check_sample(run, tokenizer, splits)
    return [plural(ids, "id"), f"{plural(sampled, 'document')} decoded against the text"]


def _read_every_id(shards: Shards) -> None:
    """Reading an id checks its range."""
    width = min(_BLOCK, shards.token_count)
    windows = shards.windows(width)
    for number in range(len(windows)):
        windows[number]
    shards.windows(width, 1)[-1]  # Those after the last whole window.


def _check_sample(run: RunOnDisk, tokenizer: AnyTokenizer, splits: dict[Split, Shards]) -> int:
    settings, sampled = run.manifest.settings, 0
    end_id = end_token_id(tokenizer, settings["end_token"], required=False)
    frame = tokenizer.bos_id if settings.get("bos") else None, end_id
    chosen = sampled_chunks(len(with_text(run.manifest.cache.chunks)))
    passed = np.zeros(3, np.int64)  # The documents of the earlier chunks, by where they went.
    for number, went in enumerate(_destinations(run)):
        sample = _sample(run, tokenizer, number, went != _LEFT_OUT) if number in chosen else []
        for found, plain in sample:
            row = found["place"]
            shards = splits["valid" if went[row] == _VALID else "train"]
            place = int(passed[went[row]] + (went[:row] == went[row]).sum())
            if settings["shuffle"]:
                place = _shuffled_place(place, len(shards), settings["seed"])
            ids = _unframed(shards[place].tolist(), *frame)
            if ids is None or not _agrees(tokenizer, ids, plain, found["text"], settings):
                raise TokmillError(
                    f"{shards.folder}: document {place} does not decode to "
                    f"{found['source']}:{found['row']}"
                )
            sampled += 1
        passed += np.bincount(went, minlength=3)
    return sampled


def _sample(
    run: RunOnDisk, tokenizer: AnyTokenizer, number: int, in_shards: Array
) -> Iterable[tuple[dict[str, Any], list[int]]]:
    """Some of a chunk's documents, each with its ids where nothing is drawn."""
    settings, samples = run.manifest.settings, run.manifest.cache.samples
    if samples:
        path = Store(run.folder.parent.parent).path(samples[number], CHECKED_TEXTS)
        if not samples[number].files[CHECKED_TEXTS].matches(path):
            return []
        table = read_columns(path)
        table = table.filter(in_shards[table["place"].to_numpy()])
        plain = tokenizer.encode_texts(table["text"], allow_special=settings["allow_special"])
    elif len(wanted := np.flatnonzero(in_shards)):
        name = f"segmented/{number:06}.parquet"
        segmented, places = read_segmented(run.folder / name, with_places=True)
        rows = wanted[evenly(len(wanted), _SAMPLED_ROWS)]
        words = segmented.select(np.isin(np.arange(len(segmented)), rows))
        plain = encode_stored(tokenizer, words, bool(settings["tokenizer"]))
        table = places.select(["source", "row"]).take(rows).append_column("place", [rows])
        table = table.append_column("text", words.joined().to_arrow())
    else:
        return []
    return zip(table.to_pylist(), plain.to_arrow().to_pylist(), strict=True)


def _destinations(run: RunOnDisk) -> Iterator[np.ndarray]:
    """Where each chunk's documents went, for as long as the store has what decided it."""
    settings, store = run.manifest.settings, Store(run.folder.parent.parent)
    fraction = settings["valid_fraction"]
    repeats = {d["name"]: d["repeat"] for d in settings.get("datasets", []) if "repeat" in d}
    for chunk in with_text(run.manifest.cache.chunks):
        path = store.path(chunk.stored, DOCUMENTS)
        selection, mask = Selection.of(store, chunk, fraction), chunk.duplicates
        if mask and not mask.matches(store.objects / mask.path):
            return
        if not (fraction or repeats or mask):
            yield np.full(chunk.stored.facts["documents"], _TRAIN)
        elif chunk.stored.files[DOCUMENTS].matches(path):
            hashes = document_hashes(path.parent)
            each = of_each_document(datasets_in(chunk.stored), repeats, 1)
            trained_on, held_out = selection.splits(hashes)
            trained_on &= copies_of(hashes, each, settings["seed"]) > 0
            yield np.select([trained_on, held_out], [_TRAIN, _VALID], _LEFT_OUT)
        else:
            return


def _shuffled_place(place: int, size: int, seed: int) -> int:
    """A shuffle sorts by a key, so a document's place is the number of smaller keys."""
    (key,) = shuffle_keys(seed, place, place + 1)
    blocks = (shuffle_keys(seed, i, min(i + _BLOCK, size)) for i in range(0, size, _BLOCK))
    return sum(int((keys < key).sum()) for keys in blocks)


def _unframed(ids: list[int], begin_id: int | None, end_id: int | None) -> list[int] | None:
    head, tail = ([] if token is None else [token] for token in (begin_id, end_id))
    inner = ids[len(head) : len(ids) - len(tail)]
    return inner if head + inner + tail == ids else None


def _agrees(
    tokenizer: AnyTokenizer, ids: list[int], plain: list[int], text: str, settings: dict[str, Any]
) -> bool:
    """`plain` is the text's ids with nothing drawn. A lossy model can only be held to those."""
    model, samples = model_of(tokenizer), settings["enable_sampling"]
    if model and model.subsample:
        rest = iter(plain)
        return all(token in rest for token in ids)
    keeps_all = model and model.rules.name in LOSSLESS and not model.rules.steps
    if not (model and keeps_all and (model.byte_level or model.byte_fallback)):
        text = tokenizer.decode(plain)
    return tokenizer.decode(ids) == text and (samples or ids == plain)
