"""Checking a finished run against its manifest, and its shards against its text."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tokenizer_core.counting.selection import copies_of, is_validation, shuffle_keys
from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.formats.loading import AnyTokenizer, open_tokenizer
from tokenizer_core.formats.shards.layout import Split, end_token_id
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.holding import find_run, hold_run
from tokenizer_core.runs.manifest import read_manifest
from tokenizer_core.runs.shards import Shards
from tokenizer_core.runs.stage_files import (
    DOCUMENTS,
    datasets_in,
    of_each_document,
    read_columns,
    read_segmented,
    with_text,
)
from tokenizer_core.runs.store import Store
from tokenizer_core.runs.stored_model import encode_stored, model_of
from tokenizer_core.settings.algorithms import LOSSLESS

_SAMPLED_FILES, _SAMPLED_ROWS = 8, 32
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
    settings = run.manifest.settings
    imported = bool(settings["tokenizer"])
    end_id = end_token_id(tokenizer, settings["end_token"], required=False)
    names = [name for name in run.manifest.files if name.startswith("segmented/")]
    chosen, sampled = _spread(len(names), _SAMPLED_FILES), 0
    passed = np.zeros(3, np.int64)  # The documents of the earlier files, by where they went.
    for number, (name, went) in enumerate(zip(names, _destinations(run), strict=False)):
        if number in chosen and (went != _LEFT_OUT).any():
            segmented, places = read_segmented(run.folder / name, with_places=True)
            in_shards = np.flatnonzero(went != _LEFT_OUT)
            rows = in_shards[_spread(len(in_shards), _SAMPLED_ROWS)].tolist()
            sample = segmented.select(np.isin(np.arange(len(segmented)), rows))
            plain = encode_stored(tokenizer, sample, imported, end_id=end_id).to_arrow().to_pylist()
            texts = sample.joined().to_arrow().to_pylist()
            for row, expected, text in zip(rows, plain, texts, strict=True):
                shards = splits["valid" if went[row] == _VALID else "train"]
                place = int(passed[went[row]] + (went[:row] == went[row]).sum())
                if settings["shuffle"]:
                    place = _shuffled_place(place, len(shards), settings["seed"])
                ids = shards[place].tolist()
                if not _agrees(tokenizer, ids, expected, text, end_id, settings["enable_sampling"]):
                    source, line = places["source"][row].as_py(), places["row"][row].as_py()
                    raise TokmillError(
                        f"{shards.folder}: document {place} does not decode to {source}:{line}"
                    )
            sampled += len(rows)
        passed += np.bincount(went, minlength=3)
    return sampled


def _spread(size: int, most: int) -> list[int]:
    return np.unique(np.linspace(0, size - 1, most).astype(int)).tolist()


def _destinations(run: RunOnDisk) -> Iterator[np.ndarray]:
    """Where each segmented file's documents went, for as long as the store has what decided it."""
    settings, store = run.manifest.settings, Store(run.folder.parent.parent)
    fraction = settings["valid_fraction"]
    repeats = {d["name"]: d["repeat"] for d in settings.get("datasets", []) if "repeat" in d}
    for chunk in with_text(run.manifest.cache.chunks):
        path = store.path(chunk.stored, DOCUMENTS)
        if not (fraction or repeats):
            yield np.full(chunk.stored.facts["documents"], _TRAIN)
        elif chunk.stored.files[DOCUMENTS].matches(path):
            hashes = read_columns(path)["hash"].to_numpy()
            each = of_each_document(datasets_in(chunk.stored), repeats, 1)
            in_training = np.where(copies_of(hashes, each, settings["seed"]), _TRAIN, _LEFT_OUT)
            yield np.where(is_validation(hashes, fraction), _VALID, in_training)
        else:
            return


def _shuffled_place(place: int, size: int, seed: int) -> int:
    """A shuffle sorts by a key, so a document's place is the number of smaller keys."""
    (key,) = shuffle_keys(seed, place, place + 1)
    blocks = (shuffle_keys(seed, i, min(i + _BLOCK, size)) for i in range(0, size, _BLOCK))
    return sum(int((keys < key).sum()) for keys in blocks)


def _agrees(
    tokenizer: AnyTokenizer,
    ids: list[int],
    plain: list[int],
    text: str,
    end_id: int | None,
    samples: bool,
) -> bool:
    """`plain` is the text's ids with nothing drawn. A lossy model can only be held to those."""
    model = model_of(tokenizer)
    if end_id is not None:
        if ids[-1:] != [end_id]:
            return False
        ids, plain = ids[:-1], plain[:-1]
    if model and model.subsample:
        rest = iter(plain)
        return all(token in rest for token in ids)
    keeps_all = model and model.rules.name in LOSSLESS and not model.rules.steps
    if not (model and keeps_all and (model.byte_level or model.byte_fallback)):
        text = tokenizer.decode(plain)
    return tokenizer.decode(ids) == text and (samples or ids == plain)
