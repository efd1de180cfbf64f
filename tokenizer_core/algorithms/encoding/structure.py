"""Which tokens a model needs, and which it can give, where no token is built from others."""

import numpy as np

from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.kernels.arrays import Array, Longs
from tokenizer_core.kernels.strings import Strings


def missed_ids(encoder: Encoder, texts: list[bytes], wanted: list[int]) -> list[int]:
    """Those of the wanted tokens whose text, as one word, encodes to something else."""
    if not wanted:
        return []
    words = encoder.as_words(Strings.from_bytes([texts[i] for i in wanted]))
    ids, offsets = encoder.encode_words(words, Request())
    tokens = np.array(wanted)
    return tokens[(np.diff(offsets) != 1) | (ids[offsets[:-1]] != tokens)].tolist()


def flat_structure(encoder: Encoder, reaches_every_token: bool) -> tuple[Longs, Array, Array]:
    """The fields of a `Structure`. A token that single characters cannot spell counts as one."""
    spelling, tokens = encoder.spelling, encoder.model.tokens
    mark, known = encoder.model.traits.continuation, spelling.ids.keys()

    def is_needed(token: str) -> bool:
        body = token.removeprefix(mark) or token
        letters = {token[: len(token) - len(body) + 1], *(mark + char for char in body[1:])}
        return len(body) == 1 or not known >= letters

    is_alphabet = np.fromiter(map(is_needed, tokens), np.bool_, len(tokens))
    is_alphabet[spelling.byte_ids] = True
    is_reachable = np.ones(len(tokens), np.bool_)
    if not reaches_every_token:
        pieces = np.flatnonzero(~is_alphabet).tolist()
        is_reachable[missed_ids(encoder, spelling.texts, pieces)] = False
    return np.full((len(tokens), 2), -1), is_alphabet, is_reachable
