"""Keeping every id true when tokens go or come: the model's own, and those in its companions."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from tokenizer_core.algorithms.companions import (
    ADDED_TOKENS,
    CONFIG,
    TOKEN_MAP,
    Companions,
    Json,
    config_text,
    token_named,
)
from tokenizer_core.algorithms.model import Model
from tokenizer_core.files.digests import hash_json

_ID_KEYS = ("_token_id", "_token_ids", "_token_index", "suppress_tokens", "pad_id")


def with_only(model: Model, kept: Sequence[int]) -> Model:
    """The model with these of its ids, in their order. They include all that it names."""
    new = dict(zip(kept, count()))
    update: dict[str, Any] = {
        name: [values[i] for i in kept] if (values := getattr(model, name)) else []
        for name in ("tokens", "scores", "counts")
    }
    update["merges"] = [
        (new[left], new[right], new[merged])
        for left, right, merged in model.merges
        if merged in new and left in new and right in new
    ]
    for name, value in model:
        if name.endswith("_ids"):
            update[name] = [new[i] for i in value]
        elif name.endswith("_id") and value is not None:
            update[name] = new[value]
    return model.model_copy(update=update)


def named_ids(model: Model) -> set[int]:
    """Tokens that the model or its companions give a role, special or not."""
    ids = {*model.fixed_ids, *(i for name, i in model if name.endswith("_id") and i is not None)}
    names = set(_names_in_companions(model))
    return ids | {i for i, token in enumerate(model.tokens) if token in names}


def _names_in_companions(model: Model) -> Iterator[str | None]:
    companions = model.companions
    for config in map(companions.parsed, (CONFIG, TOKEN_MAP)):
        for key, value in config.items():
            if key.endswith("_token"):
                yield token_named(value)
            elif key.endswith(("_tokens", "_tokens_decoder")) and isinstance(value, list | dict):
                yield from map(token_named, value.values() if isinstance(value, dict) else value)
    yield from (token for _, _, token in _ids_in(companions.sections))


def _ids_in(part: Any) -> Iterator[tuple[Any, Any, str]]:
    """Where the frame and the padding hold an id: the list or object, its key, and the token."""
    match part:
        case {"ids": list(ids), "tokens": list(tokens)}:
            yield from ((ids, at, str(token)) for at, token in enumerate(tokens[: len(ids)]))
        case {"cls": [str(first), _] as cls, "sep": [str(last), _] as sep}:
            yield from ((cls, 1, first), (sep, 1, last))
        case {"pad_id": _, "pad_token": str(token)}:
            yield part, "pad_id", token
        case dict() | list():
            for inner in part.values() if isinstance(part, dict) else part:
                yield from _ids_in(inner)


def with_true_companions(model: Model, base: Model) -> Model:
    """The companions were the base's. They now give the model's ids, and list its new tokens."""
    ids, companions = dict(zip(model.tokens, count())), model.companions.model_copy(deep=True)
    for place, key, token in _ids_in(companions.sections):
        place[key] = ids.get(token, place[key])
    was_fixed = {base.tokens[i] for i in base.fixed_ids}
    new = {model.tokens[i]: i for i in sorted(model.fixed_ids) if model.tokens[i] not in was_fixed}
    moved = {i: ids[token] for i, token in enumerate(base.tokens) if token in ids}
    listed = {token: ids[token] for token in companions.parsed(ADDED_TOKENS) if token in ids}
    config = _true_config(companions.parsed(CONFIG), model, moved, new)
    for name, content in (CONFIG, config), (ADDED_TOKENS, listed | new):
        if name in companions.files and content != companions.parsed(name):
            companions.files[name] = config_text(content)
    # Otherwise the model starts with its base's tokens, and its file can stay in version 1.
    if companions != Companions() or model.tokens[: len(base.tokens)] != base.tokens:
        companions.ancestors.append(hash_json(base.tokens))
    return model.model_copy(update={"companions": companions})


def comes_from(model: Model, base: Model) -> bool:
    """Whether the model was made from the base, in any number of runs."""
    if ancestors := model.companions.ancestors:
        return hash_json(base.tokens) in ancestors
    return model.tokens[: len(base.tokens)] == base.tokens


def _true_config(config: Json, model: Model, moved: dict[int, int], new: dict[str, int]) -> Json:
    config = with_moved_ids(config, moved)
    if "vocab_size" in config:
        config["vocab_size"] = len(model.tokens)
    if isinstance(listed := config.get("added_tokens_decoder"), dict):
        special = set(model.special_ids)
        flags = dict.fromkeys(("lstrip", "rstrip", "single_word"), False)
        entries = {moved[int(i)]: e for i, e in listed.items() if i.isdecimal() and int(i) in moved}
        entries |= {
            i: {"content": token, **flags, "normalized": i not in special, "special": i in special}
            for token, i in new.items()
        }
        config["added_tokens_decoder"] = {str(i): entries[i] for i in sorted(entries)}
    return config


def with_moved_ids(config: Json, moved: dict[int, int]) -> Json:
    """A copy of any config of transformers'. An id that is gone leaves its list, or is null."""

    def of_value(key: str, value: Any) -> Any:
        match value:
            case int(i) if key.endswith(_ID_KEYS) and not isinstance(i, bool) and i >= 0:
                return moved.get(i)
            case list() if key.endswith(_ID_KEYS):
                return [new for i in value if (new := of_value(key, i)) is not None]
            case list() if key in ("bad_words_ids", "force_words_ids"):
                phrases = ((words, of_value("_token_ids", words)) for words in value)
                return [new for words, new in phrases if len(new) == len(words)] or None
            case list() if key == "forced_decoder_ids":
                return [[place, moved.get(i)] for place, i in value]
            case dict():
                return with_moved_ids(value, moved)
        return value

    return {key: of_value(key, value) for key, value in config.items()}
