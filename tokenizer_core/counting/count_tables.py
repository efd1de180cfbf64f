"""A user's word/count table: Parquet, or lines of a word, a tab and a count."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tokenizer_core.counting.counts import checked_counts
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.text.splitting import Splitter

_WORD_NAMES, _COUNT_NAMES = ("word", "token"), ("count", "freq", "frequency")
_COUNT = re.compile(r"\s*([0-9]{1,18})(?:\.0)?\s*")
# No word holds a row, so that "the and end" on two rows are not taken for one quoted word.
_QUOTED_FIELD = r'(?<![^{0}\n])"(?:(?!{0}[0-9]+\n)[^"]|"")*+"(?![^{0}\n])'


def read_counts(
    path: Path, encoding: str = "utf-8", splitter: Splitter | None = None
) -> pl.DataFrame:
    if path.suffix.lower() not in (".parquet", ".pq"):
        return checked_counts(_read_rows(path, encoding), splitter, str(path))
    try:
        table = pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise TokmillError(f"{path}: cannot be read as Parquet: {error}") from None
    return checked_counts(table, splitter, str(path))


class _Layout(NamedTuple):
    """The defaults are those of a table with no header."""

    delimiter: str = "\t"
    word_column: int = 0
    count_column: int = 1
    width: int = 2


def _header(line: str) -> _Layout | None:
    for delimiter in "\t,;":
        names = [name.strip('" ').lower() for name in line.split(delimiter)]
        words = [i for i, name in enumerate(names) if name in _WORD_NAMES]
        counts = [i for i, name in enumerate(names) if name in _COUNT_NAMES]
        if words and counts:
            return _Layout(delimiter, words[0], counts[0], len(names))
    return None


def _read_rows(path: Path, encoding: str) -> pl.DataFrame:
    text = read_text(path, encoding)
    header = _header(text.lstrip("\n").partition("\n")[0])
    delimiter, word, count, width = header or _Layout()
    # Quotes are text, unless every one of them is as a spreadsheet would write it.
    is_quoted = '"' in text and '"' not in re.sub(_QUOTED_FIELD.format(delimiter), "", text)
    quoting = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting)  # type: ignore[arg-type]
    words, counts = [], []
    try:
        rows = (row for row in reader if "".join(row).strip())
        if header:
            next(rows)
        for row in rows:
            if len(row) != width or not (number := _COUNT.fullmatch(row[count])):
                raise csv.Error(
                    f"{delimiter.join(row)[:80]!r} is not a word, a tab and a count in plain digits"
                )
            words.append(row[word])
            counts.append(int(number[1]))
    except csv.Error as error:
        raise TokmillError(f"{path}:{reader.line_num}: {error}.") from None
    if len(words) > 2 and words[-1].lower() in ("total", "合计") and 2 * counts[-1] == sum(counts):
        raise TokmillError(f"{path}: the last row is the total of the others. Remove it.")
    return pl.DataFrame({"word": words, "count": counts}, {"word": pl.String, "count": pl.UInt64})
