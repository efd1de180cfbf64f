"""The files that the stages store, and reading them back."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokenizer_core.counting.selection import is_validation
from tokenizer_core.files.columns import mapped_columns, read_columns, write_columns
from tokenizer_core.files.versions import SEGMENTED_VERSION, VERSION_KEY
from tokenizer_core.kernels.arrays import Array, Floats, Longs, running_total
from tokenizer_core.reading.documents import Account, Documents, Problem, merged
from tokenizer_core.reading.records.batch import offsets_of
from tokenizer_core.runs.manifest import Input, SegmentedChunk
from tokenizer_core.runs.store import Store, Stored
lazy from tokenizer_core.counting.document_counts import document_counts
lazy from tokenizer_core.counting.merging import write_chunk_counts
lazy from tokenizer_core.text.segmented import Segmented

SEGMENTED = "segmented.parquet"
DOCUMENTS = "documents.arrow"  # Each one's hash, ordinal, size and row.
COUNTS = "counts.arrow"
CHECKED_TEXTS = "sample.arrow"  # A few texts for `verify`, where ids come straight from the input.
ACCOUNTS = "accounts.json"
FREQUENCIES = "frequencies.parquet"
VOCAB = "vocab.parquet"
DUPLICATES = "duplicates.parquet"
NEW_TOKENS = "new_tokens.parquet"
AUDIT = "audit.parquet"
WITNESSES = "witnesses.arrow"  # Each token's uses, and the first documents that have it.
USAGE = "usage.arrow"  # Each document's tokens and unknown tokens, dropped words included.
_LOTS = 256
_HAN_STARTS = range(0xE4, 0xEA)  # The first bytes of U+4000 to U+9FFF, where common Han lies.


# The next documents of a chunk are of one dataset: its name, their number and their bytes.
DatasetSize = tuple[str, int, int]


def datasets_in(chunk: Stored) -> list[DatasetSize]:
    """Version 1 had no datasets."""
    return chunk.facts.get("datasets", [("", chunk.facts["documents"], chunk.facts["bytes"])])


def bytes_in(datasets: Sequence[DatasetSize]) -> int:
    return sum(size for *_, size in datasets)


def document_hashes(chunk: Path) -> Array:
    return read_columns(chunk / DOCUMENTS)["hash"].to_numpy()


def with_text(chunks: Sequence[SegmentedChunk]) -> list[SegmentedChunk]:
    return [chunk for chunk in chunks if DOCUMENTS in chunk.stored.files]


class Ledger:
    """What a chunk keeps of its documents besides their text, taken a batch at a time."""

    def __init__(self) -> None:
        self._accounts: list[Account] = []
        self._about: list[pa.Table] = []

    def add(self, documents: Documents) -> None:
        self._accounts += documents.accounts
        if len(documents):
            sizes = np.diff(offsets_of(documents.texts))
            about = {"hash": documents.hash, "ordinal": documents.ordinal, "bytes": sizes}
            self._about.append(pa.table(about | {"row": documents.row}))

    def write(self, folder: Path) -> list[DatasetSize]:
        accounts = merged(self._accounts)
        (folder / ACCOUNTS).write_text(json.dumps(accounts))
        if not self._about:
            return []
        write_columns(folder / DOCUMENTS, about := pa.concat_tables(self._about))
        offsets, sizes, start = running_total(about["bytes"].to_numpy()), [], 0
        for name, of_dataset in groupby(accounts, lambda account: account.dataset):
            end = start + sum(account.read for account in of_dataset)
            sizes.append((name, end - start, int(offsets[end] - offsets[start])))
            start = end
        return sizes


def write_counts(folder: Path, segmented: Segmented) -> int:
    """Returns about how many of the bytes are Han: those of words that start as Han does."""
    counts, order = segmented.tally()
    words, counts = segmented.lexicon.take(order), counts[order]
    write_chunk_counts(words, counts, document_counts(segmented, order), folder / COUNTS)
    is_han = np.isin(words.data[words.offsets[:-1]], _HAN_STARTS)
    return int(np.diff(words.offsets)[is_han] @ counts[is_han])


def write_segmented(folder: Path, places: pa.Table, segmented: Segmented) -> None:
    table = places.add_column(3, "words", [segmented.to_arrow()])
    plain = table.schema.set(3, pa.field("words", pa.list_(pa.string())))
    with pq.ParquetWriter(
        folder / SEGMENTED,
        table.schema,
        compression="none",
        write_statistics=False,
        write_batch_size=2**16,
        dictionary_pagesize_limit=2**31 - 1,
        store_schema=False,
    ) as writer:
        writer.write_table(table, row_group_size=len(table))
        # Other readers then see the words as plain strings, and the kept fields as they were.
        schema = {"ARROW:schema": b64encode(plain.serialize())}
        writer.add_key_value_metadata({VERSION_KEY: SEGMENTED_VERSION} | schema)


def read_segmented(path: Path, with_places: bool = False) -> tuple[Segmented, pa.Table]:
    """A segmented file's words, and its other columns if they are wanted."""
    metadata = pq.read_metadata(path)
    names = [name for name in ("dataset", "source") if name in metadata.schema.names]
    with pq.ParquetFile(
        path, metadata=metadata, read_dictionary=["words.list.element", *names]
    ) as file:
        table = file.read(None if with_places else ["words"], use_threads=False)
    return Segmented.from_arrow(table["words"]), table.drop_columns("words")


def of_each_document(
    datasets: Sequence[DatasetSize], values: Mapping[str, float], default: float
) -> Floats:
    """Each of a chunk's documents gets its dataset's value."""
    each = [values.get(name, default) for name, _, _ in datasets]
    return np.repeat(np.array(each, float), [documents for _, documents, _ in datasets])


def sums_by_dataset(datasets: Sequence[DatasetSize], values: Array) -> list[int]:
    offsets = running_total(np.array([documents for _, documents, _ in datasets]))
    return np.diff(running_total(values)[offsets]).tolist()


class Selection(NamedTuple):
    """Which of a chunk's documents are held out, and which go as duplicates."""

    valid_fraction: float
    mask: Path | None = None  # The places of the duplicates.
    mask_hash: str = ""

    @classmethod
    def of(cls, store: Store, chunk: SegmentedChunk, valid_fraction: float) -> Selection:
        mask = chunk.duplicates
        if mask is None:
            return cls(valid_fraction)
        return cls(valid_fraction, store.objects / mask.path, mask.hash)

    @property
    def key(self) -> tuple[float, str]:
        return self.valid_fraction, self.mask_hash

    def splits(self, hashes: Array, first: int = 0) -> tuple[Array, Array]:
        """Whether each document is for training, and for validation. They start at `first`."""
        stays = np.ones(len(hashes), bool)
        if self.mask:
            places = mapped_columns(self.mask)["place"].to_numpy()
            start, end = np.searchsorted(places, np.array([first, first + len(hashes)], np.uint32))
            stays[places[start:end] - first] = False
        held_out = is_validation(hashes, self.valid_fraction)
        return stays & ~held_out, stays & held_out

    def for_training(self, folder: Path) -> Array:
        return self.splits(document_hashes(folder))[0]


def training_documents(
    folder: Path, selection: Selection, weights: Floats | None = None
) -> Segmented:
    """A stored chunk without its validation documents, its duplicates, and those of no weight."""
    segmented, _ = read_segmented(folder / SEGMENTED)
    wanted = selection.for_training(folder)
    if weights is None:
        return segmented.select(wanted)
    wanted &= weights > 0
    return replace(segmented.select(wanted), weights=weights[wanted])


def accounts_of(store: Store, chunks: Sequence[SegmentedChunk]) -> list[Input]:
    """One account a file, however many chunks it was cut into."""
    stored = (json.loads(store.path(chunk.stored, ACCOUNTS).read_bytes()) for chunk in chunks)
    inputs = []
    for account in merged(Account(*fields) for of_chunk in stored for fields in of_chunk):
        problems = [Problem(*fields)._asdict() for fields in account.problems]
        inputs.append(Input.model_validate(account._asdict() | {"problems": problems}))
    return inputs


def by_chunk(numbers: Longs, rows_of: Callable[[int, Longs], pa.Table]) -> pa.Table:
    """A row for each document's number: its chunk's, shifted by 32 bits, and its place there."""
    order = np.argsort(numbers)
    groups = np.split(numbers[order], np.flatnonzero(np.diff(numbers[order] >> 32)) + 1)
    rows = pa.concat_tables(rows_of(int(some[0] >> 32), some % 2**32) for some in groups)
    return rows.take(np.argsort(order))


def places_of(chunks: Sequence[Path], numbers: Longs) -> pa.Table:
    """The `dataset`, `source` and `row` of one or more documents, numbered as for `by_chunk`."""

    def of_chunk(number: int, places: Longs) -> pa.Table:
        folder = chunks[number]
        accounts = [Account(*fields) for fields in json.loads((folder / ACCOUNTS).read_bytes())]
        files = np.searchsorted(np.cumsum([account.read for account in accounts]), places, "right")
        names = {name: [getattr(one, name) for one in accounts] for name in ("dataset", "source")}
        rows = mapped_columns(folder / DOCUMENTS)["row"].take(places)
        return pa.table(names).take(files).append_column("row", rows)

    return by_chunk(numbers, of_chunk)


def lot_ranges(rows: int, rows_a_range: int) -> list[range]:
    """A power of two of them, so that their number seldom changes as a corpus grows."""
    width = max(_LOTS >> (rows // rows_a_range).bit_length(), 1)
    return [range(start, start + width) for start in range(0, _LOTS, width)]


def range_label(lots: range) -> str:
    return f"{lots.start // len(lots) + 1} of {_LOTS // len(lots)}"


def path_in_run(name: str, shard_format: str) -> str:
    """Readers of Parquet and datatrove shards search below a folder, so `valid/` lies beside it."""
    is_beside = name.startswith("valid/") and shard_format != "megatron"
    return name if is_beside else f"shards/{name}"


def evenly(size: int, most: int) -> list[int]:
    return np.unique(np.linspace(0, size - 1, most).astype(int)).tolist()


def sampled_chunks(count: int) -> list[int]:
    """Those of which `verify` decodes some documents."""
    return evenly(count, 8)
