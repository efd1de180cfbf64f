"""A run's settings as the command that makes that run."""

import json
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.files.digests import hash_json
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.run import Settings

_MOST_TYPED = 12


class Command(NamedTuple):
    """`files` must be written before `line` is run."""

    line: str
    files: dict[Path, str]


def command_of(settings: Settings, folder: Path) -> Command:
    """What has no flag, or could not be copied from a screen, goes into a TOML file in `folder`."""
    values = settings.model_dump(mode="json", exclude_defaults=True)
    values |= {} if settings.tokenizer else {"algorithm": settings.algorithm}
    in_file = {name: values.pop(name) for name in list(values) if not _can_be_typed(values[name])}
    words = ["tokmill", "run", *values.pop("inputs", [])]
    files = {}
    if in_file:
        # Named for its content, so that a command which was copied outlives later comparisons.
        path = folder / f"settings-{hash_json(in_file)[:8]}.toml"
        files[path] = "".join(f"{name} = {_toml(value)}\n" for name, value in in_file.items())
        words += ["--config", str(path)]
    for name in sorted(values, key=list(Settings.model_fields).index):
        if isinstance(value := values[name], bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [word for one in _listed(value) for word in (flag(name), str(one))]
    return Command(shlex.join(words), files)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _can_be_typed(value: Any) -> bool:
    items = _listed(value)
    is_plain = (not isinstance(item, dict) and str(item).isprintable() for item in items)
    return len(items) <= _MOST_TYPED and all(is_plain)


def _toml(value: Any) -> str:
    """JSON spells strings, numbers and booleans as TOML does, but for the character DEL."""
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, dict):
        named = (f"{key} = {_toml(one)}" for key, one in value.items() if one is not None)
        return "{ " + ", ".join(named) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
