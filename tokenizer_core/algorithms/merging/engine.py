"""The one pair-merging engine: BPE, WordPiece, phrases, extension and Unigram's seed all use it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.merging import kernel as merging
from tokenizer_core.algorithms.merging import state
from tokenizer_core.algorithms.merging.bans import Bans
from tokenizer_core.algorithms.merging.state import Gathering, Index, Ranking, Rule, Text
from tokenizer_core.kernels.arrays import Ints, Longs, aligned_zeros, with_room
from tokenizer_core.kernels.strings import Strings

UNMERGEABLE = 2**29  # As a width: beyond any limit.
_SWEEP_AT = 1.5  # Places held for each cell, before those that were merged away are swept out.
_PAUSE_EVERY = 2000  # Merges. Python then runs, and can act on Ctrl-C.


class Choice(NamedTuple):
    """How merges are chosen. By default as Hugging Face does: by count, then by the lowest ids."""

    min_gain: float | None = None  # If given, by the gain in log-likelihood, while above this.
    ties_by_spelling: bool = False
    max_width: int | None = None
    marker: str = ""  # Leads every token that is not the first of its word.
    banned: Sequence[str] = ()  # No new token's text holds one of these.


def weighted_text(cells: Ints, word_ends: Longs, counts: Longs) -> Text:
    changes = np.flatnonzero(np.diff(counts))
    run_ends = np.append(word_ends[changes], len(cells))
    run_counts = np.append(counts[changes], counts[-1:] if len(counts) else 0)
    blocks = np.arange(0, len(cells), 1 << state.BLOCK_BITS)
    return Text(cells, run_ends, run_counts, np.searchsorted(run_ends, blocks, side="right"))


def _rule(choice: Choice, text: Text) -> tuple[Rule, int]:
    """The rule, and a score that no pair exceeds."""
    total = max(int(np.dot(np.diff(text.run_ends, prepend=0), text.run_counts)), 1)
    shared = min(choice.max_width or UNMERGEABLE, UNMERGEABLE - 1), len(choice.marker.encode())
    if choice.min_gain is None:
        return Rule(False, choice.ties_by_spelling, 2, 2, 0.0, *shared), total + 2
    # Coarse enough that rounding errors in a gain of nothing stay below one unit.
    unit = 2.0**42 / total
    least = int(min(choice.min_gain * unit, 2.0**61)) + 1
    return Rule(True, choice.ties_by_spelling, 1, least, unit, *shared), max(2**48, 2 * least)


def _slots(entries: int, dtype: type) -> np.ndarray:
    return aligned_zeros(1 << (2 * entries - 1).bit_length(), dtype)


def learn_merges(
    text: Text, tokens: list[str], texts: Strings, widths: Ints, wanted: int, choice: Choice
) -> Longs:
    """Up to `wanted` rows of (left id, right id, count). Row r makes the id len(tokens) + r.

    `texts` are what the tokens stand for. The text's cells are used up. No new token is spelt like
    an earlier one.
    """
    size, known = len(text.cells), len(tokens)
    limit = known + min(wanted, size)
    rule, top_score = _rule(choice, text)
    progress, records = np.zeros(1, state.PROGRESS), np.zeros(limit, state.TOKEN)
    progress["tokens"], progress["bar"] = known, top_score
    records["cells"], records["width"][:known] = 1, widths
    room = 1 << (8 * limit + size // 16).bit_length()
    sweep_at = int(_SWEEP_AT * size)
    places = np.empty(sweep_at + 2 * size + 1, np.int32)
    index = Index(np.zeros(room, state.PAIR), _slots(room, np.int32), places, records, progress)

    spelt = Strings.from_bytes([token.encode() for token in tokens])
    ranking = Ranking(
        *_queue(room),
        with_room(spelt.data, len(spelt.data), len(spelt.data) + 64 * limit),
        with_room(spelt.offsets, known + 1, limit + 2),
        _slots(limit, np.int64),
    )
    bans = Bans.of(choice.banned, texts, limit)
    tallies = np.zeros(2 * limit + 4, state.TALLY)
    gathering = Gathering(tallies, np.empty(2 * limit + 6, np.int32), np.empty(3 * size, np.int32))
    starts, merges = np.zeros(known + 2, np.int64), np.zeros(3 * limit, np.int64)
    merging.group_places(text, index, ranking, starts)

    while (done := int(progress["tokens"][0])) < limit:
        until = min(done + _PAUSE_EVERY, limit)
        if choice.banned:  # A new token's text is no longer than its spelling.
            bans = bans.with_room(len(texts.data) + len(ranking.spellings))
        outcome = merging.merge_pairs(
            text, index, ranking, gathering, rule, bans, starts, sweep_at, until, merges
        )
        if outcome == merging.FINISHED:
            break
        if outcome == merging.NEEDS_SPELLINGS:
            spellings = ranking.spellings
            ranking = ranking._replace(
                spellings=with_room(spellings, len(spellings), len(spellings) + 1)
            )
        elif outcome != merging.PAUSED:
            index, ranking = _make_room(text, index, ranking, rule, outcome == merging.NEEDS_SWEEP)
        if outcome != merging.PAUSED:
            progress["queued"] = -1  # The queue has lost a pair, or they have new numbers.
    return merges[3 * known : 3 * progress["tokens"][0]].reshape(-1, 3)


def _queue(room: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(room, state.QUEUED), np.empty(room, state.RANKED)


def _make_room(
    text: Text, index: Index, ranking: Ranking, rule: Rule, check_places: bool
) -> tuple[Index, Ranking]:
    pairs, used = index.pairs, int(index.progress["pairs"][0])
    alive = np.count_nonzero(pairs["count"][:used] >= rule.least_count)
    if 3 * (alive + 2 * len(index.tokens)) > 2 * len(pairs):
        pairs = with_room(pairs, used, len(pairs) + 1)
    index = index._replace(pairs=pairs, slots=_slots(len(pairs), np.int32))
    state.sweep(text, index, rule.least_count, check_places)
    queue, ranked = _queue(len(pairs))
    return index, ranking._replace(queue=queue, ranked=ranked)
