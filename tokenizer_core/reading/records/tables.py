"""CSV and TSV. We find where records end and which are broken, by line; Arrow parses the rest."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.records.batch import (
    TOO_LARGE,
    Fault,
    Parsing,
    Records,
    checked,
    lost,
    no_texts,
    only_column,
)
from tokenizer_core.reading.records.header import Header, find_header
from tokenizer_core.reading.records.lines import Lines, positions, split_lines
from tokenizer_core.reading.records.quoting import Rows, are_paired, sifted, spans_are_rows
from tokenizer_core.reading.records.streams import TextStream
from tokenizer_core.reading.sources import SourceFile
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES, ReadingSettings

# Fixed, so that what a TSV file's quotes are taken for does not depend on the chunk size.
BLOCK_BYTES = 2**21


def table_parsings(
    stream: TextStream, file: SourceFile, settings: ReadingSettings
) -> Iterator[Parsing]:
    table = _Table(file, stream.encoding, settings)
    tried, may_have_ended = 0, False
    yield Parsing(partial(no_texts, 0, []), 0)  # Even an empty file is accounted for.
    for block in stream.blocks("line", BLOCK_BYTES):
        may_have_ended = may_have_ended or not table.rest or b'"' in block.data
        if table.rest:
            table.rest += block.data
        else:
            table.rest = block.data
        # An unfinished value is tried again only once it has doubled, to keep time linear.
        if may_have_ended and len(table.rest) >= min(2 * tried, MAX_DOCUMENT_BYTES):
            yield from table.take(is_last=False)
            tried, may_have_ended = len(table.rest), False
        if len(table.rest) > MAX_DOCUMENT_BYTES:
            yield lost(TOO_LARGE._replace(line=table.lines_before + 1))
            return
    if table.rest:
        yield from table.take(is_last=not stream.fault)
    if stream.fault:
        yield lost(stream.fault._replace(line=table.lines_before + 1))


class _Table:
    def __init__(self, file: SourceFile, encoding: str, settings: ReadingSettings) -> None:
        self.path, self.encoding, self.settings = file.path, encoding, settings
        self.may_be_raw = settings.quotes == "auto" and file.kind == "tsv"
        self.is_quoted = settings.quotes != "none"
        self.has_unquoted = False  # Whether a value that was given out has lost its quotes.
        self.header: Header | None = None
        self.rest = bytearray()
        self.lines_before = 0

    def take(self, is_last: bool) -> Iterator[Parsing]:
        """Take the whole records of `rest`, leaving one that goes on in the next block."""
        lines = split_lines(self.rest if self.rest.endswith((b"\n", b"\r")) else self.rest + b"\n")
        if self.header is None and (lines.ends > lines.starts).any():
            self.header = find_header(lines, self.settings.text_field, self.path)
            titles = [
                Fault(0, "above the header", "title", self.lines_before + index + 1)
                for index in range(self.header.start)
                if lines.line(index).strip(b" ,;\t|")
            ]
            yield Parsing(partial(no_texts, 0, titles), 0)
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
                f"{self.path}:{line}: quotes from here on look like text, but earlier ones enclose "
                "values. Say which they are, with --quotes none or --quotes csv."
            )
        self.is_quoted = self.may_be_raw = False

    def _records(self, lines: Lines, rows: Rows, header: Header, lines_before: int) -> Records:
        try:
            texts = _column(rows, header)
        except pa.ArrowInvalid:
            rows = sifted(lines, len(rows.data), header, rows.is_quoted, is_last=True)
            texts = _column(rows, header)
        span, first_lines = len(texts), rows.first_lines[:-1]
        faults = [Fault(index + 1, reason) for index, reason in rows.broken.items()]
        kept = np.arange(span)
        # Joining files repeats the header. With one column, it could as well be a word.
        alike = np.flatnonzero(
            (lines.ends - lines.starts)[first_lines] == len(header.line)
        ).tolist()
        if repeats := [
            i for i in alike if header.columns > 1 and lines.line(first_lines[i]) == header.line
        ]:
            faults += [Fault(index + 1, "the header again", "title") for index in repeats]
            kept = np.delete(kept, repeats)
            texts = texts.take(kept)
        records = checked(Records(texts, kept + 1, span, faults), self.encoding, self.settings)
        faults = [
            f._replace(line=lines_before + int(first_lines[f.row - 1]) + 1) for f in records.faults
        ]
        return records._replace(faults=faults)


def _column(rows: Rows, header: Header) -> pa.LargeStringArray:
    if not len(rows.data):
        return pa.array([], pa.large_string())
    names = [str(number) for number in range(header.columns)]
    name = names[header.text_column]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(rows.data)),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(rows.data) + 1, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, quote_char=rows.is_quoted and '"', ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types={name: pa.large_string()}, include_columns=[name], check_utf8=False
        ),
    )
    return only_column(table)
