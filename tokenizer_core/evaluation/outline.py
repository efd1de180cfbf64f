"""What the tokens of any tokenizer stand for, whether or not our kernels can run it."""

import json
from typing import Any

from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.models.model import BYTE_LETTERS, BYTE_TOKENS, Model
from tokenizer_core.models.spelling import Spelling
from tokenizer_core.text.rules import Rules
from tokenizer_core.tokenizer import Tokenizer

AnyTokenizer = Tokenizer | LibraryTokenizer


def spelling_of(tokenizer: AnyTokenizer) -> Spelling:
    """For one that the library runs, the model is an outline: fit to read, and not to encode."""
    if isinstance(tokenizer, Tokenizer):
        return tokenizer.encoder.spelling
    content: dict[str, Any] = tokenizer.content
    named, ids, model = tokenizer.tokens, tokenizer.ids, content["model"]
    added = [token for token in content.get("added_tokens", []) if token["content"] in ids]
    gaps = [i for i in range(tokenizer.vocab_size) if i not in named]
    steps = json.dumps([content.get(step) for step in ("pre_tokenizer", "decoder")])
    byte_level = '"ByteLevel"' in steps and ids.keys() >= set(BYTE_LETTERS.values())
    kind = model.get("type", "BPE").lower()
    outline = Model.model_construct(
        algorithm="word" if kind == "wordlevel" else kind,
        rules=Rules(name="raw" if json.dumps("▁") in steps else "pattern"),
        tokens=[named.get(i, "") for i in range(tokenizer.vocab_size)],
        special_ids=[ids[token["content"]] for token in added if token["special"]] + gaps,
        added_ids=[ids[token["content"]] for token in added if not token["special"]],
        unk_id=model.get("unk_id", ids.get(model.get("unk_token"))),
        byte_level=byte_level,
        byte_fallback=not byte_level and ids.keys() >= set(BYTE_TOKENS),
    )
    return Spelling(outline)
