"""Text to score on, with the places where its words end."""

from dataclasses import dataclass
from typing import Protocol, Unpack

import numpy as np
import polars as pl

from tokenizer_core.corpus.reading import Source, TextSource
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Longs, running_total
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.kernels.spans import END, MAX_TEXT_BYTES
from tokenizer_core.kernels.strings import Strings, to_series
from tokenizer_core.settings.algorithms import AlgorithmName
from tokenizer_core.settings.calls import refuse_others
from tokenizer_core.settings.keywords import shows_keywords
from tokenizer_core.settings.reading import ReadingKeywords
from tokenizer_core.settings.run import SourceSettings
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import segment
from tokenizer_core.text.splitting import Splitter, splitter_for

_ASCII_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])


class _Segmenter(Protocol):
    @property
    def splitter(self) -> Splitter: ...


@dataclass(frozen=True)
class Reference:
    """A boundary is the number of characters of words that start before it.

    So both sides of a space are one boundary, and a cut inside a character falls at its end.
    """

    texts: Strings
    words: int
    boundary_at: Array  # By position in the texts, laid end to end.
    is_word_end: Array  # By boundary.

    @staticmethod
    @shows_keywords(ReadingKeywords)
    def from_texts(
        source: Source, segmenter: _Segmenter | None = None, **reading: Unpack[ReadingKeywords]
    ) -> Reference:
        """From Paths, or a column or list of texts. The words are the `words` segmenter's."""
        words = rules_of(SourceSettings.checked(segmenter="words"))
        splitter = segmenter.splitter if segmenter else splitter_for(words)
        return Reference.split_by(splitter, _gathered(source, reading, "bpe"))

    @staticmethod
    def split_by(splitter: Splitter, texts: Strings) -> Reference:
        # Unnormalised, since the words must be found in the text that is encoded.
        spans = splitter.split(texts, normal=True).spans
        return _marked(texts, spans >> 32, spans & END)

    @staticmethod
    @shows_keywords(ReadingKeywords)
    def from_gold(source: Source, **reading: Unpack[ReadingKeywords]) -> Reference:
        """From lines of words parted by whitespace: "New York 的" stands for "New York的"."""
        cut = segment(
            splitter_for(Rules(name="whitespace")), _gathered(source, reading, "word"), None
        )
        words = cut.lexicon.take(cut.references)
        starts, ends = words.offsets[:-1], words.offsets[1:]
        spaced = _ASCII_ALPHANUMERIC[words.data[starts]]
        spaced &= _ASCII_ALPHANUMERIC[words.data[starts - 1]]
        spaced[cut.word_offsets[cut.word_offsets < words.size]] = False
        shifts = running_total(spaced)
        data = np.insert(words.data, starts[spaced], ord(" "))
        texts = Strings.of(data, (words.offsets + shifts)[cut.word_offsets])
        return _marked(texts, starts + shifts[1:], ends + shifts[1:])

    def agreement(self, token_ends: Longs) -> tuple[float, float]:
        """The share of token ends that are word ends, and of word ends that are token ends."""
        is_token_end = np.zeros_like(self.is_word_end)
        is_token_end[self.boundary_at[token_ends]] = True
        is_token_end[0] = False
        shared = int(np.count_nonzero(is_token_end & self.is_word_end))
        return shared / max(int(np.count_nonzero(is_token_end)), 1), shared / self.words


def _gathered(source: Source, reading: ReadingKeywords, algorithm: AlgorithmName) -> Strings:
    """Files are cut into documents as they are for a model of that algorithm."""
    refuse_others("Reference", reading, ReadingKeywords)
    refuse_if_forked()
    parts, size = [pl.Series(dtype=pl.String)], 0
    texts = TextSource(source, SourceSettings.checked(algorithm=algorithm, **reading), None)
    for part in map(Strings.from_texts, texts):
        parts.append(pl.Series(part.to_arrow()))
        if (size := size + len(part.data)) > MAX_TEXT_BYTES:
            raise TokmillError(
                f"there are over {MAX_TEXT_BYTES:,} bytes to score on. Use a sample."
            )
    return Strings.from_texts(to_series("text", parts))


def _marked(texts: Strings, starts: Longs, ends: Longs) -> Reference:
    if not len(ends):
        raise TokmillError("the text to score on has no words.")
    steps = np.zeros(len(texts.data) + 2, np.int8)
    steps[starts + 1] = 1
    steps[ends + 1] -= 1
    in_word = steps[:-1].cumsum(dtype=np.int8)
    in_word[1:] &= texts.data & 0xC0 != 0x80
    before = in_word.cumsum(dtype=np.int32)
    is_word_end = np.zeros(before[-1] + 1, np.bool_)
    is_word_end[before[ends]] = True
    return Reference(texts, len(ends), before, is_word_end)
