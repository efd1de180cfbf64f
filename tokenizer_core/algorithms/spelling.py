"""What each token of a model stands for in a text."""

from functools import cached_property
from itertools import count

import numpy as np

from tokenizer_core.algorithms.merges import Merges, letters_of
from tokenizer_core.algorithms.model import BYTE_LETTERS, BYTE_TOKENS, SPACE_MARK, Model
from tokenizer_core.kernels.arrays import Ints, Longs, running_total
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import NONE
from tokenizer_core.text.normalising import splice

_LETTER_BYTES = np.zeros(512, np.uint8)
_LETTER_BYTES[list(map(ord, BYTE_LETTERS.values()))] = list(BYTE_LETTERS)


class Spelling:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.model.tokens, count()))

    @cached_property
    def merges(self) -> Ints:
        """The left, right and merged ids of each in turn."""
        return Merges.of(self.model.merges).rows.ravel()

    @cached_property
    def _letters(self) -> Strings:
        """A byte-level model's tokens as the bytes that their letters stand for."""
        letters, offsets = letters_of(self.model.tokens)
        return Strings.of(_LETTER_BYTES.take(letters, mode="clip"), offsets)

    @cached_property
    def ids_by_byte(self) -> list[int]:
        """The token of each of the 256 bytes, or NONE; empty if the model has no byte tokens."""
        if not (self.model.byte_level or self.model.byte_fallback):
            return []
        tokens = self.model.tokens
        if self.model.byte_level:
            single = np.flatnonzero(np.diff(self._letters.offsets) == 1).tolist()
            ids = {tokens[i]: i for i in single}
            return [ids.get(BYTE_LETTERS[byte], NONE) for byte in range(256)]
        return [self.ids[token] for token in BYTE_TOKENS]

    @cached_property
    def byte_ids(self) -> list[int]:
        return [i for i in self.ids_by_byte if i != NONE]

    @cached_property
    def unspellable(self) -> set[int]:
        """Tokens that are not reached by putting a word's characters together."""
        model = self.model
        fixed = set(model.fixed_ids)
        if model.byte_level or model.rules.is_imported_raw:  # It may list its own tokens as added.
            made = np.zeros(len(model.tokens), np.bool_)
            made[self.merges[2::3]] = True
            ordinary = () if model.byte_level else (*model.added_ids, *model.verbatim_ids)
            made[[i for i in ordinary if len(model.tokens[i]) == 1]] = True
            fixed = {i for i in fixed if not made[i]}
        return fixed.difference(self.byte_ids) if model.byte_level else fixed.union(self.byte_ids)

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
            return self.column.to_bytes()
        if mark := model.traits.continuation:
            texts = [(t.removeprefix(mark) or t).encode() for t in tokens]
        elif model.rules.name == "raw":
            texts = [token.replace(SPACE_MARK, " ").encode() for token in tokens]
        else:
            texts = [token.encode() for token in tokens]
        if model.word_end_id is not None:
            symbol = texts[model.word_end_id]
            for i in self.ending_words:
                texts[i] = texts[i].removesuffix(symbol)
        for i in () if model.rules.is_imported_raw else self.unspellable:
            texts[i] = tokens[i].encode()
        for i in model.fixed_ids:
            if "spaced" in model.matching.get(tokens[i], ()):
                texts[i] = b" " + texts[i]
        for byte, i in enumerate(self.byte_ids):
            texts[i] = bytes([byte])
        return texts

    @cached_property
    def column(self) -> Strings:
        """The same, flat."""
        if not self.model.byte_level:
            return Strings.from_bytes(self.texts)
        data, offsets = self._letters
        fixed = np.array(sorted(self.unspellable), np.int64)  # These may hold any character.
        own = Strings.from_bytes([self.model.tokens[i].encode() for i in fixed])
        spans, sizes = offsets[fixed] << 32 | offsets[fixed + 1], np.diff(offsets)
        sizes[fixed] = np.diff(own.offsets)
        data, _ = splice(data, spans, own, np.arange(own.size, dtype=np.int32))
        return Strings.of(data, running_total(sizes))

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
