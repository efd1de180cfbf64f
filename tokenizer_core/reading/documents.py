"""What reading gives: a column of texts, where each came from, and what was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import name_the_encoding
from tokenizer_core.reading.opening import READ_OUT_OF_ORDER, SourceFile
from tokenizer_core.reading.records.batch import Fault, Records, null_rows, offsets_of, strings
lazy from tokenizer_core.kernels.hashing import hash_texts  # Planning chunks needs no kernel.
lazy from tokenizer_core.kernels.strings import Strings


class Problem(NamedTuple):
    """`line` is a record's number in Parquet, Arrow and JSON arrays. An ignored one is a title."""

    line: int
    reason: str
    action: Literal["skipped", "replaced", "ignored"]


class Account(NamedTuple):
    """What became of a file's documents, or of those in one part of it."""

    dataset: str
    source: str
    read: int
    empty: int
    skipped: int
    problems: tuple[Problem, ...]
    document: str = "line"  # What one document is: a line, paragraph, file or record.


def merged(accounts: Iterable[Account]) -> list[Account]:
    """One account a file, however many parts it was read in."""
    whole = []
    for _, run in groupby(accounts, lambda account: (account.dataset, account.source)):
        first, *rest = parts = list(run)
        if rest:
            first = first._replace(
                read=sum(part.read for part in parts),
                empty=sum(part.empty for part in parts),
                skipped=sum(part.skipped for part in parts),
                problems=tuple(problem for part in parts for problem in part.problems),
            )
        whole.append(first)
    return whole


@dataclass(frozen=True)
class Documents:
    """`row` counts from 1, and `ordinal` from 0 among a file's non-empty documents."""

    texts: pa.LargeStringArray
    row: NDArray[np.int64]
    ordinal: NDArray[np.int64]
    accounts: list[Account]
    kept: pa.Table | None = None  # A row for each document, if the run keeps any field.

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def source(self) -> pa.LargeStringArray:
        return self._for_each_document([account.source for account in self.accounts])

    @cached_property
    def hash(self) -> NDArray[np.uint64]:
        return hash_texts(Strings.trusted(self.texts))

    @property
    def places(self) -> pa.Table:
        """What every output says of each document: `dataset`, `source`, `row`, and kept fields."""
        dataset = self._for_each_document([account.dataset for account in self.accounts])
        names = {"dataset": dataset.cast(pa.string()), "source": self.source.cast(pa.string())}
        places = pa.table(names | {"row": self.row})
        if self.kept is not None:
            for field, column in zip(self.kept.schema, self.kept.columns, strict=True):
                places = places.append_column(field, column)
        return places

    @property
    def table(self) -> pa.Table:
        """The document table: `dataset`, `source`, `row`, `hash`, `text`, and kept fields."""
        return self.places.add_column(3, "hash", [self.hash]).add_column(4, "text", [self.texts])

    def _for_each_document(self, of_files: list[str]) -> pa.LargeStringArray:
        names = pa.array(of_files, pa.large_string())
        return names.take(np.repeat(np.arange(len(names)), [a.read for a in self.accounts]))

    @classmethod
    def joined(cls, parts: Sequence[Documents]) -> Documents:
        if len(parts) == 1:
            return parts[0]
        return cls(
            pa.concat_arrays([part.texts for part in parts]),
            np.concatenate([part.row for part in parts]),
            np.concatenate([part.ordinal for part in parts]),
            merged(account for part in parts for account in part.accounts),
            None if parts[0].kept is None else pa.concat_tables(part.kept for part in parts),
        )


class Origin(NamedTuple):
    """The next `span` rows of some records are from this file, after so many others of it."""

    file: SourceFile
    span: int
    rows_before: int = 0
    read_before: int = 0


def placed(records: Records, origins: Sequence[Origin]) -> Documents:
    """Give each record its place in its file, and account for the rest or stop at the first."""
    files, spans, rows_before, read_before = zip(*origins, strict=True)
    row_offsets = np.cumsum([0, *spans])
    record_offsets = np.searchsorted(records.rows, row_offsets, side="right")
    read = np.diff(record_offsets)
    shifts = np.array(rows_before) - row_offsets[:-1]

    problems: dict[int, list[Problem]] = {}
    skipped = np.zeros(len(origins), np.int64)
    for fault in sorted(records.faults, key=lambda fault: fault.row):
        file = max(int(np.searchsorted(row_offsets, fault.row)) - 1, 0)
        line = fault.line or fault.row + int(shifts[file])
        problem = _judge(fault, files[file], line)
        problems.setdefault(file, []).append(problem)
        skipped[file] += problem.action == "skipped"

    # The blank lines between paragraphs are not documents.
    totals = {"paragraph": read + skipped, "file": 1, "running": np.maximum(read + skipped, 1)}
    total = totals.get(unit := files[0].unit, np.array(spans))
    document = "file" if unit == "running" else unit
    counts = zip(
        (f.dataset for f in files),
        (f.source for f in files),
        read.tolist(),
        (total - read - skipped).tolist(),
        skipped.tolist(),
        strict=True,
    )
    return Documents(
        records.texts,
        records.rows + np.repeat(shifts, read),
        np.arange(len(records.rows)) + np.repeat(np.array(read_before) - record_offsets[:-1], read),
        [Account(*count, tuple(problems.get(i, ())), document) for i, count in enumerate(counts)],
        kept_rows(records, files[0]),
    )


def kept_rows(records: Records, file: SourceFile) -> pa.Table | None:
    if file.kept is None:
        return None
    if records.kept is None:
        return null_rows(file.kept, len(records.rows))
    is_all = len(records.rows) == records.span
    return records.kept if is_all else records.kept.take(records.rows - 1)


def _judge(fault: Fault, file: SourceFile, line: int) -> Problem:
    on_error = file.reading.on_error
    if fault.kind == "title":
        return Problem(line, fault.reason, "ignored")
    if on_error == "stop" or fault.kind == "stop":
        has_encoding = file.kind not in READ_OUT_OF_ORDER
        way_out = {
            "bytes": f" {name_the_encoding(file.is_alone)}." * has_encoding
            + " If it is damaged, use --on-error replace or skip.",
            "surrogate": " Use --on-error replace or skip to go on.",
            "record": " Use --on-error skip to go on without it.",
            "stop": "",
        }[fault.kind]
        raise TokmillError(f"{file.path}:{line}: {fault.reason}.{way_out}")
    mended = on_error == "replace" and fault.kind != "record"
    return Problem(line, fault.reason, "replaced" if mended else "skipped")


def with_empty_rows(records: Records) -> Records:
    """An empty text for each row that gave none, so that output lines up with input."""
    offsets = np.zeros(records.span + 1, np.int64)
    old = offsets_of(records.texts)
    offsets[0], offsets[records.rows] = old[0], np.diff(old)
    texts = strings(records.texts.buffers()[2] or b"", np.cumsum(offsets))
    return records._replace(texts=texts, rows=np.arange(1, records.span + 1))
