"""Builds the tables that `split_chinese` reads, from jieba's files and the user's words."""

import json
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Floats
from tokenizer_core.kernels.cache import remembered
from tokenizer_core.kernels.jit import entry_point
from tokenizer_core.kernels.spans import END
from tokenizer_core.kernels.trie import Trie, build_trie, letter_table
from tokenizer_core.text.characters import JIEBA_HAN_FIRST, classes
from tokenizer_core.text.chinese import ABSENT, Jieba, split_chinese
from tokenizer_core.text.hmm import S, emissions_in, hmm_table, jieba_file
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.rules import MAX_WORD_LENGTH

Entries = Sequence[tuple[str, int]]
Edits = Sequence[tuple[str, int | None]]
_NONE_FORCED = np.zeros(0, np.bool_)
# The 186 words of one character above this frequency get this much more log-probability of being
# a word alone. That gains a point of F1 on each of the bakeoff's three standards.
_COMMON, _ALONE_BONUS = 30_000, 4.0


@cache
def _hmm_table() -> Floats:
    return remembered("jieba-hmm", hmm_table)


def _own_fields() -> list[str]:
    """The word, frequency and part of speech of each entry in turn."""
    return jieba_file("dict.txt").read_text(encoding="utf-8").split()


def _own_entries() -> Entries:
    fields = _own_fields()
    return list(zip(fields[0::3], map(int, fields[1::3]), strict=True))


def _log(frequency: int) -> float:
    # math.log, as in jieba: numpy's may differ in the last bit, and break a tie another way.
    return math.log(frequency) if frequency else ABSENT


def _tables(trie: Trie, log_frequencies: Floats, log_total: float) -> Jieba:
    return Jieba(
        trie, log_frequencies, log_total, _NONE_FORCED, _hmm_table(), classes(), False, False
    )


def _commonest_first(frequencies: dict[str, int]) -> list[str]:
    """The order of the keys, so that the frequencies in use share cache lines."""
    return sorted(frequencies, key=frequencies.__getitem__, reverse=True)


class _Dictionary(NamedTuple):
    """A main dictionary. A word's key is its place in `words`, and `order` sorts the keys."""

    words: list[str]
    frequencies: list[int]
    logs: Floats
    order: list[int]
    total: int

    @staticmethod
    def of(entries: Entries) -> _Dictionary:
        frequencies = dict(entries)
        total = sum(frequency for _, frequency in entries)  # jieba counts a repeated entry twice.
        if not total:
            raise TokmillError("the main dictionary has no word with a frequency above 0.")
        words = _commonest_first(frequencies)
        counts = list(map(frequencies.__getitem__, words))
        order = sorted(range(len(words)), key=words.__getitem__)
        return _Dictionary(words, counts, np.array(list(map(_log, counts))), order, total)

    def find(self, text: str) -> tuple[int | None, bool]:
        """Its key if it is a word, and whether any word starts with it."""
        at = bisect_left(self.order, text, key=self.words.__getitem__)
        word = self.words[self.order[at]] if at < len(self.order) else ""
        return self.order[at] if word == text else None, word.startswith(text)


def _dictionary(main: Entries | None, simplified: bool) -> _Dictionary:
    """jieba's own is remembered, since preparing it takes most of the time that user words cost."""

    def build() -> _Dictionary:
        entries = _own_entries() if main is None else main
        return _Dictionary.of(_simplified(entries) if simplified else entries)

    name = "jieba-words" + "-simplified" * simplified
    return remembered(name, build) if main is None else build()


def _build(main: _Dictionary, edits: Edits) -> Jieba:
    known = {word: key for word, _ in edits if (key := main.find(word)[0]) is not None}
    new = list(dict.fromkeys(word for word, _ in edits if word not in known))
    words, total = main.words + new, main.total
    new_keys = range(len(main.words), len(words))
    logs = np.concatenate([[ABSENT], main.logs, [ABSENT] * len(new)])
    jieba = _tables(build_trie(words, [*main.order, *new_keys]), logs, math.log(total))
    if not edits:
        return jieba

    keys = known | dict(zip(new, new_keys, strict=True))
    forced, cut = np.zeros(len(words), np.bool_), _Cutter(jieba)
    edited: dict[str, int] = {}
    prefixes: set[str] = set()

    def frequency_of(text: str) -> int:
        """To jieba, what is not a word has frequency 1, or 0 if it starts one."""
        if text in edited:
            return edited[text]
        key, is_prefix = main.find(text)
        return int(not is_prefix and text not in prefixes) if key is None else main.frequencies[key]

    for word, frequency in edits:
        if frequency is None:
            # Just enough to beat the way that the word is cut now.
            parts = cut(jieba._replace(log_total=math.log(total)), word)
            share = math.prod(frequency_of(part) / total for part in parts)
            frequency = max(int(share * total) + 1, frequency_of(word))
        prefixes.update(word[:end] for end in range(1, len(word)))
        edited[word], total = frequency, total + frequency
        logs[keys[word] + 1] = _log(frequency)
        forced[keys[word]] |= not frequency
    return jieba._replace(
        log_total=math.log(total), forced_apart=forced if forced.any() else _NONE_FORCED
    )


class _Cutter:
    """Cuts one dictionary word at a time, while the frequencies change."""

    def __init__(self, jieba: Jieba) -> None:
        room = 4 * MAX_WORD_LENGTH
        self._spans, self._out = np.zeros(1, np.int64), np.empty(room, np.int64)
        self._scratch = PassScratch.of(room)
        data = np.frombuffer(b"", np.uint8)
        self._split = entry_point(
            split_chinese, jieba, data, self._spans, 1, self._out, self._scratch
        )

    def __call__(self, jieba: Jieba, word: str) -> list[str]:
        text = word.encode()
        self._spans[0] = len(text)
        data = np.frombuffer(text, np.uint8)
        count = self._split(jieba, data, self._spans, 1, self._out, self._scratch)
        return [text[span >> 32 : span & END].decode() for span in self._out[:count].tolist()]


@cache
def simplified_forms() -> dict[int, int]:
    """The code point of each traditional character's simplified form, by OpenCC's tables."""
    table = json.loads(Path(__file__).with_name("simplified.json").read_bytes())
    return str.maketrans(table["traditional"], table["simplified"])


def _simplified(entries: Entries) -> Entries:
    """Spellings of one word share its frequency. A repeated entry counts once, as its last."""
    forms, frequencies = simplified_forms(), Counter[str]()
    for word, frequency in dict(entries).items():
        frequencies[word.translate(forms)] += frequency
    return list(frequencies.items())


@cache
def _own_tables(simplified: bool) -> Jieba:
    def build() -> tuple:
        (nodes, letters), logs, log_total, *_ = _build(_dictionary(None, simplified), ())
        alphabet = np.flatnonzero(letters)
        return nodes, alphabet[np.argsort(letters[alphabet])], logs, log_total

    nodes, alphabet, logs, log_total = remembered(
        "jieba-dictionary" + "-simplified" * simplified, build
    )
    # Copies, since numpy puts its own arrays in huge pages, which random reads need.
    return _tables(Trie(nodes.copy(), letter_table(alphabet)), logs.copy(), log_total)


def jieba_tables(main: Entries | None, edits: Edits, *, hmm: bool, han_only: bool) -> Jieba:
    if main is None and not edits:
        jieba = _own_tables(False)
    else:
        jieba = _build(_dictionary(main, False), edits)
    return jieba._replace(hmm=hmm, han_only=han_only)


def simplifying_tables(main: Entries | None, edits: Edits, *, hmm: bool) -> Jieba:
    """Tables in which a traditional character is the same letter as its simplified form."""
    forms = simplified_forms()
    if main is None and not edits:
        jieba = _own_tables(True)
    else:
        edits = [(word.translate(forms), frequency) for word, frequency in edits]
        jieba = _build(_dictionary(main, True), edits)
    traditional, simplified = np.array(list(forms.items())).T
    jieba.trie.letters[traditional] = jieba.trie.letters[simplified]
    return jieba._replace(hmm=hmm, hmm_table=_wary_hmm_table())


@cache
def _wary_hmm_table() -> Floats:
    """jieba's HMM makes words such as 这是. This one is slower to join a common word."""

    def build() -> Floats:
        table, forms = _hmm_table().copy(), simplified_forms()
        emissions = emissions_in(table)
        for word, frequency in _simplified(_own_entries()):
            if len(word) == 1 and frequency > _COMMON:
                emissions[ord(word) - JIEBA_HAN_FIRST, S] += _ALONE_BONUS
        traditional, simplified = np.array(list(forms.items())).T - JIEBA_HAN_FIRST
        emissions[traditional] = emissions[simplified]
        return table

    return remembered("jieba-wary-hmm", build)


def own_words() -> list[tuple[int, str]]:
    """By their keys in `simplifying_tables`: each word's frequency and part of speech."""
    fields = _own_fields()
    forms, frequencies = simplified_forms(), dict(_simplified(_own_entries()))
    spellings = sorted(zip(map(int, fields[1::3]), fields[0::3], fields[2::3], strict=True))
    parts = {word.translate(forms): part for _, word, part in spellings}  # The commonest one's.
    return [(frequencies[word], parts[word]) for word in _commonest_first(frequencies)]
