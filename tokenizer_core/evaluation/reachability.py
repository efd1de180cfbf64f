"""Tokens that a model holds but can never give."""

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.encoding.structure import missed_ids
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.text.rules import Rules


def unreachable_ids(tokenizer: Codec) -> list[int]:
    """Tokens whose own text, as one word, encodes to something else.

    BPE and Unigram then give them inside no longer word either. The other algorithms take the
    longest match, and so have none.
    """
    encoder = tokenizer.encoder
    model, spelling = encoder.model, encoder.spelling
    algorithm = ALGORITHMS[model.algorithm]
    if algorithm.reaches_every_token:
        return []
    ending = spelling.ending_words
    skipped = {*model.fixed_ids, *spelling.byte_ids, *ending}
    inner = [i for i in range(len(model.tokens)) if i not in skipped]
    texts, inner_encoder = spelling.texts, encoder
    if model.byte_level:
        # Spelt in byte letters, even a token that holds part of a character is valid text.
        letters = {"byte_level": False, "rules": Rules(name="whitespace"), "added_ids": []}
        texts = [token.encode() for token in model.tokens]
        inner_encoder = algorithm.encoder(Spelling(model.model_copy(update=letters)))
    elif ending:
        unended = {"word_end_id": None, "special_ids": [*model.special_ids, model.word_end_id]}
        inner_encoder = algorithm.encoder(Spelling(model.model_copy(update=unended)))
    last = [i for i in ending if texts[i]]
    return sorted(missed_ids(inner_encoder, texts, inner) + missed_ids(encoder, texts, last))
