"""A Python call refuses a keyword that it would not act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.base import SettingsGroup
from tokenizer_core.settings.run import Settings


def refuse_others(call: str, given: Iterable[str], keywords: type) -> None:
    """`keywords` is the TypedDict that lists what the call takes."""
    taken = list(keywords.__annotations__)
    for name in given:
        if name in taken:
            continue
        if name in Settings.model_fields:
            raise TokmillError(f"{name} would do nothing in {call}. It takes {', '.join(taken)}.")
        nearest = get_close_matches(name, taken, n=1, cutoff=0)[0]
        raise TokmillError(f"there is no setting {name!r} in {call}. Did you mean {nearest!r}?")


def refuse_changed(settings: SettingsGroup, names: Iterable[str], reason: str) -> None:
    """A default may always be spelt out, as a program that passes on its own options does."""
    for name in names:
        if name in type(settings).model_fields and settings.changed(name):
            raise TokmillError(f"{name} would do nothing: {reason}.")


def word_lists_of(settings: SettingsGroup) -> list[Any]:
    names = "user_dict", "main_dict", "stop_words", "ban_tokens"
    return [value for name in names if (value := getattr(settings, name, None))]


def refuse_unread(settings: SettingsGroup, reading: Iterable[str] = ()) -> None:
    """`reading` names the settings of a corpus's files, if the call has no such files."""
    if not word_lists_of(settings):
        refuse_changed(settings, ["word_list_encoding"], "no dictionary or stop list is read")
    elif "on_error" in reading:
        reading = [name for name in reading if name != "on_error"]
    refuse_changed(settings, reading, "it is for reading files, and no Path is given")
