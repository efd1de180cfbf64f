"""Which words a clean list leaves out, as plain data. `cleaner.py` acts on it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.dictionary import lines_of
from tokenizer_core.text.rules import Rules
lazy from tokenizer_core.text.normalising import Normaliser  # It imports numba.


class Cleaning(NamedTuple):
    stop_words: tuple[str, ...] = ()  # Normalised as the text is.
    drop_punctuation: bool = False
    min_length: int = 1
    keep_spaces: bool = False  # Whitespace was asked for, so it does not go with the punctuation.

    @staticmethod
    def of(settings: TokenizingSettings, stop_words: Iterable[str]) -> Cleaning:
        return Cleaning(
            tuple(stop_words), settings.drop_punctuation, settings.min_length, settings.keep_spaces
        )

    @property
    def drops_any(self) -> bool:
        return bool(self.stop_words or self.drop_punctuation or self.min_length > 1)


def read_stop_lists(paths: Iterable[Path], encoding: str) -> set[str]:
    words: set[str] = set()
    for path in paths:
        if not path.exists():
            raise TokmillError(
                f"{path}: no such file. A stop list has a word on each line. Segmenter, "
                "count_words, id_corpus and Tokenizer.train also take a list of the words."
            )
        words.update(line for _, line in lines_of(path, encoding))
    return words


def normal_stop_words(words: Iterable[str], rules: Rules, spared: Iterable[str] = ()) -> list[str]:
    """Spelt as they would be in the normalised text. `spared` are the reserved tokens."""
    if not (words := list(words)):
        return []
    return sorted(set(map(Normaliser(rules.steps).text, words)) - {"", *spared})
