"""Which format a file has: by its name, and where that does not tell, by its first bytes.

A file that the user `named` is read if it can be. One that was only found in a folder is read if
it is surely text or records.
"""

import json
import mimetypes
import re
from functools import cache

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.opening import READ_OUT_OF_ORDER, SourceFile, open_file
from tokenizer_core.reading.records.running_text import MARKDOWN, is_code_or_markup
from tokenizer_core.reading.records.streams import first_text
from tokenizer_core.reading.unpacking import COMPRESSIONS, compression_of
from tokenizer_core.settings.reading import ReadingSettings
lazy from tokenizer_core.reading.records.jsonl import DECODER, why_no_text

KINDS = {
    **dict.fromkeys(["txt", "text", *MARKDOWN], "text"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["arrow", "arrows", "feather"], "arrow"),
    **dict.fromkeys(["zip", "tar", "tgz", "tbz2", "txz", "tzst"], "archive"),
    **{kind: kind for kind in ("json", "csv", "tsv", "parquet", "xlsx")},
}
UNKNOWN = "unknown"
NOT_TEXT = "not text or a table that tokmill reads"
PERHAPS_TEXT = "not known to be text"
DESCRIPTION = "a description of the data"
NO_RECORDS = "JSON that is read only when it is named"
WHICH_FIELD = (
    "JSON with no .json or .jsonl extension: name its text with --text-field, or give --format "
    "jsonl, or --format text to read it as it is"
)

_HEAD_BYTES, _MOST_OBJECT_BYTES = 2**16, 2**24
_DESCRIPTIONS = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_CACHE_FILE = re.compile(r"cache-[0-9a-f]+(_\d+_of_\d+)?\.arrow")
_MAGIC = {b"PAR1": "parquet", b"ARROW1\0\0": "arrow", b"\xff\xff\xff\xff": "arrow"}
_SPACE = b" \t\r\n\xef\xbb\xbf"
_RECORD = re.compile(rb'(\[\s*)?\{\s*"[^"\n]*"\s*:')
_LINE_GOES_ON = re.compile(rb"[^\r\n]*(?:[{\[,:][ \t]*[\r\n]|[\r\n]\s*[,}])")


class PassedOver(Exception):
    """The argument is the reason, worded to follow "the file is"."""


def kind_of(name: str, named: bool, reading: ReadingSettings) -> tuple[str, str | None]:
    """A file's format and compression, as far as its name tells."""
    stem, dot, extension = name.lower().rpartition(".")
    compression = COMPRESSIONS.get(extension) if dot else None
    if compression:
        stem, dot, extension = stem.rpartition(".")
    kind = KINDS.get(extension) if dot else None
    if kind == "archive":
        return kind, None
    if not named and kind != "text" and (name in _DESCRIPTIONS or _CACHE_FILE.fullmatch(name)):
        raise PassedOver(DESCRIPTION if kind == "json" else "a cache of the datasets library")
    if reading.format and (named or kind == reading.format):
        return reading.format, compression
    if not kind and dot and f".{extension}" in _not_plain_text() and not is_code_or_markup(name):
        raise PassedOver(NOT_TEXT)
    if reading.format:
        is_code = kind != "json" and is_code_or_markup(name)
        if kind in READ_OUT_OF_ORDER or (kind and reading.format in READ_OUT_OF_ORDER):
            raise PassedOver(f"not in the format {reading.format}")
        if is_code and reading.format != "text":
            raise PassedOver(f"not in the format {reading.format}")
        return reading.format if kind else UNKNOWN, compression
    if kind:
        return "tsv" if extension in ("txt", "text") and not reading.header else kind, compression
    if named and is_code_or_markup(name):
        return "text", compression
    if named or not dot or extension.isdigit():
        return UNKNOWN, compression
    raise PassedOver(PERHAPS_TEXT)


@cache
def _not_plain_text() -> set[str]:
    """Python's own table, not the system's, so that every machine agrees."""
    types = mimetypes.MimeTypes().types_map[True]
    others = {extension for extension, kind in types.items() if not kind.startswith("text/")}
    return others - {".src", ".ms", ".tr"}  # In a parallel corpus: the source, Malay and Turkish.


def identified(file: SourceFile, named: bool) -> SourceFile:
    """The file with its true kind, if its name left that open."""
    if file.kind == UNKNOWN:
        file = _by_content(file, named)
    if file.kind != "json" or file.reading.format == "json":
        return file
    head = _head(file, _HEAD_BYTES)
    if not (named or file.compression or file.reading.format):
        _require_records(file, head)
    is_spread = head.startswith(b"[") or _LINE_GOES_ON.match(head)
    return file if is_spread else file._replace(kind="jsonl")


def _head(file: SourceFile, size: int) -> bytes:
    with open_file(file) as opened:
        return bytes(first_text(opened, file, size)).lstrip(_SPACE)


def _by_content(file: SourceFile, named: bool) -> SourceFile:
    settings = file.reading
    with open_file(file) as opened:
        start = opened.read(16)
    file = file._replace(compression=file.compression or compression_of(start))
    kind = next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), None)
    if kind and b"\0" in start and settings.format in (None, kind):
        return file._replace(kind=kind)
    if start.startswith(b"PK\3\4") and settings.format == "xlsx":
        return file._replace(kind="xlsx")
    if start.startswith(b"PK\3\4") and named:
        return file._replace(kind="archive")
    try:
        head = _head(file, _HEAD_BYTES)
    except TokmillError:
        if named or b"\0" not in start:
            raise
        head = b"\0"
    if not named and (b"\0" in head or settings.format in READ_OUT_OF_ORDER):
        raise PassedOver(NOT_TEXT)
    if settings.format:
        return file._replace(kind=settings.format)
    if _RECORD.match(head):
        if settings.text_field:
            return file._replace(kind="json")
        raise TokmillError(f"{file.path}: {WHICH_FIELD}.") if named else PassedOver(WHICH_FIELD)
    if not named:
        raise PassedOver(PERHAPS_TEXT)
    return file._replace(kind="text" if settings.header else "tsv")


def _require_records(file: SourceFile, head: bytes) -> None:
    """Objects in a list or in a row are records. One alone is, only if it has the text."""
    if not head.startswith(b"{"):
        if not _RECORD.match(head):
            raise PassedOver(NO_RECORDS)
        return
    for size in (_HEAD_BYTES, _MOST_OBJECT_BYTES):
        text = (head if size == _HEAD_BYTES else _head(file, size)).decode(errors="replace")
        try:
            record, end = DECODER.raw_decode(text)
        except json.JSONDecodeError, RecursionError:
            continue
        if not text[end:].strip() and why_no_text(record, file):
            raise PassedOver(f"one JSON object with no text in {file.reading.text_fields[0]!r}")
        return
    # Broken records are reported when they are read. A broken settings file is none of ours.
    if _LINE_GOES_ON.match(head) and f'"{file.reading.text_fields[0].split(".")[0]}"' not in text:
        raise PassedOver(NO_RECORDS)
