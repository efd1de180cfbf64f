"""From a Python call's keywords to settings. A call may also list words where a run names files."""

import warnings
from collections.abc import Iterable
from os import PathLike
from reprlib import repr as brief
from typing import Any, NamedTuple

from tokenizer_core.corpus.reading import names_a_file
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.kernels.columns import as_column, check_text
from tokenizer_core.settings.algorithms import LOSSLESS
from tokenizer_core.settings.run import CLEANING, SourceSettings
from tokenizer_core.text.cleaning import Cleaning, normal_stop_words, read_stop_lists
from tokenizer_core.text.rules import MAX_WORD_LENGTH, Rules


class Listed(NamedTuple):
    """The words that were given in place of a file."""

    user_dict: tuple[str, ...] = ()
    stop_words: tuple[str, ...] = ()

    def added_to(self, rules: Rules) -> Rules:
        words = (*rules.user_words, *((word, None) for word in self.user_dict))
        return rules.model_copy(update={"user_words": words})


def checked_settings(options: dict[str, Any]) -> tuple[SourceSettings, Listed]:
    """The settings name only files, but conflict with others as if the words were in one."""
    options, listed = dict(options), Listed()
    if _is_many(options.get("user_dict")):
        words = _words("user_dict", _items("user_dict", options.pop("user_dict")))
        if not all(0 < len(word) <= MAX_WORD_LENGTH for word in words):
            raise TokmillError(f"a word of user_dict has 1 to {MAX_WORD_LENGTH} characters.")
        listed = listed._replace(user_dict=words)
    if options.get("stop_words", ()) is None:
        del options["stop_words"]
    if _is_many(options.get("stop_words")):
        files, others = _files_among(_items("stop_words", options["stop_words"]))
        # As the lines of a file are: `open(path)` and `readlines()` leave their ends on.
        words = tuple(
            filter(None, (w.strip().lstrip("\ufeff") for w in _words("stop_words", others)))
        )
        options["stop_words"], listed = files, listed._replace(stop_words=words)
    if any(listed):
        SourceSettings.checked(**options | {n: "given" for n, v in listed._asdict().items() if v})
    return SourceSettings.checked(**options), listed


def cutting_settings(options: dict[str, Any]) -> tuple[SourceSettings, Listed]:
    """For a call that gives words and makes no model, so that no algorithm has a say.

    Where words are dropped and no segmenter is named, it is `words`.
    """
    own = {name: options[name] for name in CLEANING if name in options}
    rest = {name: value for name, value in options.items() if name not in own}
    named = rest.get("segmenter") or ("char" if own.get("keep_spaces") else None)
    if own.get("keep_spaces") and named != "char":
        raise TokmillError(f"--keep-spaces is for the char segmenter, and not for {named}.")
    algorithm = "char" if own.get("keep_spaces") else "word"
    chars = {"segmenter": named} if named == "char" else {}
    cleaning, listed = checked_settings({"algorithm": algorithm, **chars, **own})
    if not (named or rest.get("pattern")) and (any(listed) or any(map(cleaning.changed, own))):
        named = "words"
    settings, cutting = checked_settings(rest | {"segmenter": named})
    update = {name: getattr(cleaning, name) for name in own}
    if settings.chosen_segmenter not in LOSSLESS:  # Files are then read as for a word model.
        update["algorithm"] = algorithm
    return settings.model_copy(update=update), listed._replace(user_dict=cutting.user_dict)


def read_cleaning(settings: SourceSettings, listed: Listed, rules: Rules) -> Cleaning:
    words = read_stop_lists(settings.stop_words, settings.word_list_encoding)
    return Cleaning.of(settings, normal_stop_words([*words, *listed.stop_words], rules))


def warn(notices: Iterable[str], depth: int = 1) -> None:
    """`depth` is how far the caller is below the user's own code."""
    for notice in notices:
        warnings.warn(notice, TokmillNotice, stacklevel=depth + 2)


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | PathLike)


def _items(name: str, given: Any) -> list[Any]:
    try:
        column = as_column(given.keys() if isinstance(given, dict) else given)
    except TokmillError:
        kind = type(given).__name__
        raise TokmillError(f"{name} takes a file or a list of words, not this {kind}.") from None
    if isinstance(column, list):
        return column
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


def _words(name: str, items: list[Any]) -> tuple[str, ...]:
    for item in items:
        if not isinstance(item, str):
            raise TokmillError(f"{brief(item)} is among the words of {name}, and is not a str.")
        check_text(item)
    return tuple(items)


def _files_among(items: list[Any]) -> tuple[list[Any], list[Any]]:
    """A str is a word, unless it ends in .txt or every item names a file."""
    if all(map(names_a_file, items)):
        return items, []
    is_file = [isinstance(item, PathLike) or str(item).endswith(".txt") for item in items]
    pairs = list(zip(items, is_file, strict=True))
    return [item for item, file in pairs if file], [item for item, file in pairs if not file]
