"""From settings to `Rules`, with the dictionaries and stop lists that they name read."""

from collections.abc import Iterator
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.learnt_file import LearntFile
from tokenizer_core.text.rules import MAX_WORD_LENGTH, WORDS_REVISION, Rules, Step
from tokenizer_core.text.word_lists import (
    MAIN_DICTIONARY,
    USER_DICTIONARY,
    Entry,
    Kind,
    read_entries,
)


def lines_of(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if stripped := line.strip().lstrip("\ufeff"):
            yield number, stripped


def _read_dictionary(
    path: Path, settings: TokenizingSettings, kind: Kind, notices: list[str]
) -> list[Entry]:
    skips = isinstance(settings, ReadingSettings) and settings.on_error != "stop"
    entries = read_entries(path, settings.word_list_encoding, kind, notices if skips else None)
    if kind.needs_counts and not any(frequency for _, frequency in entries):
        raise TokmillError(f"{path}: the dictionary has no word with a frequency above 0.")
    return entries


def rules_of(settings: TokenizingSettings, notices: list[str] | None = None) -> Rules:
    """The dictionaries' lines that `on_error` lets it skip are named in `notices`."""
    notices = [] if notices is None else notices
    steps: list[Step] = ["bert_clean"] if settings.chosen_segmenter == "bert" else []
    if settings.normal_form:
        steps.append(settings.normal_form)
    if settings.strip_accents:
        # Stripping leaves Hangul in parts, which a normal form must put together again.
        steps += ["strip_accents", "nfc"] if settings.normal_form else ["strip_accents"]
    if settings.lowercase:
        steps.append("lower")
    learnt = LearntFile.read(settings.segmenter_model) if settings.segmenter_model else None
    user, main = settings.user_dict, settings.main_dict
    if any(len(token) > MAX_WORD_LENGTH for token in settings.added_tokens):
        raise TokmillError(f"an added token is longer than {MAX_WORD_LENGTH} characters.")
    return Rules.model_validate(
        {
            "name": settings.chosen_segmenter,
            "revision": WORDS_REVISION if settings.chosen_segmenter == "words" else 1,
            "dialect": settings.pattern or "qwen2",
            "joined_to_space": " " if settings.space_runs else "",
            "steps": steps,
            "hmm": settings.hmm,
            "main_words": main and _read_dictionary(main, settings, MAIN_DICTIONARY, notices),
            "user_words": [
                *(learnt.user_words if learnt else ()),
                *(_read_dictionary(user, settings, USER_DICTIONARY, notices) if user else ()),
            ],
            "learnt": learnt and learnt.weights,
            "whole": settings.added_tokens,
            "keep_spaces": settings.keep_spaces,
        }
    )
