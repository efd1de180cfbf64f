"""`Segmenter`: text in, words out."""

import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import Unpack

import numpy as np
import pyarrow as pa
lazy import polars as pl

from tokenizer_core.api.options import cutting_settings, read_cleaning, warn
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.home import with_home
from tokenizer_core.kernels.arrays import Slab, running_total
from tokenizer_core.kernels.columns import NOT_TEXT, check_text
from tokenizer_core.kernels.pinning import pinned
from tokenizer_core.kernels.strings import (
    Strings,
    Texts,
    arrow_numbers,
    batches,
    lists_of,
    one_text,
    to_series,
)
from tokenizer_core.kernels.threads import map_in_runs
from tokenizer_core.settings.algorithms import USES_JIEBA, SegmenterName
from tokenizer_core.settings.calls import refuse_others, refuse_unread
from tokenizer_core.settings.keywords import SegmenterKeywords, shows_keywords
from tokenizer_core.settings.reading import ReadingKeywords
from tokenizer_core.settings.run import SourceSettings
from tokenizer_core.text.cleaner import cleaned, cleaner_for, stop_word_notices
from tokenizer_core.text.cleaning import Cleaning
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.learnt_file import LearntFile
from tokenizer_core.text.offsets import offsets_in
from tokenizer_core.text.rules import MAX_FREQUENCY, MAX_WORD_LENGTH, Rules
from tokenizer_core.text.searching import words_for_search
from tokenizer_core.text.segmented import Segmented, segment
from tokenizer_core.text.splitting import (
    SHORT_TEXT,
    ShortSplitter,
    Splitter,
    Words,
    splitter_for,
    user_word_notices,
)
from tokenizer_core.text.views import NOT_UTF8, NUL, string_views, write_separated
lazy from tokenizer_core.corpus.reading import Source, TextSource
lazy from tokenizer_core.text.gold import gold_lines
lazy from tokenizer_core.text.learning import HeldOut, held_out_scores, learn


class _ShortCutter(ShortSplitter):
    def __init__(self, splitter: Splitter) -> None:
        super().__init__(splitter)
        self.words = bytearray(2 * self.room)
        arrays = self.data, self.spans, np.frombuffer(self.words, np.uint8)
        self.writers = {
            byte: pinned(write_separated, *arrays, 0, byte) for byte, _ in (NUL, NOT_UTF8)
        }


def _in_batches(
    cut: Callable[[Strings, Slab | None], pa.Array], texts: Texts, workers: int | None
) -> pl.Series:
    work = batches(texts)
    slab = Slab.for_batches(len(work), np.int64)

    def column(batch: tuple[int, Texts]) -> pl.Series:
        return to_series("words", [cut(Strings.from_texts(batch[1]), slab)])

    return to_series("words", map_in_runs(column, work, workers))


def _lists(words: Words, slab: Slab | None) -> pa.Array:
    return lists_of(string_views(words.data, words.spans, slab), words.word_offsets)


def _spelt(words: Words) -> list[str]:
    return string_views(words.data, words.spans, None).to_pylist()


class Segmenter:
    """Cuts text into words by one of the named rules, or as it has learnt to."""

    held_out: HeldOut | None = None  # Straight after `train`, if there were ten distinct lines.

    @shows_keywords(SegmenterKeywords)
    def __init__(
        self,
        name: SegmenterName = "words",
        user_dict: str | PathLike[str] | Iterable[str] | None = None,
        **options: Unpack[SegmenterKeywords],
    ) -> None:
        """`user_dict` is a file in jieba's format, or the words themselves."""
        refuse_others("Segmenter", options, SegmenterKeywords)
        settings, listed = cutting_settings({"segmenter": name, "user_dict": user_dict, **options})
        refuse_unread(settings, ["on_error"])
        notices: list[str] = []
        rules = listed.added_to(rules_of(settings, notices))
        self.__setstate__((rules, read_cleaning(settings, listed, rules)))
        warn([*notices, *user_word_notices(rules), *stop_word_notices(rules, self.cleaning)])

    @classmethod
    @shows_keywords(ReadingKeywords)
    def train(cls, gold: Source, **reading: Unpack[ReadingKeywords]) -> Segmenter:
        """Learn from lines of words parted by spaces: a list or column of them, or Paths.

        The result's `held_out` has its F1 beside jieba's.
        """
        refuse_others("Segmenter.train", reading, ReadingKeywords)
        parts = TextSource(gold, SourceSettings.checked(algorithm="word", **reading), None)
        texts = (text for part in parts for text in Strings.from_texts(part).to_arrow().to_pylist())
        notices: list[str] = []
        lines = gold_lines(texts, notices)
        warn(notices)
        segmenter = cls.from_rules(learn(lines))
        segmenter.held_out = held_out_scores(lines)
        return segmenter

    @classmethod
    @shows_keywords(SegmenterKeywords)
    def load(
        cls,
        path: str | PathLike[str],
        user_dict: str | PathLike[str] | Iterable[str] | None = None,
        **options: Unpack[SegmenterKeywords],
    ) -> Segmenter:
        """The segmenter in a file that `save` or `tokmill train-segmenter` wrote."""
        if options.get("segmenter_model"):
            raise TokmillError("segmenter_model would do nothing: load takes the file first.")
        options["segmenter_model"] = path
        return cls("words", user_dict, **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a learnt segmenter, with its user words. `load` takes the other options."""
        if self.rules.learnt is None:
            raise TokmillError(f"{self} has learnt nothing to save. Use Segmenter.train.")
        file = LearntFile(user_words=self.rules.user_words, weights=self.rules.learnt)
        file.write(with_home(path))

    @classmethod
    def from_rules(cls, rules: Rules, cleaning: Cleaning | None = None) -> Segmenter:
        segmenter = cls.__new__(cls)
        segmenter.__setstate__((rules, cleaning or Cleaning()))
        return segmenter

    def __getstate__(self) -> tuple[Rules, Cleaning]:
        return self.rules, self.cleaning

    def __setstate__(self, state: tuple[Rules, Cleaning]) -> None:
        rules, self.cleaning = state
        self._rules, self._edits = rules, list(rules.user_words)
        self._normalises = bool(rules.steps)
        self._thread = threading.local()

    def __repr__(self) -> str:
        return f"Segmenter({self._rules.name!r}{', learnt' * bool(self._rules.learnt)})"

    @cached_property
    def rules(self) -> Rules:
        return self._rules.model_copy(update={"user_words": tuple(self._edits)})

    @cached_property
    def splitter(self) -> Splitter:
        return cleaned(splitter_for(self.rules), self.cleaning)

    def add_word(self, word: str, freq: int | None = None, tag: str | None = None) -> None:
        """Add a word to this segmenter alone. As in jieba, but the tag is not used."""
        self._require_dictionary()
        check_text(word)
        try:
            count = None if freq is None else int(freq)
        except TypeError, ValueError, OverflowError:
            count = -1
        if not 0 < len(word) <= MAX_WORD_LENGTH or not 0 <= (count or 0) <= MAX_FREQUENCY:
            raise TokmillError(
                f"a word has 1 to {MAX_WORD_LENGTH} characters, and a frequency of 0 to 2**53."
            )
        self._edits.append((word, count))
        # The tables are built again on the next use, so many edits cost one build.
        vars(self).pop("rules", None)
        vars(self).pop("splitter", None)
        self._thread = threading.local()

    def del_word(self, word: str) -> None:
        self.add_word(word, 0)

    def cut(self, text: str) -> list[str]:
        try:
            normal = self.splitter.normaliser.text(text) if self._normalises else text
            byte, separator = NOT_UTF8 if "\0" in normal else NUL
            if len(normal) <= SHORT_TEXT:
                try:
                    cutter = self._thread.cutter
                except AttributeError:
                    cutter = self._thread.cutter = _ShortCutter(self.splitter)
                words, size = cutter.words, cutter.writers[byte](cutter.split(normal))
            else:
                data, spans, *_ = self.splitter.split(one_text(normal), normal=True)
                words = bytearray(len(data) + len(spans))
                out = np.frombuffer(words, np.uint8)
                size = write_separated(data, spans, out, len(spans), byte)
        except NOT_TEXT:
            check_text(text)
            raise
        # One decode and one split make the strings far faster than a slice for each.
        return words[:size].decode("utf-8", "surrogateescape").split(separator) if size else []

    def cut_batch(self, texts: Texts, workers: int | None = None) -> pl.Series:
        """A list of words for each text."""
        split = self.splitter.split
        return _in_batches(lambda some, slab: _lists(split(some), slab), texts, workers)

    def cut_with_offsets(self, text: str) -> list[tuple[str, int, int]]:
        """Each word with its start and end in the text as given, whatever normalising changed."""
        texts = one_text(text)
        words = self.splitter.split(texts)
        starts, ends = offsets_in(texts, words)
        return list(zip(_spelt(words), starts.tolist(), ends.tolist(), strict=True))

    def cut_with_offsets_batch(self, texts: Texts, workers: int | None = None) -> pl.Series:
        """For each text, a list of structs with the fields word, start and end."""
        splitter = self.splitter

        def cut(texts: Strings, slab: Slab | None) -> pa.Array:
            words = splitter.split(texts)
            fields = [string_views(*words[:2], slab), *map(arrow_numbers, offsets_in(texts, words))]
            structs = pa.StructArray.from_arrays(fields, ["word", "start", "end"])
            return lists_of(structs, words.word_offsets)

        return _in_batches(cut, texts, workers)

    def cut_for_search(self, text: str) -> list[str]:
        """As jieba's: before each word, the shorter dictionary words inside it."""
        return _spelt(self._for_search(one_text(text)))

    def cut_for_search_batch(self, texts: Texts, workers: int | None = None) -> pl.Series:
        _ = self.splitter  # Built once, and not by each thread.
        return _in_batches(lambda some, slab: _lists(self._for_search(some), slab), texts, workers)

    def _for_search(self, texts: Strings) -> Words:
        self._require_dictionary()
        if not self.cleaning.drops_any:
            return words_for_search(self.splitter, texts)
        words = words_for_search(splitter_for(self.rules), texts)  # The inner words are judged too.
        kept = cleaner_for(self.cleaning).keeps(string_views(words.data, words.spans, None))
        return Words(words.data, words.spans[kept], running_total(kept)[words.word_offsets])

    def _require_dictionary(self) -> None:
        if self._rules.name not in USES_JIEBA:
            raise TokmillError(f"{self} has no dictionary. Use jieba, mixed or words.")

    def cut_flat(self, texts: Texts, workers: int | None = None) -> pl.Series:
        """All the texts' words, in order."""
        return self.cut_batch(texts, workers).explode(empty_as_null=False)

    def distinct_words(self, texts: Texts, workers: int | None = None) -> set[str]:
        return set(self.segment(texts, workers).lexicon.to_arrow().to_pylist())

    def segment(self, texts: Texts, workers: int | None = None) -> Segmented:
        """Each distinct word once, and the texts as references to them."""
        return segment(self.splitter, texts, workers)
