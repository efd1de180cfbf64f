"""tiktoken and SentencePiece keep no merges: they join any two neighbours that spell a token."""

import numpy as np

from tokenizer_core.algorithms.bpe.encoder import BpeEncoder
from tokenizer_core.algorithms.encoding.encoder import Request
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.rules import Rules


def check_ids_are_ranks(model: Model, ids: list[int]) -> None:
    """Refuse unless joining by the lowest of these ids does what the merges do.

    Two neighbours that spell a token are what that token's text alone comes to. So it is enough
    that ids rise with the merges, and that each token encodes to itself.
    """
    merged = [both for _, _, both in model.merges]
    if merged != sorted(merged):
        raise InexpressibleError("its ids are not in the order of its merges. Use --format hf.")
    # Over letters, since a token's bytes need not be whole characters.
    letters = Model.model_construct(
        algorithm="bpe", rules=Rules(name="whitespace"), tokens=model.tokens, merges=model.merges
    )
    encoder = BpeEncoder(Spelling(letters))
    tokens = Strings.from_texts([model.tokens[i] for i in ids])
    found, offsets = encoder.encode_words(encoder.as_words(tokens), Request())
    parts = np.diff(offsets)
    # Three parts are never joined, so only a look-up of the whole word finds such a token.
    sound = (parts == 1) & (found[offsets[:-1]] == ids) | (parts > 2) & model.whole_words_first
    if not sound.all():
        raise InexpressibleError(
            f"its token {model.tokens[ids[sound.argmin()]]!r} does not encode to itself, "
            "which a format without merges needs. Use --format hf."
        )
