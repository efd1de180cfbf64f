"""What the readers of several formats need to write a tokenizer.json."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.algorithms.companions import ADDED_TOKENS, CONFIG, TOKEN_MAP, Json, token_named
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.formats.companions import MODEL_CONFIG, read_json

_NO_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
_ROLES = "bos", "eos", "unk", "pad", "sep", "cls", "mask"


class Converted(NamedTuple):
    content: Json  # As a tokenizer.json.
    roles: dict[str, str]  # Such as bos and eos, unless a config names others.


class Configs:
    """What the files of transformers say, if there are any beside the tokenizer's own."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.said = self._read(TOKEN_MAP) | self._read(CONFIG)

    def _read(self, name: str) -> Json:
        file = self._path.with_name(name)
        return read_json(file) if file.is_file() else {}

    @property
    def family(self) -> str:
        """The tokenizer's class, or else the model's type, in lower case."""
        kind = self.said.get("tokenizer_class") or self._read(MODEL_CONFIG).get("model_type")
        return str(kind or "").lower()

    def added_tokens(self, vocab: dict[str, int], usual: Iterable[Json]) -> list[Json]:
        """The `usual` ones, with those that the configs add or change. `vocab` gets them all."""
        named = [self.said.get(f"{role}_token") for role in _ROLES]
        named += self.said.get("additional_special_tokens") or []
        special = set(filter(None, map(token_named, named)))
        entries = [added_token(vocab[t], t, special=True) for t in sorted(special) if t in vocab]
        entries += usual
        for token, i in self._read(ADDED_TOKENS).items():
            entries.append(
                added_token(i, token, special=token in special, normalized=token not in special)
            )
        for i, entry in self.said.get("added_tokens_decoder", {}).items():
            flags = {name: entry[name] for name in _NO_FLAGS if name in entry}
            entries.append(added_token(int(i), entry["content"], **flags))
        by_id, taken = {entry["id"]: entry for entry in entries}, set(vocab.values())
        for i, entry in by_id.items():
            token = entry["content"]
            if vocab.get(token, i) != i or (token not in vocab and i in taken):
                raise TokmillError(
                    f"{self._path}: its config gives the id {i} to {token!r}, and it does not. "
                    "Are the files of one model?"
                )
            vocab[token] = i
        return [by_id[i] for i in sorted(by_id)]


def added_token(token_id: int, text: str, **flags: bool) -> Json:
    return {"id": token_id, "content": text} | _NO_FLAGS | flags


def reserved_name(token_id: int) -> str:
    """For an id that a file skips. It becomes a special token, so that ids can be list indexes."""
    return f"<|reserved_{token_id}|>"


def lines_of(path: Path) -> list[str]:
    """Only a line end parts them: a token may be any other kind of space."""
    return read_text(path, "utf-8").removesuffix("\n").split("\n")


def merges_by_spelling(
    pieces: Iterable[str], key: Callable[[tuple[str, str]], Any]
) -> list[list[str]]:
    """For a format without merges, in which any two neighbours that spell a token are joined."""
    known = set(pieces)
    pairs = [
        (piece[:cut], piece[cut:])
        for piece in known
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
    return list(map(list, sorted(pairs, key=key)))


def framed(vocab: dict[str, int], first: str | None, last: str | None) -> Json | None:
    """The post-processor that puts these tokens round each text."""

    def one(name: str, type_id: int) -> list[Json]:
        parts = [("SpecialToken", first), ("Sequence", name), ("SpecialToken", last)]
        return [{kind: {"id": text, "type_id": type_id}} for kind, text in parts if text]

    tokens = {t: {"id": t, "ids": [vocab[t]], "tokens": [t]} for t in (first, last) if t}
    frame = {"single": one("A", 0), "pair": one("A", 0) + one("B", 1), "special_tokens": tokens}
    return {"type": "TemplateProcessing", **frame} if tokens else None
