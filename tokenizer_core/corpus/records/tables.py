"""CSV and TSV. We find where records end and which are broken, by line; Arrow parses the rest."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tokenizer_core.corpus.records.batch import Fault, Records, checked, lost, no_texts, too_large
from tokenizer_core.corpus.records.header import Header, find_header
from tokenizer_core.corpus.records.lines import Lines, positions, split_lines
from tokenizer_core.corpus.records.streams import DocumentTooLargeError, TextStream
from tokenizer_core.corpus.sources import SourceFile
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES, ReadingSettings

# Fixed, so that what a TSV file's quotes are taken for does not depend on the chunk size.
BLOCK_BYTES = 2**21
_OPEN_VALUE = rb'"[^"]*+(?:""[^"]*+)*+'


class _Rows(NamedTuple):
    """Whole records, of which record i ends with line `last_lines[i]`. Broken ones are blank."""

    texts: pa.LargeStringArray
    last_lines: NDArray[np.int64]
    broken: dict[int, str]


def table_records(
    stream: TextStream, file: SourceFile, settings: ReadingSettings
) -> Iterator[Records]:
    table = _Table(file, stream.encoding, settings)
    rest, tried = b"", 0
    try:
        for block, _ in stream.blocks("line", BLOCK_BYTES):
            rest = rest + block if rest else block  # type: ignore[assignment]
            # An unfinished value is tried again only once it has doubled, to keep time linear.
            if len(rest) >= min(2 * tried, MAX_DOCUMENT_BYTES):
                records, rest = table.take(rest, is_last=False)
                yield records
                if (tried := len(rest)) > MAX_DOCUMENT_BYTES:
                    raise DocumentTooLargeError
    except DocumentTooLargeError:
        raise too_large(file.path, table.lines_before + 1) from None
    if rest:
        yield table.take(rest, is_last=not stream.damage)[0]
    if stream.damage:
        yield lost(stream.damage, table.lines_before + 1)


class _Table:
    def __init__(self, file: SourceFile, encoding: str, settings: ReadingSettings) -> None:
        self.path, self.encoding, self.settings = file.path, encoding, settings
        self.may_be_raw = settings.quotes == "auto" and file.kind == "tsv"
        self.is_quoted = settings.quotes != "none"
        self.header: Header | None = None
        self.header_line = b""
        self.lines_before = 0

    def take(self, data: bytes, is_last: bool) -> tuple[Records, bytes]:
        """The whole records of `data`, and the start of one that goes on in the next block."""
        lines = split_lines(data if data.endswith((b"\n", b"\r")) else data + b"\n")
        faults = []
        if self.header is None and (lines.ends > lines.starts).any():
            self.header = find_header(lines, self.settings.text_field, self.path)
            self.header_line = lines.line(self.header.start)
            for index in range(self.header.start):
                if lines.line(index).strip(b",;\t|"):
                    faults.append(
                        Fault(0, "above the header", "title", self.lines_before + index + 1)
                    )
            self.lines_before += self.header.end
            lines = lines.after(self.header.end)
        if self.header is None or not len(lines.starts):
            self.lines_before += len(lines.starts)
            return no_texts(0, faults), b""

        texts, last_lines, broken = self._rows(lines, self.header, is_last)
        first_lines = np.append(0, last_lines + 1)
        faults += [Fault(index + 1, reason) for index, reason in broken.items()]
        if repeats := self._repeated_headers(lines, first_lines[:-1], self.header):
            faults += [Fault(index + 1, "the header again", "title") for index in repeats]
            kept = np.delete(np.arange(len(texts)), repeats)
            records = Records(texts.take(kept), kept + 1, len(texts), faults)
        else:
            records = Records(texts, np.arange(len(texts)) + 1, len(texts), faults)
        records = checked(records, self.encoding, self.settings)
        faults = [
            fault._replace(
                line=fault.line or self.lines_before + int(first_lines[fault.row - 1]) + 1
            )
            for fault in records.faults
        ]
        self.lines_before += int(first_lines[-1])
        return records._replace(faults=faults), lines.after(first_lines[-1]).data.tobytes()

    def _repeated_headers(
        self, lines: Lines, firsts: NDArray[np.int64], header: Header
    ) -> list[int]:
        """Joining files repeats the header. With one column, it could as well be a word."""
        if header.columns == 1:
            return []
        alike = np.flatnonzero((lines.ends - lines.starts)[firsts] == len(self.header_line))
        return [i for i in alike.tolist() if lines.line(firsts[i]) == self.header_line]

    def _rows(self, lines: Lines, header: Header, is_last: bool) -> _Rows:
        quotes = positions(lines.data, '"') if self.is_quoted else np.zeros(0, np.int64)
        is_inside = np.searchsorted(quotes, lines.ends) % 2 == 1
        are_paired = _are_paired(lines, quotes, header) and not (is_last and len(quotes) % 2)
        if self.may_be_raw and len(quotes):
            # TSV has no rule on quotes: the first that appear show which kind of file this is.
            self.is_quoted = are_paired and not _look_stray(lines, is_inside, header)
            # A first quote that is still open has shown nothing yet.
            self.may_be_raw = self.is_quoted and len(quotes) == 1
            if not self.is_quoted:
                return self._rows(lines, header, is_last)
        if are_paired and not header.is_spaced:
            last_lines = np.flatnonzero(~is_inside)
            end = lines.ends[last_lines[-1]] + 1 if len(last_lines) else 0
            try:
                return _Rows(self._column(lines.data[:end], header), last_lines, {})
            except pa.ArrowInvalid:
                pass
        data, ends, broken = self._sifted(lines.data.tobytes(), header, is_last)
        return _Rows(self._column(data, header), np.searchsorted(lines.ends, ends), broken)

    def _column(self, data: bytes | NDArray[np.uint8], header: Header) -> pa.LargeStringArray:
        if not len(data):
            return pa.array([], pa.large_string())
        names = [str(number) for number in range(header.columns)]
        name = names[header.text_column]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                quote_char=self.is_quoted and '"',
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: pa.large_string()}, include_columns=[name], check_utf8=False
            ),
        )
        column = table.column(0)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _sifted(
        self, data: bytes, header: Header, is_last: bool
    ) -> tuple[bytes, list[int], dict[int, str]]:
        """The data with broken records blank, the place of each record's line feed, and why."""
        delimiter = re.escape(header.delimiter.encode())
        value = rb"[^%s\n]*+" % delimiter
        if self.is_quoted:
            value = rb'(?:%s"|(?!")%s)' % (_OPEN_VALUE, value)
        cells = rb"(?:(%s%s)%s)" % (value, delimiter, b" ?+" * header.is_spaced)
        each_cell = re.compile(rb"%s|(%s\n)" % (cells, value))
        good = re.compile(rb"%s{%d}%s\n" % (cells, header.columns - 1, value))
        ragged = re.compile(rb"%s*+%s\n" % (cells, value))
        unfinished = re.compile(rb"%s*+%s\Z" % (cells, _OPEN_VALUE))
        ends: list[int] = []
        kept, broken, start = bytearray(), {}, 0
        while start < len(data):
            if match := good.match(data, start):
                kept += each_cell.sub(rb"\1\2", match[0]) if header.is_spaced else match[0]
                start = match.end()
            elif match := ragged.match(data, start):
                if match[0].strip(b" \n" + header.delimiter.encode()):
                    broken[len(ends)] = (
                        f"the row does not have the header's {header.columns} columns; a value "
                        f"that holds {header.delimiter!r} or a line end must be in quotes"
                    )
                kept += b"\n"
                start = match.end()
            elif not is_last and unfinished.match(data, start):
                break
            else:
                broken[len(ends)] = (
                    "a value opens with a quote that does not close it; if the quotes in this "
                    "file are plain text, use --quotes none"
                )
                kept += b"\n"
                start = data.index(b"\n", start) + 1
            ends.append(start - 1)
        return bytes(kept), ends, broken


def _are_paired(lines: Lines, quotes: NDArray[np.int64], header: Header) -> bool:
    """Whether each quote opens a value, closes it or is doubled, so that counting them suffices."""
    is_edge = np.zeros(256, bool)
    is_edge[[ord(header.delimiter), ord("\n"), ord('"')]] = True
    before, after = lines.data[quotes[::2] - 1], lines.data[quotes[1::2] + 1]
    return bool(is_edge[before].all() and is_edge[after].all())


def _look_stray(lines: Lines, is_inside: NDArray[np.bool_], header: Header) -> bool:
    """Speech may open on one row and close on a later one. Then each line is still a whole row."""
    if header.columns == 1 or not is_inside[:-1].any():
        return False
    delimiters = np.searchsorted(positions(lines.data, header.delimiter), lines.ends)
    counts = np.diff(delimiters, prepend=0)[lines.ends > lines.starts]
    return bool((counts == header.columns - 1).all())
