"""The settings that name files, made absolute so that any process finds the same ones."""

import re
from pathlib import Path
from typing import Any

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.base import flag

_PATHS = ("inputs", "out", "user_dict", "main_dict", "stop_words", "counts", "held_out", "gold")
_PATHS_OR_HUB_NAMES = ("tokenizer", "tokenizers", "extend")


def anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The values with each path absolute, a relative one being taken from `folder`."""
    return {name: _anchor(name, value, folder) for name, value in values.items()}


def _anchor(name: str, value: object, folder: Path) -> object:
    """A value of the wrong type is left for the settings to refuse."""
    if isinstance(value, list | tuple):
        return [_anchor(name, item, folder) for item in value]
    if name not in _PATHS + _PATHS_OR_HUB_NAMES or not isinstance(value, str | Path):
        return value
    if value == "":  # As from a shell variable that was not set.
        raise TokmillError(f"{'an input' if name == 'inputs' else flag(name)} is empty.")
    path = folder / Path(value).expanduser()
    if re.search("[\ud800-\udfff]", str(path)):
        raise TokmillError(
            f"{path}: this name is not UTF-8, so no run can record it. "
            "Rename it, or for an input give the folder that holds it."
        )
    return str(path) if name in _PATHS or path.exists() else value
