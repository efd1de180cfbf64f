"""Settings from a TOML file, and their paths made absolute so that any process finds them."""

import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.files.home import with_home
from tokenizer_core.files.urls import Address, is_url
from tokenizer_core.settings.algorithms import CHATML
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.run import Settings


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's settings. A key is spelt as its flag or with underscores."""
    try:
        found = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise TokmillError(f"{path}: not TOML: {error}.") from None
    values = {}
    for key, value in found.items():
        name = key.replace("-", "_")
        if name not in Settings.model_fields:
            try:
                Settings.checked(**{name: value})
            except TokmillError as error:
                raise TokmillError(f"{path}: {error}") from None
        values[name] = value
    return anchored(values, path.absolute().parent)


_PATHS = (
    *("inputs", "out", "user_dict", "main_dict", "stop_words", "counts", "held_out", "gold"),
    *("ban_tokens", "chat_template", "segmenter_model"),
)
_URLS = ("inputs", "held_out", "gold", "tokenizer", "tokenizers", "extend", "shrink", "publish")


def anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The values with each path absolute, a relative one being taken from `folder`."""
    return {name: _anchor(name, value, folder) for name, value in values.items()}


def _anchor(name: str, value: object, folder: Path) -> object:
    """A value of the wrong type is left for the settings to refuse."""
    if isinstance(value, list | tuple):
        return [_anchor(name, item, folder) for item in value]
    if name == "datasets" and isinstance(value, dict):
        return anchored({str(key).replace("-", "_"): one for key, one in value.items()}, folder)
    if name == "chat_template" and value == CHATML:
        return value
    if name in ("tokenizer", "extend", "shrink") and hasattr(value, "save"):
        raise TokmillError(f"{name} is a folder, a file or a hub name. Save the tokenizer first.")
    if name not in _PATHS + _URLS or not isinstance(value, str | PathLike):
        return value
    if is_url(str(value)):
        return _checked_url(name, str(value))
    if value == "":  # As from a shell variable that was not set.
        raise TokmillError(f"{'an input' if name == 'inputs' else flag(name)} is empty.")
    path = folder / with_home(value)
    if re.search("[\ud800-\udfff]", str(path)):
        raise TokmillError(
            f"{path}: this name is not UTF-8, so no run can record it. "
            "Rename it, or for an input give the folder that holds it."
        )
    return str(path) if name in _PATHS or not isinstance(value, str) or path.exists() else value


def _checked_url(name: str, url: str) -> str:
    """A URL that may hold a secret is not repeated in any message."""
    what = "an input" if name == "inputs" else flag(name)
    if name not in _URLS:
        raise TokmillError(f"{what} must be on a file system, and cannot be a URL.")
    try:
        return str(Address.of(url))
    except TokmillError as error:
        raise TokmillError(f"{what}: {error}") from None


def out_of(values: dict[str, Any]) -> Path:
    if not isinstance(values.get("out"), str):
        raise TokmillError("name the output folder with --out DIR.")
    return Path(values["out"])


def settings_of(values: dict[str, Any]) -> Settings:
    out_of(values)
    return Settings.checked(**values)
