"""Normalising. `Normaliser.text` defines it; whole columns apply that to what would change.

A cluster is a character with the marks that follow it. No step looks beyond a cluster, so a column
is normalised by finding its unstable clusters, and calling `text` once for each distinct one.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Bytes, Ints, Longs, read_only, running_total, scratch
from tokenizer_core.kernels.cache import remembered
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.machine import trailing_zeros
from tokenizer_core.kernels.spans import END, WHOLE, bounds, span
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.utf8 import CODE_POINTS, char_before, copy_bytes, entry_at
from tokenizer_core.text.rules import Step
from tokenizer_core.text.steps import Rewrite, is_mark, normal_form, second_halves, step
from tokenizer_core.text.windows import WINDOW, between, padded

_CHANGES, _ATTACHES = 1, 2
_A, _Z = b"AZ"


class Edits(NamedTuple):
    """Where a text was rewritten: edit i moves all that follows it by shifts[i + 1] bytes."""

    spans: Longs
    shifts: Longs

    def forward(self, positions: Longs) -> Longs:
        """Where positions between clusters went."""
        return positions + self.shifts[np.searchsorted(self.spans, positions << 32)]

    def backward(self, positions: Longs) -> Longs:
        """Where positions came from. One inside a rewritten cluster goes to the cluster's end."""
        edit = np.searchsorted((self.spans >> 32) + self.shifts[:-1], positions)
        ends = np.concatenate([[0], self.spans & END])
        return np.maximum(positions - self.shifts[edit], ends[edit])


class Normaliser:
    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.steps = steps
        self._functions = [step(name) for name in steps]
        # For a short text, one call more is felt.
        self.text: Rewrite = self._functions[0] if len(steps) == 1 else self._in_turn

    def _in_turn(self, text: str) -> str:
        for function in self._functions:
            text = function(text)
        return text

    @cached_property
    def _flags(self) -> Bytes:
        return remembered("normalise-" + "-".join(self.steps), self._find_flags)

    def _find_flags(self) -> Bytes:
        flags = np.zeros(CODE_POINTS, np.uint8)
        composing = bool(set(self.steps) - {"lower", "bert_clean"})
        seconds = second_halves() if composing else set()
        decompose = normal_form("NFKD")
        for code in [*range(0xD800), *range(0xE000, CODE_POINTS)]:
            char = chr(code)
            result = self.text(char)
            first = decompose(char)[0]
            if composing and (not result or first in seconds or is_mark(first)):
                flags[code] = _ATTACHES
            elif result != char:
                flags[code] = _CHANGES
        return flags

    def column(self, data: Bytes, spans: Longs) -> tuple[Bytes, Edits]:
        """Normalise the text of the spans, but for the WHOLE ones."""
        unstable = scratch("unstable", len(data), np.int64)
        unstable = unstable[: _find_unstable(self._flags, padded(data), spans, unstable)].copy()
        clusters = Lexicon()
        which = clusters.add_spans(data, unstable)
        normal = [self.text(cluster.decode()).encode() for cluster in clusters.words.to_bytes()]
        return splice(data, unstable, Strings.from_bytes(normal), which)


def splice(data: Bytes, spans: Longs, new: Strings, which: Ints) -> tuple[Bytes, Edits]:
    """The data with spans[i] replaced by new[which[i]]."""
    shifts = running_total(np.diff(new.offsets)[which] - ((spans & END) - (spans >> 32)))
    if len(spans):
        size = len(data) + shifts[-1]
        if size > END:
            raise TokmillError(f"normalising makes a text longer than {END:,} bytes.")
        out = np.empty(size, np.uint8)
        _splice(data, spans, new, which, out)
        data = read_only(out)
    return data, Edits(spans, shifts)


@inline
def _skip_ascii(flags: Bytes, data: Bytes, at: int) -> int:
    """Of printable ASCII, the steps change capitals at most."""
    while at < len(data):
        capitals = between(data, at, _A, _Z) if flags[_A] else 0
        others = between(data, at, 0, 0x1F) | between(data, at, 0x7F, 0xFF)
        if capitals | others:
            return at + trailing_zeros(capitals | others)
        at += WINDOW
    return at


@kernel
def _find_unstable(flags: Bytes, data: Bytes, spans: Longs, out: Longs) -> int:
    n = at = 0
    for packed in spans:
        start, end = bounds(packed)
        at = max(at, end if packed & WHOLE else start)
        while at < end:
            flag, after = entry_at(flags, data, at)
            if not flag and after == at + 1:
                after = _skip_ascii(flags, data, after)
            elif flag:
                if flag & _ATTACHES and at > start:
                    at = char_before(data, at)
                while after < end:
                    flag, following = entry_at(flags, data, after)
                    if not flag & _ATTACHES:
                        break
                    after = following
                out[n], n = span(at, after), n + 1
            at = after
    return n


@kernel
def _splice(data: Bytes, spans: Longs, new: Strings, which: Ints, out: Bytes) -> None:
    done = at = 0
    for i in range(len(spans)):
        start, end = bounds(spans[i])
        at = copy_bytes(data, done, start, out, at)
        at = copy_bytes(new.data, new.offsets[which[i]], new.offsets[which[i] + 1], out, at)
        done = end
    copy_bytes(data, done, len(data), out, at)
