"""What each token of a model stands for in a text."""

from functools import cached_property
from itertools import count
from operator import itemgetter

import numpy as np

from tokenizer_core.algorithms.model import BYTE_LETTERS, BYTE_TOKENS, SPACE_MARK, Model
from tokenizer_core.kernels.arrays import Longs, running_total
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import code_points

_LETTER_BYTES = np.zeros(512, np.uint8)
_LETTER_BYTES[list(map(ord, BYTE_LETTERS.values()))] = list(BYTE_LETTERS)


class Spelling:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.model.tokens, count()))

    @cached_property
    def byte_ids(self) -> list[int]:
        """The token of each of the 256 bytes, if the model has them."""
        if self.model.byte_level:
            return [self.ids[BYTE_LETTERS[byte]] for byte in range(256)]
        return [self.ids[token] for token in BYTE_TOKENS] if self.model.byte_fallback else []

    @cached_property
    def unspellable(self) -> set[int]:
        """Tokens that are not reached by putting a word's characters together."""
        model = self.model
        fixed = set(model.fixed_ids)
        if model.byte_level:  # An imported file may list a token of its own as added, too.
            return fixed - {*self.byte_ids} - fixed.intersection(map(itemgetter(2), model.merges))
        return fixed.union(self.byte_ids)

    @property
    def reserved_tokens(self) -> list[str]:
        """Tokens that no text gives unless it is asked to."""
        ids = self.unspellable - {*self.model.added_ids, *self.model.verbatim_ids}
        return [self.model.tokens[i] for i in sorted(ids)]

    @cached_property
    def ending_words(self) -> set[int]:
        """Tokens that end in the end-of-word symbol, and not just in text that looks like it."""
        if self.model.word_end_id is None:
            return set()
        ending = {self.model.word_end_id}
        for _, right, merged in self.model.merges:
            if right in ending:
                ending.add(merged)
        return ending

    @cached_property
    def texts(self) -> list[bytes]:
        """The bytes of text that each token covers."""
        model, tokens = self.model, self.model.tokens
        if model.byte_level:
            # A fixed token may hold any character, and is put right below.
            letters = code_points("".join(tokens))
            offsets = running_total(np.fromiter(map(len, tokens), np.int64, len(tokens)))
            texts = Strings(_LETTER_BYTES.take(letters, mode="clip"), offsets).to_bytes()
        elif mark := model.traits.continuation:
            texts = [(t.removeprefix(mark) or t).encode() for t in tokens]
        elif model.rules.name == "raw":
            texts = [token.replace(SPACE_MARK, " ").encode() for token in tokens]
        else:
            texts = [token.encode() for token in tokens]
        if model.word_end_id is not None:
            symbol = texts[model.word_end_id]
            for i in self.ending_words:
                texts[i] = texts[i].removesuffix(symbol)
        for i in self.unspellable:
            texts[i] = tokens[i].encode()
        for byte, i in enumerate(self.byte_ids):
            texts[i] = bytes([byte])
        return texts

    @cached_property
    def column(self) -> Strings:
        return Strings.from_bytes(self.texts)

    @cached_property
    def sizes(self) -> Longs:
        return np.diff(self.column.offsets)

    @cached_property
    def readable(self) -> list[str]:
        """Tokens as people read them: 纽约, not çº½çº¦; a stray byte is <0xE7>."""
        if not self.model.byte_level:
            return self.model.tokens
        strays = {0xDC00 + byte: BYTE_TOKENS[byte] for byte in range(128, 256)}
        return [text.decode("utf-8", "surrogateescape").translate(strays) for text in self.texts]
