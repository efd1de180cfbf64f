"""Finding duplicates among stored chunks, and the table that lists them.

Here a document's number is its chunk's, shifted by 32 bits, and its place in the chunk.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokenizer_core.counting.duplicates import FOR_TRAINING, Pairs, matches, sharing_keys
from tokenizer_core.counting.selection import is_validation
from tokenizer_core.files.columns import mapped_columns, read_columns, write_columns
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.kernels.arrays import Array, Bytes, Hashes, Longs
from tokenizer_core.runs.stage_files import DOCUMENTS, by_chunk, places_of

_KEYS, _SKETCHES, _PAIRS = "keys.arrow", "sketches.arrow", "pairs.arrow"
_LOT_SHIFT = 56  # A key's first 8 bits are its lot.


def write_signatures(folder: Path, keys: Hashes, sketches: Bytes) -> None:
    """The keys go in the order of their lots, so a range of lots is one stretch of the file."""
    flat = keys.ravel()
    order = np.argsort((flat >> _LOT_SHIFT).astype(np.uint8), kind="stable").astype(np.uint32)
    write_columns(folder / _KEYS, pa.table({"key": flat[order], "place": order // keys.shape[1]}))
    rows = pa.FixedSizeListArray.from_arrays(sketches.ravel(), sketches.shape[1])
    write_columns(folder / _SKETCHES, pa.table({"sketch": rows}))


def _hashes(chunk: Path) -> Hashes:
    return mapped_columns(chunk / DOCUMENTS)["hash"].to_numpy()


def _equal_keys(chunk: Path, lots: range) -> tuple[Hashes, Array]:
    hashes = _hashes(chunk)
    places = np.flatnonzero((hashes >> _LOT_SHIFT) // len(lots) == lots.start // len(lots))
    return hashes[places], places


def _band_keys(signed: Path, lots: range) -> tuple[Hashes, Array]:
    keys, places = (column.to_numpy() for column in mapped_columns(signed / _KEYS).columns)
    start = np.searchsorted(keys, np.uint64(lots.start << _LOT_SHIFT))
    end = np.searchsorted(keys, np.uint64((lots.stop << _LOT_SHIFT) - 1), "right")
    # Copies, or every chunk's file would stay mapped.
    return keys[start:end].copy(), places[start:end].astype(np.int64)


def write_pairs(
    folder: Path,
    chunks: Sequence[Path],
    signed: Sequence[Path],
    valid_fraction: float,
    lots: range,
) -> int:
    """Pair the documents that share a key in these lots: a band's or, if unsigned, their hash."""
    keys, ranks = [], []
    for number, chunk in enumerate(chunks):
        own, places = _band_keys(signed[number], lots) if signed else _equal_keys(chunk, lots)
        rank = places + (FOR_TRAINING | number << 32)
        if valid_fraction:
            rank[is_validation(_hashes(chunk)[places], valid_fraction)] -= FOR_TRAINING
        keys.append(own)
        ranks.append(rank)
    pairs = sharing_keys(np.concatenate(keys), np.concatenate(ranks))
    homes = (pairs.later % FOR_TRAINING >> 32).astype(np.int32)
    write_columns(folder / _PAIRS, pa.table(pairs._asdict() | {"chunk": homes}))
    return len(homes)


def _pairs_of(chunk: int, ranges: Sequence[Path]) -> Pairs:
    found = [np.zeros((2, 0), np.int64)]
    for folder in ranges:
        later, earlier, homes = (c.to_numpy() for c in mapped_columns(folder / _PAIRS).columns)
        own = slice(*np.searchsorted(homes, np.array([chunk, chunk + 1], np.int32)))
        found.append(np.stack([later[own], earlier[own]]))
    return Pairs(*np.concatenate(found, axis=1))


def _sketches(signed: Sequence[Path], ranks: Longs) -> Bytes:
    def of_chunk(number: int, places: Longs) -> pa.Table:
        return mapped_columns(signed[number] / _SKETCHES).take(places)

    rows = by_chunk(ranks % FOR_TRAINING, of_chunk)["sketch"].combine_chunks()
    return rows.flatten().to_numpy().reshape(len(ranks), -1)


def write_dropped(
    folder: Path,
    chunks: Sequence[Path],
    signed: Sequence[Path],
    equal: Sequence[Path],
    candidates: Sequence[Path],
    number: int,
) -> tuple[str, str, dict[str, int]] | None:
    """Decide one chunk: the files of its mask and its rows, and each dataset's loss."""
    found = _pairs_of(number, equal), _pairs_of(number, candidates)
    pairs, similarities = matches(*found, partial(_sketches, signed))
    if not len(similarities):
        return None
    mask, rows = f"{number}.mask", f"{number}.rows"
    later, earlier = (ranks % FOR_TRAINING for ranks in pairs)
    write_columns(folder / mask, pa.table({"place": later.astype(np.uint32)}))
    table, matched = places_of(chunks, later), places_of(chunks, earlier)
    for name in matched.column_names:
        table = table.append_column(f"matched_{name}", matched[name])
    write_columns(folder / rows, table.append_column("similarity", [similarities]))
    lost = table["dataset"].value_counts().to_pylist()
    return mask, rows, {one["values"]: one["counts"] for one in lost}


def write_table(target: Path, parts: Iterable[Path]) -> None:
    place = {"dataset": pa.string(), "source": pa.string(), "row": pa.int64()}
    matched = {f"matched_{name}": kind for name, kind in place.items()}
    schema = pa.schema(place | matched | {"similarity": pa.float64()})
    with pq.ParquetWriter(target, schema, compression="lz4", write_statistics=False) as writer:
        for part in parts:
            writer.write_table(read_columns(part).cast(schema))
        writer.add_key_value_metadata(VERSIONED)
