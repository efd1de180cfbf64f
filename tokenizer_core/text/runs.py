"""Segmenters that look at one character at a time: whitespace, punctuation, bert, char and raw."""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.machine import ascii_letters_in_16
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.characters import (
    ANY,
    BERT_ALONE,
    BLANK,
    PYTHON_SPACE,
    SPACE,
    WORD,
    classes,
)


class Runs(NamedTuple):
    """Each rule is a set of character classes."""

    classes: Array
    dropped: int = 0
    alone: int = 0  # A word by itself.
    leading: int = 0  # Starts a word.
    apart: int = 0  # Its members never share a word with other characters.

    @staticmethod
    def of(name: str) -> "Runs":
        return {
            "whitespace": Runs(classes(), dropped=PYTHON_SPACE),
            "punctuation": Runs(classes(), dropped=SPACE, apart=WORD),
            "bert": Runs(classes(), dropped=SPACE, alone=BERT_ALONE),
            "char": Runs(classes(), dropped=PYTHON_SPACE, alone=ANY),
            "raw": Runs(classes(), leading=BLANK),
        }[name]


@kernel
def split_runs(runs: Runs, data: Bytes, spans: Longs, count: int, out: Longs, _work: Array) -> int:
    stoppers = runs.dropped | runs.alone | runs.leading
    n = 0
    for i in range(count):
        if spans[i] & WHOLE:
            out[n], n = spans[i], n + 1
            continue
        at, end = bounds(spans[i])
        while at < end:
            start = at
            first, at = entry_at(runs.classes, data, at)
            if first & runs.dropped:
                continue
            takes_letters = first & runs.apart == runs.apart
            while at < end and not first & runs.alone:
                if takes_letters and at + 16 <= len(data):
                    at = min(at + ascii_letters_in_16(data, at), end)
                    if at == end:
                        break
                kind, after = entry_at(runs.classes, data, at)
                if kind & stoppers | (kind ^ first) & runs.apart:
                    break
                at = after
            out[n], n = span(start, at), n + 1
    return n
