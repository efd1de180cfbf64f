"""What the report says of a run's tokens."""

from typing import Any

import numpy as np

from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.reporting import plots
from tokenizer_core.reporting.usage import TokenUses

_LISTED = 12
_LONGEST_PLOTTED = 16
_LONGEST_SHOWN = 60
_MOST_MEASURED = 300_000


def shown(spelling: Spelling, token: int) -> str:
    """A token for a page. A stray byte is a lone surrogate, which no text can be taken for."""
    text = spelling.model.tokens[token]
    if spelling.model.byte_level or token in spelling.byte_ids:
        text = spelling.texts[token].decode(errors="surrogateescape")
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"


def _sizes(spelling: Spelling, ids: Array) -> Array:
    if not spelling.model.traits.whole_words:
        return spelling.sizes[ids]
    # A word vocabulary grows with the corpus, so only these of its words are looked at.
    words = map(spelling.model.tokens.__getitem__, ids.tolist())
    return np.fromiter(map(len, map(str.encode, words)), np.int64, len(ids))


def token_figures(spelling: Spelling, usage: TokenUses) -> dict[str, Any]:
    model, uses = spelling.model, usage.uses

    def listed(ids: Array) -> list[tuple[int, str, int]]:
        return [(i, shown(spelling, i), int(uses[i])) for i in ids[:_LISTED].tolist()]

    ordinary = np.delete(np.arange(len(uses)), model.special_ids)
    used = ordinary[uses[ordinary] > 0]
    # A byte is there in case it is needed, so it is no news that one is not.
    learnt = np.delete(np.arange(len(uses)), model.special_ids + spelling.byte_ids)[::-1]
    step = len(ordinary) // _MOST_MEASURED + 1

    def lengths(ids: Array, weights: Array | None, name: str, colour: str) -> str:
        sizes = np.clip(_sizes(spelling, ids), 1, _LONGEST_PLOTTED)
        counts = np.bincount(sizes - 1, weights, _LONGEST_PLOTTED)
        return plots.lengths((counts / max(counts.sum(), 1)).tolist(), name, colour)

    return {
        "vocab_size": len(uses),
        "words": usage.words,
        "counted": int(uses.sum()),
        "step": step,
        "unused": len(ordinary) - len(used),
        "most_used": listed(used[np.argsort(-uses[used], kind="stable")]),
        "least_used": listed(learnt[np.argsort(uses[learnt], kind="stable")]),
        "vocabulary_lengths": lengths(
            ordinary[::step], None, "share of the vocabulary", plots.BLUE
        ),
        "text_lengths": lengths(used, uses[used], "share of the text's tokens", plots.ORANGE),
        "passages": [[shown(spelling, i) for i in passage] for passage in usage.passages],
    }
