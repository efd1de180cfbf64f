"""A tokenizer's scores on a reference text."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.evaluation.reachability import unreachable_ids
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.kernels.arrays import Ids, Longs
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.models.encoder import NO_ID, Encoder, Request
from tokenizer_core.models.offsets import _locate
from tokenizer_core.models.spelling import Spelling
from tokenizer_core.tokenizer import Tokenizer

RENYI_ORDER = 2.5


class Scores(NamedTuple):
    """The two rates are shares of the tokens given. The last two count vocabulary entries."""

    vocab_size: int
    tokens: int
    bytes_per_token: float
    tokens_per_word: float
    boundary_precision: float
    boundary_recall: float
    unknown_rate: float
    byte_fallback_rate: float
    renyi_efficiency: float
    unused_tokens: int
    unreachable_tokens: int


def score(tokenizer: Tokenizer, reference: Reference, gold: Reference | None = None) -> Scores:
    """Boundaries are judged on `gold` if it is given, and all else on `reference`."""
    model, encoder = tokenizer.model, tokenizer._encoder
    ids, ends = _ids_and_ends(encoder, reference.texts)
    if gold:
        _, ends = _ids_and_ends(encoder, gold.texts)
    uses, total = np.bincount(ids, minlength=tokenizer.vocab_size), max(len(ids), 1)
    unused = uses == 0
    unused[model.special_ids] = False
    precision, recall = (gold or reference).agreement(ends)
    return Scores(
        vocab_size=tokenizer.vocab_size,
        tokens=len(ids),
        bytes_per_token=len(reference.texts.data) / len(ids) if len(ids) else float("nan"),
        tokens_per_word=len(ids) / reference.words,
        boundary_precision=precision,
        boundary_recall=recall,
        unknown_rate=0.0 if model.unk_id is None else int(uses[model.unk_id]) / total,
        byte_fallback_rate=int(uses[_fallback_ids(encoder.spelling)].sum()) / total,
        renyi_efficiency=_renyi_efficiency(uses),
        unused_tokens=int(unused.sum()),
        unreachable_tokens=len(unreachable_ids(encoder)),
    )


def _ids_and_ends(encoder: Encoder, texts: Strings) -> tuple[Ids, Longs]:
    """Every token, and the byte at which it ends in the texts laid end to end."""
    unk_id = NO_ID if encoder.model.unk_id is None else encoder.model.unk_id
    all_ids, all_ends = [], []
    for first, batch in batches(texts):
        words = encoder.split(batch)
        each_word = words._replace(firsts=np.arange(len(words.spans) + 1))
        ids, firsts = encoder.encode_words(each_word, Request())
        edges = np.empty(2 * len(ids), np.int64)
        _locate(words.data, words.spans, ids, firsts, encoder.spelling.sizes, unk_id, edges)
        ends = words.edits.backward(edges[1::2]) if words.edits else edges[1::2]
        if encoder.is_raw:  # Each text was given a space before it.
            spaces = np.cumsum(np.diff(batch.offsets) > 0)
            ends = ends - np.repeat(spaces, np.diff(firsts[words.firsts]))
        all_ids.append(ids)
        all_ends.append(np.maximum(ends, 0) + texts.offsets[first])
    return np.concatenate(all_ids), np.concatenate(all_ends)


def _fallback_ids(spelling: Spelling) -> list[int]:
    """A fallback's byte tokens, or the byte-level tokens that hold part of a character."""
    if not spelling.model.byte_level:
        return spelling.byte_ids
    texts = enumerate(spelling.texts)
    return [i for i, text in texts if text.decode(errors="ignore").encode() != text]


def _renyi_efficiency(uses: Longs) -> float:
    """The entropy of the tokens' shares, over the most that a vocabulary of this size allows."""
    if np.count_nonzero(uses) < 2:
        return 0.0
    entropy = np.log(np.sum((uses / uses.sum()) ** RENYI_ORDER)) / (1 - RENYI_ORDER)
    return float(entropy / np.log(len(uses)))
