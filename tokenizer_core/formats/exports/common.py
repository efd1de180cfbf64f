"""What several formats need to know of a model."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from tokenizer_core.formats.exports import InexpressibleError
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.models.model import Model
from tokenizer_core.models.spelling import Spelling
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for

LITERAL_MARK = "text that holds ▁ (U+2581), which it reads as a space"


def refuse(conflicts: Iterable[tuple[object, str]]) -> None:
    for conflict, reason in conflicts:
        if conflict:
            raise InexpressibleError(reason)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def single_words(rules: Rules, texts: list[str]) -> list[str]:
    """The texts that splitting leaves in one piece, which a model could therefore look up."""
    if not texts:
        return []
    words = splitter_for(rules).split(Strings.from_texts(texts))
    return [text for text, count in zip(texts, np.diff(words.firsts), strict=True) if count == 1]


def unigram_scores(model: Model) -> list[float]:
    """The scores, with each reserved token's so low that spelling it out always wins.

    That lowers the score of an unknown character too, which is harmless: no piece holds one.
    """
    tokens, reserved = model.tokens, Spelling(model).unspellable | {model.unk_id}
    pieces = {token for i, token in enumerate(tokens) if i not in reserved}
    if not pieces.issuperset("".join(pieces)):
        raise InexpressibleError("a piece holds a character that is no piece. Train it again.")
    lowest = min(model.scores)
    return [
        lowest * len(tokens[i]) - 1 if i in reserved else score
        for i, score in enumerate(model.scores)
    ]
