"""Dictionaries in jieba's format: a word on each line, then its frequency and its tag."""

import re
from collections.abc import Iterator
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.rules import MAX_FREQUENCY, MAX_WORD_LENGTH, Rules, Step

Entry = tuple[str, int | None]

_USER_LINE = re.compile(r"(.+?)(?:[ \t]+([0-9]+))?(?:[ \t]+[a-z]+)?", re.DOTALL)
_MAIN_LINE = re.compile(r"(\S+)[ \t]+([0-9]+)(?:[ \t].*)?", re.DOTALL)
# jieba would take all of `云计算 -3`, `云计算 n 5` or `云计算,5` for a word that never matches.
_STRAY_FIELD = re.compile(
    r"\t|[\u4e00-\u9fff](?: +[-+]?[0-9]| +[A-Za-z]{1,3}$|[,;] *[0-9]+(?:[,;]|$))"
)
_MOST_DIGITS = len(str(MAX_FREQUENCY))


def lines_of(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path, encoding)), 1):
        if stripped := line.strip().lstrip("\ufeff"):
            yield number, stripped


def read_dictionary(path: Path, encoding: str, *, main: bool) -> tuple[Entry, ...]:
    entries = []
    for number, line in lines_of(path, encoding):
        if len(line) > MAX_WORD_LENGTH:
            raise TokmillError(f"{path}:{number}: longer than {MAX_WORD_LENGTH} characters.")
        match = (_MAIN_LINE if main else _USER_LINE).fullmatch(line)
        if not match or _STRAY_FIELD.search(match[1]):
            frequency = "FREQUENCY" if main else "[FREQUENCY]"
            raise TokmillError(
                f"{path}:{number}: {line!r} is not WORD {frequency} [tag], parted by spaces, "
                "with a whole number as the frequency and a tag in lower case."
            )
        word, digits = match.groups()
        if digits and (len(digits) > _MOST_DIGITS or int(digits) > MAX_FREQUENCY):
            raise TokmillError(f"{path}:{number}: the frequency is over {MAX_FREQUENCY:,}.")
        entries.append((word, int(digits) if digits else None))
    if main and not any(frequency for _, frequency in entries):
        raise TokmillError(f"{path}: the dictionary has no word with a frequency above 0.")
    return tuple(entries)


def rules_of(settings: TokenizingSettings) -> Rules:
    steps: list[Step] = ["bert_clean"] if settings.chosen_segmenter == "bert" else []
    if settings.normal_form:
        steps.append(settings.normal_form)
    if settings.strip_accents:
        # Stripping leaves Hangul in parts, which a normal form must put together again.
        steps += ["strip_accents", "nfc"] if settings.normal_form else ["strip_accents"]
    if settings.lowercase:
        steps.append("lower")
    user, main, encoding = settings.user_dict, settings.main_dict, settings.word_list_encoding
    if any(len(token) > MAX_WORD_LENGTH for token in settings.added_tokens):
        raise TokmillError(f"an added token is longer than {MAX_WORD_LENGTH} characters.")
    return Rules.model_validate(
        {
            "name": settings.chosen_segmenter,
            "steps": steps,
            "hmm": settings.hmm,
            "main_words": main and read_dictionary(main, encoding, main=True),
            "user_words": read_dictionary(user, encoding, main=False) if user else (),
            "whole": settings.added_tokens,
        }
    )
