"""jieba's hidden Markov model, which joins characters that no dictionary word covers.

Each character Begins a word, is in its Middle, Ends it, or is a Single. Sums are taken in jieba's
order and ties go its way (to the later letter), so that the words are exactly its own.
"""

import pickle
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Floats
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import choose
from tokenizer_core.kernels.utf8 import char_at
from tokenizer_core.text.characters import JIEBA_HAN_FIRST, JIEBA_HAN_LAST

B, M, E, S = range(4)
HAN_BYTES = 3
_IMPOSSIBLE = -3.14e100
_STEP, _EMIT = 4, 20  # The table: 4 starts, 4 x 4 steps, then 4 emissions for each character.


def jieba_file(name: str) -> Path:
    """Found without importing jieba, which takes longer than most texts do."""
    spec = find_spec("jieba")
    assert spec and spec.origin
    return Path(spec.origin).parent / name


def hmm_table() -> Floats:
    start, step, emit = (
        pickle.loads(jieba_file(f"finalseg/prob_{name}.p").read_bytes())
        for name in ("start", "trans", "emit")
    )
    han = map(chr, range(JIEBA_HAN_FIRST, JIEBA_HAN_LAST + 1))
    return np.array(
        [start[state] for state in "BMES"]
        + [step[before].get(state, _IMPOSSIBLE) for before in "BMES" for state in "BMES"]
        + [emit[state].get(char, _IMPOSSIBLE) for char in han for state in "BMES"]
    )


def emissions_in(table: Floats) -> Floats:
    """A view with a row for each character from JIEBA_HAN_FIRST, and a column for each state."""
    return table[_EMIT:].reshape(-1, 4)


@inline
def _emissions(data: Bytes, at: int) -> int:
    return _EMIT + 4 * (char_at(data, at)[0] - JIEBA_HAN_FIRST)


@inline
def _better(
    table: Floats, emit: int, state: int, a: int, via_a: float, b: int, via_b: float
) -> tuple[float, int]:
    """The state's score by the better of two states before it (b on a tie), and that choice."""
    via_a = via_a + table[_STEP + 4 * a + state] + table[emit + state]
    via_b = via_b + table[_STEP + 4 * b + state] + table[emit + state]
    return max(via_a, via_b), choose(via_b >= via_a, b, a) << 2 * state


@inline
def mark_word_ends(table: Floats, data: Bytes, start: int, end: int, marks: Array) -> None:
    """For each Han character of data[start:end], set marks[its start] to whether it ends a word."""
    emit = _emissions(data, start)
    b, m = table[B] + table[emit + B], table[M] + table[emit + M]
    e, s = table[E] + table[emit + E], table[S] + table[emit + S]
    for at in range(start + HAN_BYTES, end, HAN_BYTES):
        emit = _emissions(data, at)
        next_b, before_b = _better(table, emit, B, E, e, S, s)
        next_m, before_m = _better(table, emit, M, B, b, M, m)
        next_e, before_e = _better(table, emit, E, B, b, M, m)
        next_s, before_s = _better(table, emit, S, E, e, S, s)
        marks[at] = before_b | before_m | before_e | before_s
        b, m, e, s = next_b, next_m, next_e, next_s
    state = S if s >= e else E
    for at in range(end - HAN_BYTES, start - 1, -HAN_BYTES):
        before = marks[at] >> 2 * state & 3
        marks[at], state = state >= E, before
