"""New tokens for a finished model: the characters that it lacks, and merges of its own tokens."""

from collections.abc import Callable

import numpy as np

from tokenizer_core.algorithms.encoding.encoder import Encoder
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import character_counts
from tokenizer_core.algorithms.merging.engine import Choice
from tokenizer_core.algorithms.merging.growing import Grown, grow
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords, split_again
from tokenizer_core.algorithms.model import SPACE_MARK, Model
from tokenizer_core.algorithms.renumbering import with_only
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for

# A SentencePiece model takes a line of Chinese as one word. Its own tokens were learnt inside
# runs of one script, and the new ones likewise stop at digits and at the end of a clause.
_FINER = Rules(name="pattern", dialect="qwen3.5")


def _missing_characters(base: Model, pieces: WeightedWords, banned: list[str]) -> dict[str, int]:
    """With their counts, the commonest first. One byte takes one id already."""
    if base.byte_level:
        return {}
    counts, known = character_counts(pieces), set(base.tokens)
    known.update(banned if base.byte_fallback else ())
    counts[: 128 if base.byte_fallback else 0] = 0
    if base.rules.name == "raw":
        counts[[ord(" "), ord(SPACE_MARK)]] = 0
    codes = np.flatnonzero(counts)
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    return {chr(code): int(counts[code]) for code in codes if chr(code) not in known}


def grow_further(
    base: Model,
    encoder_type: Callable[..., Encoder],
    pieces: WeightedWords,
    wanted: int,
    longest: int | None,
    training: Training,
) -> Grown:
    """Up to `wanted` new tokens, each of which saves more ids than any that was left out.

    A character that would be unknown comes before any merge, since text is lost without it.
    """
    if base.rules.is_imported_raw:
        pieces = split_again(splitter_for(_FINER), pieces)
    missing = dict(list(_missing_characters(base, pieces, training.banned).items())[:wanted])
    scores = base.scores and base.scores + [min(base.scores)] * len(missing)
    start = base.model_copy(update={"tokens": [*base.tokens, *missing], "scores": scores})
    choice = Choice(ties_by_spelling=not base.byte_level, max_width=longest, banned=training.banned)
    room = wanted if base.byte_fallback else wanted - len(missing)
    model, merge_counts = grow(start, encoder_type, pieces, room, choice, training.workers)
    counts = np.concatenate([np.array(list(missing.values()), np.int64), merge_counts])
    if len(counts) <= wanted:
        return Grown(model, counts)
    # A merge is no commoner than its parts, and follows them, so they are never left out for it.
    saved = counts.copy()
    saved[: len(missing)] *= np.array([len(char.encode()) - 1 for char in missing])
    chosen = np.sort(np.argsort(-saved, kind="stable")[:wanted])
    kept = [*range(len(base.tokens)), *(chosen + len(base.tokens)).tolist()]
    unscored = with_only(model.model_copy(update={"scores": []}), kept)
    return Grown(unscored.model_copy(update={"scores": base.scores}), counts[chosen])
