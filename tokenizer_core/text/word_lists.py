"""Dictionaries and count tables as they are published: a word, its count, and whatever follows.

Tabs or spaces part the columns, or commas or semicolons if the file keeps to them. A header may
name them. A line of a user's dictionary that jieba reads rightly is read as jieba reads it.
"""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.files.decoding import read_text
from tokenizer_core.text.rules import MAX_FREQUENCY, MAX_WORD_LENGTH

Entry = tuple[str, int | None]

_WORD_NAMES = ("word", "token", "term", "词", "词语", "词条", "单词")
_COUNT_NAMES = ("count", "freq", "frequency", "词频", "频次", "频数", "次数")
_SAMPLE_LINES, _MOST_TITLE_LINES, _MOST_NAMED = 200, 20, 10

_SPACES = " \xa0\u3000"
_GAP, _HAN = f"[\t{_SPACES}]++", "[\u4e00-\u9fff]"
_COUNT = re.compile(r"\s*([0-9]{1,99})(?:\.0+)?\s*")
_NUMBER = re.compile(r"[-+]?[0-9.]")
_FIRST_COUNT = re.compile(rf"([^\t]+?){_GAP}([0-9]{{1,99}})(?:\.0+)?(?:{_GAP}(.+))?")
_JIEBA_LINE = re.compile(rf"(.+?)(?:{_GAP}([0-9]{{1,99}}))?(?:{_GAP}[a-z]+)?", re.DOTALL)
_TAG_ALONE = re.compile(rf"([^\t]+)\t[^0-9]+|(.*{_HAN}){_GAP}[A-Za-z]{{1,3}}")
# jieba would take the end of `machine learning` for a tag, and lose it.
_LATIN_PHRASE = re.compile(r"[ -~]*[A-Za-z] +[a-z]+")
_JIEBA_TAGS = re.findall(
    r"\w+",
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nw nz o p q r rg rr "
    "rz s t tg u ud ug uj ul uv uz v vd vg vi vn vq x y z zg",
)
# jieba would take all of `云计算 -3`, `云计算 n 5` or `云计算,5` for a word that never matches.
_STRAY_FIELD = re.compile(
    rf"\t|{_HAN}(?:{_GAP}[-+]?[0-9]|{_GAP}[A-Za-z]{{1,3}}$|[,;] *[0-9]+(?:[,;]|$))"
)
# No word holds a row, so that "the and end" on two rows are not taken for one quoted word.
_QUOTED_FIELD = r'(?<![^{0}\n])"(?:(?!{0}[0-9]+\n)[^"]|"")*+"(?![^{0}\n])'


class Kind(NamedTuple):
    needs_counts: bool
    most_count: int = MAX_FREQUENCY
    longest_word: int = MAX_WORD_LENGTH
    keeps_spaces: bool = False  # A segmenter that keeps them makes " the" and " " words.


USER_DICTIONARY, MAIN_DICTIONARY = Kind(needs_counts=False), Kind(needs_counts=True)
COUNT_TABLE = Kind(needs_counts=True, most_count=2**63 - 1, longest_word=2**31, keeps_spaces=True)


class _Header(NamedTuple):
    line: int
    word: int
    count_at: int
    width: int
    is_padded: bool


class _Layout(NamedTuple):
    """What most of the first lines look like, which settles how a doubtful one is read."""

    delimiter: str
    header: _Header | None = None
    tags_follow: bool = False  # `word 5 NN`
    numbers_follow: bool = False  # `word 5 0.25`
    tags_lead: bool = False  # `word NN 5`, which cannot be told from a word with a space.


class _StrayError(Exception):
    """Says what is wrong with one line."""


def read_entries(path: Path, encoding: str, kind: Kind, skipped: list[str] | None) -> list[Entry]:
    """Given `skipped`, a stray line is named there and left out. Otherwise it is an error."""
    text = read_text(path, encoding)
    layout = _layout_of(text, kind)
    header_line = layout.header.line if layout.header else 0
    entries, strays = [], []
    for number, cells in _rows(text, layout.delimiter, path):
        if number == header_line or (number == 1 and cells[0] == "sep="):  # As Excel writes it.
            continue
        try:
            if number < header_line:
                raise _StrayError("is above the header")
            entry = _entry(cells, layout, kind)
        except _StrayError as stray:
            place, line = f"{path}:{number}", layout.delimiter.join(cells).strip()[:80]
            if skipped is None:
                raise TokmillError(
                    f"{place}: {line!r} {stray}. Use --on-error skip to go on without it."
                ) from None
            strays.append(f"{place}: skipped: {line!r} {stray}.")
        else:
            if entry[0]:
                entries.append(entry)
    if skipped is not None and strays:
        if not entries:
            raise TokmillError(f"no line can be read. {strays[0]}")
        skipped += strays[:_MOST_NAMED]
        if more := strays[_MOST_NAMED:]:
            skipped.append(f"{path}: skipped {plural(len(more), 'more line')}.")
    _refuse_a_total(entries, path)
    return entries


def _refuse_a_total(entries: list[Entry], path: Path) -> None:
    if len(entries) > 2 and entries[-1][0].lower() in ("total", "合计", "总计"):
        *others, last = (count or 0 for _, count in entries)
        if last and last == sum(others):
            raise TokmillError(f"{path}: the last row is the total of the others. Remove it.")


def _header_in(line: str, number: int) -> _Layout | None:
    # Further down, `word count` is likelier to be an entry.
    for delimiter in "\t,; " if number == 1 else "\t,;":
        cells = line.split(None if delimiter == " " else delimiter)
        names = [cell.strip().strip('"').lower() for cell in cells]
        word = next((i for i, name in enumerate(names) if name in _WORD_NAMES), None)
        count = next((i for i, name in enumerate(names) if name in _COUNT_NAMES), None)
        if word is not None and count is not None:
            is_padded = cells[word] != cells[word].lstrip()
            return _Layout(delimiter, _Header(number, word, count, len(names), is_padded))
    return None


def _layout_of(text: str, kind: Kind) -> _Layout:
    top = [line[:MAX_WORD_LENGTH] for line in text[: 1 << 16].split("\n")[:_SAMPLE_LINES]]
    for number, line in enumerate(top[:_MOST_TITLE_LINES], 1):
        if layout := _header_in(line, number):
            return layout
    lines = [line for line in top if line.strip(",;\t ")]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in lines) > len(lines)

    for delimiter in ",;":
        if mostly(rf'[^\t]*[^0-9\t]{delimiter} *"?[0-9]+"? *(?:{delimiter}|$)'):
            return _Layout(delimiter)
    # In a user's dictionary, `iPhone 6 100` has no extra column unless Han words show one.
    may_follow = kind.needs_counts or any(re.search(f"{_HAN} +[0-9]", line) for line in lines)
    return _Layout(
        "\t",
        tags_follow=mostly(r"\s*\S+\s+[0-9]+\s+\S"),
        numbers_follow=may_follow and mostly(r" *\S+ +[0-9]+ +[-+]?[0-9.]"),
        tags_lead=mostly(r" *\S+ +[^\s0-9]\S* +[0-9]"),
    )


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line's number."""
    # Quotes are text, unless every one of them is as a spreadsheet would write it.
    is_quoted = '"' in text and delimiter in text and delimiter != " "
    if is_quoted and '"' not in re.sub(_QUOTED_FIELD.format(delimiter), "", text):
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        try:
            yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        except csv.Error as error:
            raise TokmillError(f"{path}:{reader.line_num}: {error}.") from None
        return
    for number, line in enumerate(io.StringIO(text), 1):
        if line.replace(delimiter, "").strip():
            yield number, line.split() if delimiter == " " else line.rstrip("\n").split(delimiter)


def _entry(cells: list[str], layout: _Layout, kind: Kind) -> Entry:
    if layout.header:
        word, digits = _by_header(cells, layout.header, kind)
    elif len(cells) > 1 and (cells[0] or len(cells) == 2) and (found := _COUNT.fullmatch(cells[1])):
        word, digits = cells[0], found[1]
    else:
        word, digits = _by_gaps("\t".join(cells).strip().lstrip("\ufeff"), layout, kind)
    # Spaces after a word are padding: no segmenter leaves them there.
    word = (word.rstrip(_SPACES) or word) if kind.keeps_spaces else word.strip()
    if len(word) > kind.longest_word:
        raise _StrayError(f"has a word of over {kind.longest_word:,} characters")
    count = None if digits is None else int(digits)
    if count and count > kind.most_count:
        raise _StrayError(f"has a count over {kind.most_count:,}")
    return word, count


def _by_header(cells: list[str], header: _Header, kind: Kind) -> tuple[str, str | None]:
    if "".join(cells[header.width :]).strip() or len(cells) <= header.word:
        raise _StrayError("does not have the header's columns")
    word, count = cells[header.word], "".join(cells[header.count_at : header.count_at + 1])
    found = _COUNT.fullmatch(count)
    if not found and (count.strip() or kind.needs_counts):
        raise _StrayError("has no count in plain digits where the header says")
    return word.lstrip(_SPACES) if header.is_padded else word, found[1] if found else None


def _by_gaps(line: str, layout: _Layout, kind: Kind) -> tuple[str, str | None]:
    """A word may hold spaces and numbers itself, as `iPhone 6 100 n` does."""
    if len(line) > 2 * MAX_WORD_LENGTH:
        raise _StrayError(f"has a word of over {MAX_WORD_LENGTH:,} characters")
    first = _FIRST_COUNT.fullmatch(line)
    word, digits, rest = first.groups() if first else (line, None, None)
    is_doubtful = bool(rest and _NUMBER.match(rest)) and not layout.numbers_follow
    if kind.needs_counts:
        is_doubtful = is_doubtful or not first or (layout.tags_lead and " " in word)
    elif not first or is_doubtful or (rest and not _is_tagged(word, rest, line, layout)):
        is_doubtful, (word, digits) = False, _as_jieba_reads(line)
    if is_doubtful or _STRAY_FIELD.search(word):
        count = "COUNT" if kind.needs_counts else "[COUNT]"
        raise _StrayError(f"is not WORD {count} [tag], with the count in plain digits")
    return word, digits


def _is_tagged(word: str, rest: str, line: str, layout: _Layout) -> bool:
    """Whether the number before `rest` is a count, which in `iPhone 6 Plus` it is not."""
    if layout.numbers_follow or line[len(word)] == "\t" or re.fullmatch(_HAN, word[-1]):
        return True
    return layout.tags_follow and not re.search(r"^[A-Z][a-z]{2}|\s[0-9]", rest)


def _as_jieba_reads(line: str) -> tuple[str, str | None]:
    word, digits = _JIEBA_LINE.fullmatch(line).groups()  # type: ignore[union-attr]
    if digits is None and (tagged := _TAG_ALONE.fullmatch(word)):
        return tagged[1] or tagged[2], None
    if _LATIN_PHRASE.fullmatch(line) and line.split()[-1] not in _JIEBA_TAGS:
        raise _StrayError("may be one word, or a word and a tag. Put a count after the word")
    return word, digits
