"""What the tokens of any tokenizer stand for, whether or not our kernels can run it."""

import json

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model import BYTE_LETTERS, BYTE_TOKENS, Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.text.rules import Rules


def spelling_of(tokenizer: AnyTokenizer) -> Spelling:
    """For one that the library runs, the model is an outline: fit to read, and not to encode."""
    if isinstance(tokenizer, Codec):
        return tokenizer.spelling
    content = tokenizer.content
    named, ids = tokenizer.tokens, tokenizer.ids
    added = [token for token in content.get("added_tokens", []) if token["content"] in ids]
    gaps = [i for i in range(tokenizer.vocab_size) if i not in named]
    steps = json.dumps([content.get(step) for step in ("pre_tokenizer", "decoder")])
    byte_level = '"ByteLevel"' in steps and ids.keys() >= set(BYTE_LETTERS.values())
    kind = content["model"].get("type", "BPE").lower()
    outline = Model.model_construct(
        algorithm="word" if kind == "wordlevel" else kind,
        rules=Rules(name="raw" if json.dumps("▁") in steps else "pattern"),
        tokens=[named.get(i, "") for i in range(tokenizer.vocab_size)],
        special_ids=[ids[token["content"]] for token in added if token["special"]] + gaps,
        added_ids=[ids[token["content"]] for token in added if not token["special"]],
        unk_id=tokenizer.unk_id,
        byte_level=byte_level,
        byte_fallback=not byte_level and ids.keys() >= set(BYTE_TOKENS),
    )
    return Spelling(outline)
