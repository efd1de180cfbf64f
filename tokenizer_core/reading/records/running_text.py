"""Running text, whose line ends belong to it: telling it from a document a line, and cutting it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

import numpy as np

from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import TOO_LARGE, Block, Records, checked, strings
from tokenizer_core.reading.records.lines import normalised, positions
from tokenizer_core.reading.records.streams import TextStream
from tokenizer_core.reading.unpacking import COMPRESSIONS
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES

# Fixed, so that the documents are the same at any chunk size. Most novels are smaller.
PIECE_BYTES = 2**22
HEAD_BYTES = 2**16
_JUDGED_LINES, _JUDGED_BYTES = 1000, 2**15

MARKDOWN = {"md", "markdown", "mdx"}
_MARKUP = "rst adoc org tex html htm xml css scss json yaml yml toml ini cfg proto cmake"
_CODE = (
    "py pyi pyx c h cc cpp cxx hpp cu cuh java kt scala go rs js jsx mjs ts tsx vue rb php swift "
    "lua r jl hs ex exs erl clj lisp dart zig sql sh bash zsh ps1 bat asm f90 makefile dockerfile"
)
_RUNNING = MARKDOWN | set(_MARKUP.split()) | set(_CODE.split())
_ALSO_LANGUAGES = {"cs", "pl", "ml"}  # C#, Perl and OCaml; or Czech, Polish and Malayalam.

_QUOTES = "\"'”’」』"
_CLOSERS = _QUOTES + "）)]_*"
_STOPS = tuple(".!?:。！？：…")
_ENDINGS = (*_STOPS, *",;，；—{}")
_INDENTS = ("  ", "\t", "\u3000")
_FRESH_START = re.compile(r"\s*(?:\d|[A-Z][a-z])")
_LONGEST_SENTENCE = 700  # In characters, on average.
_WIDTHS = range(30, 133)  # At which people wrap, in columns. A Chinese character takes two.


def ending_of(name: str) -> str:
    """The extension, or the whole name if it has none, without that of a compression."""
    *parts, last = name.rpartition("/")[2].lower().split(".")
    return parts[-1] if parts and last in COMPRESSIONS else last


def is_code_or_markup(name: str) -> bool:
    return ending_of(name) in _RUNNING


def is_running(name: str, head: bytes | bytearray) -> bool:
    """Whether a file's lines belong together, from its name and its first bytes as UTF-8."""
    if (ending := ending_of(name)) in _RUNNING:
        return True
    # Only filled lines count, so that no empty row, byte-order mark or CRLF sways it.
    filled = filter(bytes.strip, bytes(normalised(head[:HEAD_BYTES])).split(b"\n"))
    top = b"\n".join(islice(filled, _JUDGED_LINES))[:_JUDGED_BYTES].decode(errors="replace")
    if top.startswith("#!/"):
        return True
    lines = top.split("\n")
    if ending in _ALSO_LANGUAGES and 4 * sum(line[-1:] in ";{}" for line in lines) > len(lines):
        return True
    return _is_indented(top, lines) or _is_wrapped(top, lines)


def _is_indented(top: str, lines: list[str]) -> bool:
    """Many lines are indented, and it is prose or code: not numbers padded to a width."""
    indented = sum(top.count(f"\n{indent}") + top.startswith(indent) for indent in _INDENTS)
    if indented < 2 or 4 * indented < len(lines):
        return False
    ended = sum(line.rstrip().rstrip(_QUOTES).endswith((*_ENDINGS, ")")) for line in lines)
    return 4 * ended >= len(lines)


def _is_wrapped(top: str, lines: list[str]) -> bool:
    """Sentences run on from line to line, and the lines that they leave are about equally wide.

    Headlines are of one width too, but hold no full stops. Lines count by their widths, so that
    a book's table of contents weighs little.
    """
    if len(lines) < 3 or len(top) > _WIDTHS.stop * len(lines):
        return False
    stops = sum(map(top.count, (". ", ".\n", ".\xa0", "。"))) + top.endswith(".")
    lines = [line.rstrip() for line in lines]
    open_ended = [i for i, line in enumerate(lines[:-1]) if not _ends_sentence(line)]
    if stops * _LONGEST_SENTENCE < len(top) or 3 * len(open_ended) < len(lines) - 1:
        return False
    widths = [len(line.encode("gbk", "replace")) for line in lines]
    ranked = sorted(widths)
    margin = ranked[bisect_left(list(accumulate(ranked)), 0.8 * sum(widths))]
    narrowest = min(0.8 * margin, margin - 8)
    full = [i for i in open_ended if narrowest <= widths[i] <= 1.15 * margin]
    in_full, in_open = (sum(widths[i] for i in some) for some in (full, open_ended))
    if margin not in _WIDTHS or len(full) < 2 or in_full < max(0.4 * sum(widths), 0.7 * in_open):
        return False
    fresh = sum(bool(_FRESH_START.match(lines[i + 1])) for i in full)
    return 2 * fresh <= len(full)


def _ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(_STOPS)


def pieces(stream: TextStream) -> Iterator[Block]:
    """The text in documents of at most PIECE_BYTES, unless one line is longer."""
    data, offset, is_verbatim = bytearray(), 0, True
    for block in stream.blocks("line", PIECE_BYTES // 4):
        text = normalised(block.data)
        is_verbatim &= block.offset is not None and text is block.data
        data += text
        while len(data) > PIECE_BYTES and (end := _cut(data)):
            if end > MAX_DOCUMENT_BYTES:
                stream.fault = TOO_LARGE
                return
            yield Block(data[:end], offset if is_verbatim else None)
            data, offset = data[end:], offset + end
    if data or not (offset or stream.fault):
        yield Block(data, offset if is_verbatim else None)


def _cut(data: bytearray) -> int:
    """The line end in the second half of a piece whose last bytes have the least hash.

    So the cuts soon fall where they did before, whatever was put in or taken out above.
    """
    start, array = PIECE_BYTES // 2, np.frombuffer(data, np.uint8)
    ends = positions(array[start:PIECE_BYTES], "\n") + start
    if not len(ends):
        return data.rfind(b"\n", 0, start) + 1 or data.find(b"\n", PIECE_BYTES) + 1
    # Best of all is the end of a paragraph.
    is_break = (array[ends - 1] == ord("\n")) & (array[ends + 1] != ord("\n"))
    ends = ends[is_break] if is_break.any() else ends
    hashes = np.zeros(len(ends), np.uint64)
    for back in range(1, 25):
        hashes = (hashes ^ array[np.maximum(ends - back, 0)]) * np.uint64(0x9E3779B97F4A7C15)
    return int(ends[len(ends) - 1 - hashes[::-1].argmin()]) + 1


def line_count(text: bytes | bytearray) -> int:
    return text.count(b"\n") + (bool(text) and not text.endswith(b"\n"))


def running_records(texts: Sequence[bytes | bytearray], encoding: str, file: SourceFile) -> Records:
    """A document for each text, which is `normalised` already."""
    offsets = np.cumsum([0, *map(len, texts)])
    *firsts, span = np.cumsum([0, *map(line_count, texts)]).tolist()
    column = strings(texts[0] if len(texts) == 1 else b"".join(texts), offsets)
    records = checked(Records(column, np.array(firsts) + 1, span, []), encoding, file.reading)
    # A fault is reported at the line that has it.
    for index, fault in enumerate(records.faults):
        try:
            texts[bisect_right(firsts, fault.row - 1) - 1].decode()
        except UnicodeDecodeError as error:
            row = fault.row + error.object.count(b"\n", 0, error.start)
            records.faults[index] = fault._replace(row=row)
    return records
