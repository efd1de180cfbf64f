"""JSON Lines. Arrow parses a whole block; only what it refuses is looked at line by line."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.json

from tokenizer_core.files.decoding import undecodable
from tokenizer_core.reading.records.batch import (
    Fault,
    Records,
    no_such_field,
    non_empty,
    only_column,
)
from tokenizer_core.reading.records.lines import Lines
from tokenizer_core.settings.reading import MAX_JSON_DEPTH, ReadingSettings

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_TYPES = {dict: "an object", list: "a list", bool: "true or false", type(None): "null"}


def json_records(lines: Lines, encoding: str, settings: ReadingSettings) -> Records:
    filled = np.flatnonzero(lines.ends > lines.starts)
    texts = _parsed(lines, len(filled), settings.text_field)
    faults = []
    if texts is None:
        values = []
        for index in filled.tolist():
            text, fault = _examined(lines.line(index), encoding, settings.text_field)
            if fault:
                faults.append(fault._replace(row=index + 1))
                if settings.on_error == "stop":
                    break
            values.append("" if fault and settings.on_error == "skip" else text)
        texts, filled = pa.array(values, pa.large_string()), filled[: len(values)]
    return non_empty(Records(texts, filled + 1, len(lines.starts), faults))


def _parsed(lines: Lines, count: int, field: str) -> pa.LargeStringArray | None:
    """The field of each of `count` records, or None if anything at all is amiss.

    Arrow itself refuses bad UTF-8, lone surrogates and deep nesting.
    """
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(lines.data)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines.data) + 1),
            pyarrow.json.ParseOptions(
                pa.schema({field: pa.large_string()}), unexpected_field_behavior="ignore"
            ),
        )
    except pa.ArrowInvalid:
        return None
    texts = only_column(table)
    return texts if len(texts) == count and not texts.null_count else None


def _depth(line: bytes) -> int:
    bare = np.frombuffer(_STRING.sub(b"", line), np.uint8) | 32  # Turns [ and ] into { and }.
    steps = (bare == ord("{")).view(np.int8) - (bare == ord("}")).view(np.int8)
    return int(np.cumsum(steps[steps != 0], dtype=np.int32).max(initial=0))


def _examined(line: bytes, encoding: str, field: str) -> tuple[str, Fault | None]:
    """A line's text, mended if it can be, and what is wrong with it."""
    if line.isspace():
        return "", None
    if line.count(b"[") + line.count(b"{") > MAX_JSON_DEPTH and _depth(line) > MAX_JSON_DEPTH:
        return "", Fault(0, f"JSON nested over the limit of {MAX_JSON_DEPTH} levels")
    try:
        record = json.loads(line.decode(errors="replace"), parse_int=float)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return "", Fault(0, f"broken JSON ({cause}); each line must be one whole object")
    if not isinstance(record, dict):
        return "", Fault(0, "not a JSON object; each line must be one whole object")
    if field not in record:
        return "", Fault(0, no_such_field(field, list(record)))
    if not isinstance(text := record[field], str):
        kind = _JSON_TYPES.get(type(text), "a number")
        return "", Fault(0, f"the field {field!r} is {kind}, not text")
    mended, surrogates = _SURROGATE.subn("\ufffd", text)
    if "\ufffd" in text:
        try:
            line.decode()
        except UnicodeDecodeError as error:
            return mended, Fault(0, undecodable(error, encoding), "bytes")
    return mended, Fault(0, "the text has a lone surrogate", "surrogate") if surrogates else None
