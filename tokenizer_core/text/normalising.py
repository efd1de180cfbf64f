"""Normalising. `Normaliser.text` defines it; whole columns apply that to what would change.

A cluster is a character with the marks that follow it. No step looks beyond a cluster, so a column
is normalised by finding its unstable clusters, and calling `text` once for each distinct one.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Bytes, Ints, Longs, read_only, running_total, scratch
from tokenizer_core.kernels.cache import remembered
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.machine import trailing_zeros
from tokenizer_core.kernels.spans import END, WHOLE, bounds, span
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.utf8 import CODE_POINTS, char_before, copy_bytes, entry_at
from tokenizer_core.text.characters import members
from tokenizer_core.text.charsmap import CharsMap
from tokenizer_core.text.rules import Step
from tokenizer_core.text.steps import Rewrite, is_mark, normal_form, second_halves, step
from tokenizer_core.text.windows import WINDOW, below, between, padded, without_lowest_bit

_CHANGES, _ATTACHES, _TAKES_NEXT = 1, 2, 4
_COMPOSING = {"nfc", "nfkc", "hf_nfc", "strip_accents"}
# Code points from each of these to the next. Most steps leave some of the groups alone.
_GROUPS = 0, 0x20, 0x7F, 0x80, 0x4000, 0xA000, 0xD800, 0xE000, CODE_POINTS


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

    def backward_to_start(self, positions: Longs) -> Longs:
        """Likewise, but one inside a rewritten cluster goes to the cluster's start."""
        edit = np.searchsorted((self.spans & END) + self.shifts[1:], positions, "right")
        starts = np.append(self.spans >> 32, END)
        return np.minimum(positions - self.shifts[edit], starts[edit])


class Normaliser:
    def __init__(self, steps: tuple[Step, ...], charsmap: str | None = None) -> None:
        self.steps, self._charsmap = steps, charsmap or ""
        self._functions = [
            CharsMap(self._charsmap) if name == "charsmap" else step(name) for name in steps
        ]
        # For a short text, one call more is felt.
        self.text: Rewrite = self._functions[0] if len(steps) == 1 else self._in_turn

    def _in_turn(self, text: str) -> str:
        for function in self._functions:
            text = function(text)
        return text

    @cached_property
    def _flags(self) -> Bytes:
        names = "normalise", *self.steps, xxh3_64_hexdigest(self._charsmap.encode())
        return remembered("-".join(names), self._find_flags)

    @cached_property
    def _suspects(self) -> Longs:
        """In twos, the ranges of bytes that can start a flagged character."""
        flagged = (
            first + np.flatnonzero(self._flags[first:end]) for first, end in pairwise(_GROUPS)
        )
        ends = [code for codes in flagged if len(codes) for code in (codes[0], codes[-1])]
        return np.array([chr(code).encode()[0] for code in ends], np.int64)

    def _find_flags(self) -> Bytes:
        flags = np.zeros(CODE_POINTS, np.uint8)
        composing = not _COMPOSING.isdisjoint(self.steps)
        seconds = second_halves() if composing else set()
        decompose = normal_form("NFKD")
        for code in [*range(0xD800), *range(0xE000, CODE_POINTS)]:
            char = chr(code)
            result = self.text(char)
            if composing and (
                not result or (first := decompose(char)[0]) in seconds or is_mark(first)
            ):
                flags[code] = _ATTACHES
            elif result != char:
                flags[code] = _CHANGES
        if self._charsmap:  # It goes by graphemes, and CR LF is one.
            flags[ord("\n")] |= _ATTACHES
            for name, flag in ("grapheme_end", _ATTACHES), ("grapheme_start", _TAKES_NEXT):
                for codes in members(name):
                    flags[codes] |= flag
        return flags

    def column(self, data: Bytes, spans: Longs) -> tuple[Bytes, Edits]:
        """Normalise the text of the spans, but for the WHOLE ones."""
        unstable = scratch("unstable", len(data), np.int64)
        count = _find_unstable(self._flags, self._suspects, padded(data), spans, unstable)
        if not count:
            return data, Edits(np.empty(0, np.int64), np.zeros(1, np.int64))
        unstable = unstable[:count].copy()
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
def _cluster_end(flags: Bytes, data: Bytes, flag: int, at: int, end: int) -> int:
    """`flag` is that of the character before `at`."""
    while at < end:
        following, after = entry_at(flags, data, at)
        if not (following & _ATTACHES or flag & _TAKES_NEXT):
            break
        flag, at = following, after
    return at


@kernel
def _find_unstable(flags: Bytes, suspects: Longs, data: Bytes, spans: Longs, out: Longs) -> int:
    n, done, leaves_ascii = 0, 0, len(suspects) == 0 or suspects[0] >= 0x80
    for packed in spans:
        start, end = bounds(packed)
        for base in range(end if packed & WHOLE else start, end, WINDOW):
            if leaves_ascii and not between(data, base, 0x80, 0xFF):
                continue
            found = 0
            for i in range(0, len(suspects), 2):
                found |= between(data, base, suspects[i], suspects[i + 1])
            found &= below(min(end - base, WINDOW))
            while found:
                at, found = base + trailing_zeros(found), without_lowest_bit(found)
                flag, after = entry_at(flags, data, at)
                if flag and at >= done:
                    first = char_before(data, at) if flag & _ATTACHES and at > start else at
                    done = _cluster_end(flags, data, flag, after, end)
                    out[n], n = span(first, done), n + 1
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
