"""Settings from a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from tokenizer_core.corpus.decoding import read_text
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.paths import anchored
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
        takes_many = Settings.model_fields[name].default == []
        values[name] = [value] if takes_many and isinstance(value, str) else value
    return anchored(values, path.absolute().parent)
