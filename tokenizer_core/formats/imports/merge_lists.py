"""The merges of a tokenizer.json as ids, with no Python object made for any of them.

They are most of the file. So they are cut out before it is parsed, and kept as flat strings.
"""

import json
import re
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.merges import Merges
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.kernels.json_quotes import are_escaped
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.views import NOT_UTF8

_START = re.compile(rb'"merges"\s*:\s*\[')
_SPACES = b" \t\r\n"
_QUOTE, _BLANK = b'" '
_PARTING_BYTE, _PARTING = NOT_UTF8


class MergeTexts(NamedTuple):
    strings: Strings
    are_halves: bool  # Or else each is a whole merge, with a space in it.


def _parted(text: str) -> Strings:
    """The strings of a text in which _PARTING follows each."""
    data = np.frombuffer(text.encode("utf-8", "surrogateescape"), np.uint8)
    is_end = data == _PARTING_BYTE
    ends = np.flatnonzero(is_end)
    return Strings.of(data[~is_end], np.concatenate([[0], ends - np.arange(len(ends))]))


def parse_cutting_merges(content: bytes) -> Json | None:
    """The file, with `MergeTexts` for merges. None unless they end it, as the library writes it."""
    if not (start := _START.search(content)):
        return None
    data = np.frombuffer(content, np.uint8, offset=start.end()).copy()
    quotes = np.flatnonzero(data == _QUOTE)
    quotes = quotes[~are_escaped(data, quotes)]
    count = len(quotes) // 2
    if not count or len(quotes) % 2:
        return None
    data[quotes[1::2]] = _PARTING_BYTE
    stretches = Strings.of(data, np.concatenate([[0], quotes + 1, [len(data)]]))
    outside, inside = (
        stretches.take(np.arange(first, stretches.size, 2, dtype=np.int32)).data.tobytes()
        for first in (0, 1)
    )
    layout = outside.translate(None, _SPACES)
    are_halves = layout.startswith(b"[")
    each, times = (b'[","],', count // 2) if are_halves else (b'",', count)
    if layout != (each * times)[:-1] + b"]}}":
        return None
    try:
        parsed = from_json(content[: start.end()] + b"]}}", cache_strings=False)
        escaped = inside.decode("utf-8", "surrogateescape")
        strings = _parted(json.loads(f'"{escaped}"'))
        if list(parsed)[-1] != "model" or strings.size != count:
            return None
    except ValueError, RecursionError:
        return None
    parsed["model"]["merges"] = MergeTexts(strings, are_halves)
    return parsed


def _texts_of(merges: Any) -> MergeTexts:
    if isinstance(merges, MergeTexts):
        return merges
    if set(map(type, merges)) == {str}:
        return MergeTexts(_parted(_PARTING.join([*merges, ""])), False)
    if not set(map(list.__len__, merges)) <= {2}:
        raise ValueError
    return MergeTexts(_parted(_PARTING.join([*chain.from_iterable(merges), ""])), True)


def _halves(texts: MergeTexts) -> Strings:
    if texts.are_halves:
        return texts.strings
    data, offsets = texts.strings
    is_blank = data == _BLANK
    blanks = np.flatnonzero(is_blank)
    if not np.array_equal(np.searchsorted(blanks, offsets), np.arange(len(offsets))):
        raise ValueError
    edges = np.repeat(offsets - np.arange(len(offsets)), 2)[:-1]
    edges[1::2] = blanks - np.arange(len(blanks))
    return Strings.of(data[~is_blank], edges)


def merge_ids(merges: Any, tokens: list[str]) -> Merges:
    """`tokens` are the model's own, by their ids, and no two are alike."""
    if merges == []:
        return Merges.of([])
    try:
        halves, known = _halves(_texts_of(merges)), Lexicon()
        known.add(_parted(_PARTING.join([*tokens, ""])))
        if known.size != len(tokens):
            raise ValueError
        merged = known.find(Strings.of(halves.data, halves.offsets[::2]))
        rows = Merges(np.column_stack([known.find(halves).reshape(-1, 2), merged])).rows
    except TypeError, ValueError:
        raise InexpressibleError("a merge is not of two tokens into a third") from None
    pairs = rows[::-1, 0].astype(np.int64) << 32 | rows[::-1, 1]
    if (np.diff(np.sort(pairs)) == 0).any():  # A repeated pair takes its last rank.
        rows = rows[np.sort(len(rows) - 1 - np.unique(pairs, return_index=True)[1])]
    return Merges(rows)
