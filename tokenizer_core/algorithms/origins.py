"""What each token of an extended or shrunk model was in the model that it came from."""

from itertools import count

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.encoding.encoder import Request
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.strings import Strings


def old_ids(base: Model, model: Model) -> list[list[int]]:
    """For each id: the same token's in `base`, or else the ids that spell it there.

    Only a token that the base cannot spell at all, such as a space that it drops, has none.
    """
    known, spelling = dict(zip(base.tokens, count())), Spelling(model)
    found = {i: [known[token]] for i, token in enumerate(model.tokens) if token in known}
    merges = [merge for merge in model.merges if merge[2] not in found]
    others = sorted({*range(len(model.tokens))} - found.keys() - {merge[2] for merge in merges})
    if others and base.traits.whole_words:
        found |= {i: [base.unk_id or 0] for i in others}
    elif others:
        encoder, fixed = Codec(base).encoder, set(model.fixed_ids)
        # A named token is any text. A learnt one is a word, before which no space may be put.
        named, learnt = [i for i in others if i in fixed], [i for i in others if i not in fixed]
        for some, split in (named, encoder.split), (learnt, encoder.as_words):
            texts = Strings.from_bytes([spelling.texts[i] for i in some])
            lists = encoder.encode_words(split(texts), Request()).to_arrow().to_pylist()
            found |= zip(some, lists, strict=True)
    for left, right, merged in merges:  # A token may hold part of a character, and be no text.
        found[merged] = found[left] + found[right]
    return [found[i] for i in range(len(model.tokens))]
