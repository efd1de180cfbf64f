"""CSV and TSV. We find where records end and which are broken, by line; Arrow parses the rest."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import (
    TOO_LARGE,
    Fault,
    Parsing,
    Records,
    checked,
    lost,
    no_rows,
    offsets_of,
    with_nulls,
)
from tokenizer_core.reading.records.header import Header, find_header
from tokenizer_core.reading.records.kept import typed
from tokenizer_core.reading.records.lines import Lines, positions, split_lines
from tokenizer_core.reading.records.paths import column_at, texts_in
from tokenizer_core.reading.records.quoting import Rows, are_paired, sifted, spans_are_rows
from tokenizer_core.reading.records.streams import TextStream
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES

# Fixed, so that what a TSV file's quotes are taken for does not depend on the chunk size.
BLOCK_BYTES = 2**21


class Table:
    """Reads one table, once."""

    def __init__(self, file: SourceFile, encoding: str) -> None:
        self.file, self.encoding, self.settings = file, encoding, file.reading
        self.may_be_raw = self.settings.quotes == "auto" and file.kind == "tsv"
        self.is_quoted = self.settings.quotes != "none" or file.kind == "xlsx"
        self.has_unquoted = False  # Whether a value that was given out has lost its quotes.
        self.header: Header | None = None
        self.rest = bytearray()
        self.lines_before = 0

    def of_stream(self, stream: TextStream) -> Iterator[Parsing]:
        blocks = (block.data for block in stream.blocks("line", BLOCK_BYTES))
        yield from self.parsings(blocks, is_whole=lambda: not stream.fault)
        if stream.fault:
            yield lost(stream.fault._replace(line=self.lines_before + 1))

    def parsings(
        self, blocks: Iterable[bytearray], is_whole: Callable[[], bool] = lambda: True
    ) -> Iterator[Parsing]:
        """The blocks end at line ends."""
        tried, may_have_ended = 0, False
        yield no_rows()
        for block in blocks:
            may_have_ended = may_have_ended or not self.rest or b'"' in block
            if self.rest:
                self.rest += block
            else:
                self.rest = block
            # An unfinished value is tried again only once it has doubled, to keep time linear.
            if may_have_ended and len(self.rest) >= min(2 * tried, MAX_DOCUMENT_BYTES):
                yield from self._take(is_last=False)
                tried, may_have_ended = len(self.rest), False
            if len(self.rest) > MAX_DOCUMENT_BYTES:
                yield lost(TOO_LARGE._replace(line=self.lines_before + 1))
                return
        if self.rest:
            yield from self._take(is_last=is_whole())

    def _take(self, is_last: bool) -> Iterator[Parsing]:
        """Take the whole records of `rest`, leaving one that goes on in the next block."""
        if not self.rest:
            return
        lines = split_lines(self.rest if self.rest.endswith((b"\n", b"\r")) else self.rest + b"\n")
        if self.header is None and (lines.ends > lines.starts).any():
            self.header = find_header(lines, self.file)
            titles = [
                Fault(0, "above the header", "title", self.lines_before + index + 1)
                for index in range(self.header.start)
                if lines.line(index).strip(b' ,;\t|"')
            ]
            yield no_rows(titles)
            self.lines_before += self.header.end
            lines = lines.after(self.header.end)
        taken = len(lines.starts)
        if self.header and taken:
            rows = self._rows(lines, self.header, is_last)
            parsing = partial(self._records, lines, rows, self.header, self.lines_before)
            yield Parsing(parsing, len(rows.data))
            taken = int(rows.first_lines[-1])
        self.lines_before += taken
        self.rest = bytearray(lines.after(taken).data.data)

    def _rows(self, lines: Lines, header: Header, is_last: bool) -> Rows:
        quotes = positions(lines.data, '"') if self.is_quoted else np.zeros(0, np.int64)
        is_inside = np.searchsorted(quotes, lines.ends) % 2 == 1
        paired = are_paired(lines, quotes, header) and not (is_last and len(quotes) % 2)
        if self.may_be_raw and len(quotes):
            # TSV has no rule on quotes. They enclose values until one shows that they cannot.
            are_rows = spans_are_rows(lines, is_inside, header)
            if are_rows or not paired:
                self._take_quotes_for_text(lines, quotes)
                return self._rows(lines, header, is_last)
            self.may_be_raw = are_rows is None  # A value of several lines settles it.
            self.has_unquoted |= bool((~is_inside & (lines.ends > quotes[0])).any())
        if header.is_spaced or not paired:
            return sifted(lines, len(lines.data), header, self.is_quoted, is_last)
        first_lines = np.append(0, np.flatnonzero(~is_inside) + 1)
        end = np.append(lines.starts, len(lines.data))[first_lines[-1]]
        return Rows(lines.data[:end], first_lines, {}, self.is_quoted)

    def _take_quotes_for_text(self, lines: Lines, quotes: NDArray[np.int64]) -> None:
        if self.has_unquoted:
            line = self.lines_before + int(np.searchsorted(lines.ends, quotes[0])) + 1
            raise TokmillError(
                f"{self.file.path}:{line}: quotes from here on look like text, but earlier ones "
                "enclose values. Say which they are, with --quotes none or --quotes csv."
            )
        self.is_quoted = self.may_be_raw = False

    def _records(self, lines: Lines, rows: Rows, header: Header, lines_before: int) -> Records:
        try:
            cells = _cells(rows, header)
        except pa.ArrowInvalid:
            rows = sifted(lines, len(rows.data), header, rows.is_quoted, is_last=True)
            cells = _cells(rows, header)
        span, first_lines = len(cells), rows.first_lines[:-1]
        faults = [Fault(index + 1, reason) for index, reason in rows.broken.items()]
        if repeats := _repeats(lines, first_lines, header):
            faults += [Fault(index + 1, "the header again", "title") for index in repeats]
            cells = with_nulls(cells, np.isin(np.arange(span), repeats))
        names = {field: str(column) for field, column in header.places.items()}
        texts = texts_in(cells, [names[field] for field in self.settings.text_fields])
        kept = {
            field.column: _null_if_empty(column_at(cells, names[field.path]))
            for field in self.settings.kept_fields
            if field.path in names
        }
        table = pa.table(kept) if kept else None
        records = Records(texts, np.arange(1, span + 1), span, faults, table)
        records = typed(checked(records, self.encoding, self.settings), self.file)
        faults = [
            f._replace(line=lines_before + int(first_lines[f.row - 1]) + 1) for f in records.faults
        ]
        return records._replace(faults=faults)


def _repeats(lines: Lines, first_lines: NDArray[np.int64], header: Header) -> list[int]:
    """Joining files repeats the header. With one column, it could as well be a word."""
    if header.columns == 1 or not header.line:
        return []
    alike = np.flatnonzero((lines.ends - lines.starts)[first_lines] == len(header.line))
    return [index for index in alike.tolist() if lines.line(first_lines[index]) == header.line]


def _null_if_empty(cells: pa.LargeStringArray) -> pa.LargeStringArray:
    is_empty = np.diff(offsets_of(cells)) == 0
    return with_nulls(cells, is_empty) if is_empty.any() else cells


def _cells(rows: Rows, header: Header) -> pa.StructArray:
    """The columns that are used, each named for its place."""
    names = [str(number) for number in range(header.columns)]
    types = {names[column]: pa.large_string() for column in header.places.values()}
    if not len(rows.data):
        return pa.array([], pa.struct(types))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(rows.data)),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(rows.data) + 1, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, quote_char=rows.is_quoted and '"', ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), check_utf8=False
        ),
    )
    return table.combine_chunks().to_batches()[0].to_struct_array()
