"""Segmenters that look at one character at a time: whitespace, punctuation, bert, char and raw."""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.machine import highest_bit
from tokenizer_core.kernels.spans import END, WHOLE, span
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
from tokenizer_core.text.windows import below, classify, cuts_from, join_spans, list_bits


class Runs(NamedTuple):
    """Each rule is a set of character classes."""

    classes: Array
    dropped: int = 0
    leading: int = 0  # Starts a word,
    alone: bool = False  # and perhaps ends it too.
    apart: int = 0  # Its members never share a word with other characters.

    @staticmethod
    def of(name: str) -> "Runs":
        return {
            "whitespace": Runs(classes(), dropped=PYTHON_SPACE),
            "punctuation": Runs(classes(), dropped=SPACE, apart=WORD),
            "bert": Runs(classes(), dropped=SPACE, leading=BERT_ALONE, alone=True),
            "char": Runs(classes(), dropped=PYTHON_SPACE, leading=ANY, alone=True),
            "raw": Runs(classes(), leading=BLANK),
        }[name]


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
            cuts = leading | (leading << 1 if runs.alone else 0) | apart ^ apart << 1
            edges = (cuts | cuts_from(work.cuts, base) | kept ^ kept << 1) & lead_bytes & unseen
            n = list_bits(edges & kept, base, out, n)
            closed = list_bits(edges & kept << 1, base, work.ends, closed)
            base, unseen = end if base + size == end else base + highest_bit(lead_bytes), -2
        work.ends[closed] = end
        for word in range(first, n):
            out[word] = span(out[word], work.ends[word - first])
    return n
