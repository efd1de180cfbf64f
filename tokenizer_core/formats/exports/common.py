"""What several formats need to know of a model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from tokenizer_core.algorithms.companions import CONFIG
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for

LITERAL_MARK = "text that holds ▁ (U+2581), which it reads as a space"


class Export(NamedTuple):
    """`beside` holds further files, by names in which {name} is the main file's.

    {prefix} is nothing beside a vocab.json, and else sets that file's own apart.
    """

    main: bytes | str
    beside: dict[str, str]
    limits: list[str]  # The inputs on which the other tool cannot give our ids.
    companions: Mapping[str, str] = {}  # Of a tokenizer.json, by their usual names.

    def files(self, target: Path) -> dict[str, bytes]:
        """By name. The main file is last, so that whoever finds it finds the others too."""
        parts = {"name": target.name, "prefix": "" if target.stem == "vocab" else f"{target.stem}-"}
        named = {name.format(**parts): text for name, text in self.beside.items()}
        named |= {name_beside(name, target): text for name, text in self.companions.items()}
        return {
            name: content.encode() if isinstance(content, str) else content
            for name, content in (named | {target.name: self.main}).items()
        }


def name_beside(name: str, main: Path) -> str:
    """A tokenizer.json under another name gives that name to its companions too."""
    if name == CONFIG:
        return f"{main.stem}_config.json"
    return name if main.stem == "tokenizer" else f"{main.stem}_{name}"


def refuse(conflicts: Iterable[tuple[object, str]]) -> None:
    for conflict, reason in conflicts:
        if conflict:
            raise InexpressibleError(reason)


def as_json(value: Any) -> str:
    return to_json(value).decode() + "\n"


def single_words(rules: Rules, texts: list[str]) -> list[str]:
    """The texts that splitting leaves in one piece, which a model could therefore look up."""
    if not texts:
        return []
    words = splitter_for(rules).split(Strings.from_bytes([text.encode() for text in texts]))
    return [
        text for text, count in zip(texts, np.diff(words.word_offsets), strict=True) if count == 1
    ]
