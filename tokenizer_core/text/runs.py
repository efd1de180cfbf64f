"""Segmenters that look at one character at a time: whitespace, punctuation, bert, char and raw."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import highest_bit
from tokenizer_core.kernels.spans import END, WHOLE, bounds, span
from tokenizer_core.text.characters import (
    ANY,
    BERT_ALONE,
    BLANK,
    PYTHON_SPACE,
    SPACE,
    WORD,
    classes,
)
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.windows import below, between, classify, cuts_from, join_spans, list_bits

_BLANK = 0x20
NO_BYTES = np.empty(0, np.int64)


class Runs(NamedTuple):
    """Each rule is a set of character classes."""

    classes: Array
    joined: Longs  # After one of these bytes, nothing leads a word.
    dropped: int = 0
    leading: int = 0  # Starts a word,
    alone: bool = False  # and perhaps ends it too.
    apart: int = 0  # Its members never share a word with other characters.
    single_digits: bool = False
    letters_apart: bool = False
    drops_inner_blanks: bool = False  # A word that is one blank, before another blank,
    drops_lone_blanks: bool = False  # or anywhere.

    @staticmethod
    def of(rules: Rules) -> Runs:
        last_bytes = {char.encode()[-1] for char in rules.joined_to_space}
        tables = classes(), np.array(sorted(last_bytes), np.int64)
        return {
            "whitespace": Runs(*tables, dropped=PYTHON_SPACE),
            "punctuation": Runs(*tables, dropped=SPACE, apart=WORD),
            "bert": Runs(*tables, dropped=SPACE, leading=BERT_ALONE, alone=True),
            "char": Runs(
                *tables, dropped=0 if rules.keep_spaces else PYTHON_SPACE, leading=ANY, alone=True
            ),
            "raw": Runs(
                *tables,
                leading=BLANK,
                single_digits=rules.single_digits,
                letters_apart=rules.letters_apart,
                drops_inner_blanks=rules.lone_spaces != "kept",
                drops_lone_blanks=rules.lone_spaces == "dropped",
            ),
        }["punctuation" if rules.name == "words" else rules.name]


@inline
def _drop_blanks(runs: Runs, data: Bytes, cuts: Longs, words: Longs, end: int) -> int:
    """Returns how many words are left."""
    kept = 0
    for word in words:
        start, after = bounds(word)
        is_blank = (after - start == 1) & (data[start] == _BLANK)
        if is_blank and not runs.drops_lone_blanks:
            is_blank = after < end and not cuts_from(cuts, after) & 1
        words[kept], kept = word, kept + (not is_blank)
    return kept


@kernel
def split_runs(
    runs: Runs, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = i = 0
    while i < count:
        if spans[i] & WHOLE:
            out[n], n, i = spans[i], n + 1, i + 1
            continue
        base, first, closed, unseen = spans[i] >> 32, n, 0, -1
        i = join_spans(spans, i, count, work.cuts)
        end = spans[i - 1] & END
        # Each window after the first starts with the last character of the one before.
        while base < end:
            size, lead_bytes, dropped, leading, apart = classify(
                runs.classes, data, base, end, runs.dropped, runs.leading, runs.apart
            )
            kept = below(size) & ~dropped
            for byte in runs.joined:
                leading &= ~(between(data, base, byte, byte) << 1)
            cuts = leading | (leading << 1 if runs.alone else 0) | apart ^ apart << 1
            if runs.single_digits:
                digits = between(data, base, 0x30, 0x39)
                cuts |= digits | digits << 1
            if runs.letters_apart:
                letters = between(data, base, 0x41, 0x5A) | between(data, base, 0x61, 0x7A)
                others = (
                    between(data, base, 0, 0x7F) & ~letters & ~between(data, base, _BLANK, _BLANK)
                )
                cuts |= letters & others << 1 | others & letters << 1
            edges = (cuts | cuts_from(work.cuts, base) | kept ^ kept << 1) & lead_bytes & unseen
            n = list_bits(edges & kept, base, out, n)
            closed = list_bits(edges & kept << 1, base, work.ends, closed)
            base, unseen = end if base + size == end else base + highest_bit(lead_bytes), -2
        work.ends[closed] = end
        for word in range(first, n):
            out[word] = span(out[word], work.ends[word - first])
        if runs.drops_inner_blanks:
            n = first + _drop_blanks(runs, data, work.cuts, out[first:n], end)
    return n
