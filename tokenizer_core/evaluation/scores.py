"""A tokenizer's scores on a reference text."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.encoding.offsets import locate_tokens
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.evaluation.outline import spelling_of
from tokenizer_core.evaluation.reachability import unreachable_ids
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.kernels.arrays import Ids, Longs
from tokenizer_core.kernels.strings import Strings, batches

RENYI_ORDER = 2.5


class Scores(NamedTuple):
    """The two rates are shares of the tokens given. The last two count vocabulary entries.

    None stands where a score cannot be had of this tokenizer.
    """

    vocab_size: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float
    boundary_precision: float | None
    boundary_recall: float | None
    unknown_rate: float
    byte_fallback_rate: float
    renyi_efficiency: float
    unused_tokens: int
    unreachable_tokens: int | None


def score(tokenizer: AnyTokenizer, reference: Reference, gold: Reference | None = None) -> Scores:
    """Boundaries are judged on `gold` if it is given, and all else on `reference`."""
    spelling = spelling_of(tokenizer)
    model = spelling.model
    ids, ends = ids_and_ends(tokenizer, reference.texts)
    if gold:
        _, ends = ids_and_ends(tokenizer, gold.texts)
    uses, total = np.bincount(ids, minlength=tokenizer.vocab_size), max(len(ids), 1)
    unused = uses == 0
    unused[model.special_ids] = False
    precision, recall = (None, None) if ends is None else (gold or reference).agreement(ends)
    unreachable = len(unreachable_ids(tokenizer)) if isinstance(tokenizer, Codec) else None
    return Scores(
        vocab_size=tokenizer.vocab_size,
        tokens=len(ids),
        bytes_per_token=len(reference.texts.data) / len(ids) if len(ids) else None,
        tokens_per_word=len(ids) / reference.words,
        boundary_precision=precision,
        boundary_recall=recall,
        unknown_rate=0.0 if model.unk_id is None else int(uses[model.unk_id]) / total,
        byte_fallback_rate=int(uses[_fallback_ids(spelling)].sum()) / total,
        renyi_efficiency=_renyi_efficiency(uses),
        unused_tokens=int(unused.sum()),
        unreachable_tokens=unreachable,
    )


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


def ids_and_ends(tokenizer: AnyTokenizer, texts: Strings) -> tuple[Ids, Longs | None]:
    """Every token, and the byte at which it ends in the texts laid end to end.

    There are no ends where tokenizers 1.x does the encoding, since it gives no offsets.
    """
    all_ids, all_ends = [], []
    for first, batch in batches(texts):
        if isinstance(tokenizer, LibraryTokenizer):
            ids, ends = _by_library(tokenizer, batch)
        else:
            ids, edges = locate_tokens(tokenizer.encoder, batch)
            ends = edges[1::2]
        if ends is None:
            return tokenizer.encode_texts(texts).ids, None
        all_ids.append(ids)
        all_ends.append(ends + texts.offsets[first])
    return np.concatenate(all_ids), np.concatenate(all_ends)


def _by_library(tokenizer: LibraryTokenizer, texts: Strings) -> tuple[Ids, Longs | None]:
    strings = texts.to_arrow().to_pylist()
    with tokenizer.errors_named():
        found = tokenizer.text_only.encode_batch(strings, add_special_tokens=False)
    ids = np.array([i for encoding in found for i in encoding.ids], np.uint32)
    if not hasattr(found[0], "offsets"):
        return ids, None
    char_starts = np.append(np.flatnonzero(texts.data & 0xC0 != 0x80), len(texts.data))
    ends = np.array([end for encoding in found for _, end in encoding.offsets], np.int64)
    ends += np.repeat(np.searchsorted(char_starts, texts.offsets[:-1]), list(map(len, found)))
    return ids, char_starts[ends]
