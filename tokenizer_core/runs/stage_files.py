"""The files that the stages store, and reading them back.

A cached run should not pay for numba or polars, so the functions that need them import them.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.reading.documents import Account, Documents, Problem, merged
from tokenizer_core.runs.manifest import Input, SegmentedChunk
from tokenizer_core.runs.store import Store

if TYPE_CHECKING:
    from tokenizer_core.text.segmented import Segmented

SEGMENTED = "segmented.parquet"
DOCUMENTS = "documents.arrow"  # Each one's hash, ordinal and size.
COUNTS = "counts.parquet"  # Of all its documents, taken while their words are in memory.
ACCOUNTS = "accounts.json"
FREQUENCIES = "frequencies.parquet"
VOCAB = "vocab.parquet"
SPLITS = {"train": "train.parquet", "valid": "valid.parquet"}
USAGE = "usage.arrow"  # Each document's tokens, and how many of them are unknown.


def with_text(chunks: Sequence[SegmentedChunk]) -> list[SegmentedChunk]:
    return [chunk for chunk in chunks if SEGMENTED in chunk.stored.files]


def write_segmented(folder: Path, documents: Documents, segmented: Segmented) -> None:
    import numpy as np
    import pyarrow.parquet as pq

    from tokenizer_core.counting.merging import write_counts
    from tokenizer_core.kernels.strings import Strings

    source = documents.source.cast(pa.string())
    table = pa.table({"source": source, "row": documents.row, "words": segmented.to_arrow()})
    with pq.ParquetWriter(
        folder / SEGMENTED,
        table.schema,
        compression="none",
        write_statistics=False,
        write_batch_size=2**16,
        dictionary_pagesize_limit=2**31 - 1,
        store_schema=False,  # Other readers then see plain strings.
    ) as writer:
        writer.write_table(table, row_group_size=len(documents))
        writer.add_key_value_metadata(VERSIONED)
    write_counts(segmented.word_counts(), folder / COUNTS)
    sizes = np.diff(Strings.trusted(documents.texts).offsets)
    about = {"hash": documents.hash, "ordinal": documents.ordinal, "bytes": sizes}
    write_columns(folder / DOCUMENTS, pa.table(about))


def write_columns(path: Path, table: pa.Table) -> None:
    with pa.OSFile(str(path), "w") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def read_columns(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def read_segmented(path: Path, *others: str) -> tuple[Segmented, pa.Table]:
    """A segmented file's words, and the other columns named."""
    import pyarrow.parquet as pq

    from tokenizer_core.text.segmented import Segmented

    with pq.ParquetFile(path, read_dictionary=["words.list.element", "source"]) as file:
        table = file.read(["words", *others], use_threads=False)
    return Segmented.from_arrow(table["words"]), table.drop_columns("words")


def training_documents(folder: Path, valid_fraction: float) -> Segmented:
    """A stored chunk without its validation documents."""
    segmented, _ = read_segmented(folder / SEGMENTED)
    if not valid_fraction:
        return segmented
    from tokenizer_core.counting.selection import is_validation

    hashes = read_columns(folder / DOCUMENTS)["hash"].to_numpy()
    return segmented.select(~is_validation(hashes, valid_fraction))


def accounts_of(store: Store, chunks: Sequence[SegmentedChunk]) -> list[Input]:
    """One account a file, however many chunks it was cut into."""
    stored = (json.loads(store.path(chunk.stored, ACCOUNTS).read_bytes()) for chunk in chunks)
    inputs = []
    for account in merged(Account(*fields) for of_chunk in stored for fields in of_chunk):
        problems = [Problem(*fields)._asdict() for fields in account.problems]
        inputs.append(Input.model_validate(account._asdict() | {"problems": problems}))
    return inputs
