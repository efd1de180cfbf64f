"""The tokens that a user names for a finished model, their roles, and its chat template."""

from itertools import count, islice
from typing import Any, NamedTuple

from tokenizer_core.algorithms.chat import markers_in
from tokenizer_core.algorithms.companions import (
    CONFIG,
    NAMED_TEMPLATES,
    PROCESSOR_TEMPLATE,
    TEMPLATE,
    TOKEN_MAP,
    config_text,
    token_named,
)
from tokenizer_core.algorithms.model import SPACE_MARK, Model
from tokenizer_core.algorithms.roles import config_of
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.algorithms import SPARE_TOKEN
from tokenizer_core.settings.tokenizing import MAX_VOCAB_SIZE, TokenizingSettings


class NewTokens(NamedTuple):
    special: list[str]
    added: list[str]  # One that the model has as an ordinary token keeps its id.


def new_tokens(base: Model, settings: TokenizingSettings) -> NewTokens:
    """Those that the settings name and the model lacks."""
    known, fixed = set(base.tokens), {base.tokens[i] for i in base.fixed_ids}
    special = {base.tokens[i] for i in base.special_ids}
    roles = [settings.bos_token, settings.eos_token, settings.pad_token]
    named = [t for t in settings.special_tokens if t not in special]
    named += [t for t in (*roles, *settings.template_tokens) if t and t not in fixed]
    if taken := next((token for token in named if token in known), None):
        raise TokmillError(
            f"{taken!r} is a token that text yields in that model, so it cannot be reserved. "
            "Choose another."
        )
    added = [t for t in dict.fromkeys(settings.added_tokens) if t not in fixed - special]
    for token in filter(known.__contains__, added):
        if token in special or not _is_its_own_text(base, token):
            raise TokmillError(f"{token!r} is the name of another token in that model.")
    unused = (SPARE_TOKEN.format(n) for n in count())
    spare = islice((t for t in unused if t not in known and t not in named), settings.spare_tokens)
    return NewTokens([*dict.fromkeys(named), *spare], added)


def _is_its_own_text(base: Model, token: str) -> bool:
    """A byte letter or a mark in a token's name stands for something else than itself."""
    marks = [base.traits.continuation, SPACE_MARK if base.rules.name == "raw" else "", "<0x"]
    return token.isascii() if base.byte_level else not any(m and m in token for m in marks)


def with_new_tokens(base: Model, settings: TokenizingSettings) -> Model:
    """They follow the model's own, so that no id moves."""
    special, added = new_tokens(base, settings)
    tokens = list(dict.fromkeys([*base.tokens, *special, *added]))
    if len(tokens) > MAX_VOCAB_SIZE:
        raise TokmillError(f"a model holds at most {MAX_VOCAB_SIZE:,} tokens.")
    ids, more = dict(zip(tokens, count())), len(tokens) - len(base.tokens)
    update: dict[str, Any] = {
        "tokens": tokens,
        "special_ids": base.special_ids + [ids[token] for token in special],
        "added_ids": base.added_ids + [ids[token] for token in added],
        "scores": base.scores and base.scores + [0.0] * more,
        "counts": base.counts and base.counts + [0] * more,
    }
    for role, token in ("bos", settings.bos_token), ("eos", settings.eos_token):
        update |= {f"{role}_id": ids[token]} if token else {}
    model = base.model_copy(update=update)
    renamed = {
        base.tokens[old]: tokens[new]
        for old, new in ((base.bos_id, model.bos_id), (base.eos_id, model.eos_id))
        if old is not None and new is not None and old != new
    }
    frame = base.companions.sections.get("post_processor")
    # Where one token starts and ends a text, its place in the frame does not say which it is.
    if frame and renamed and base.bos_id != base.eos_id:
        sections = base.companions.sections | {"post_processor": _renamed(frame, renamed)}
        companions = base.companions.model_copy(update={"sections": sections})
        model = model.model_copy(update={"companions": companions})
    return model


def _renamed(part: Any, names: dict[str, str]) -> Any:
    if isinstance(part, dict):
        return {names.get(key, key): _renamed(value, names) for key, value in part.items()}
    if isinstance(part, list):
        return [_renamed(value, names) for value in part]
    return names.get(part, part) if isinstance(part, str) else part


def configured(model: Model, settings: TokenizingSettings, template: str | None) -> Model:
    """The model with a config that names the roles and the template, if it did not yet."""
    roles = {
        key: token
        for key in ("bos_token", "eos_token", "pad_token")
        if (token := getattr(settings, key))
    }
    files = dict(model.companions.files)
    changes = roles | ({"chat_template": template} if template else {})
    configs = [(CONFIG, config_of(model), changes)]
    if TOKEN_MAP in files:
        configs.append((TOKEN_MAP, model.companions.parsed(TOKEN_MAP), roles))
    for name, config, values in configs:
        if values := {k: v for k, v in values.items() if token_named(config.get(k)) != v}:
            files[name] = config_text(config | values)
    if template:  # transformers would prefer these to the config's.
        others = (TEMPLATE, PROCESSOR_TEMPLATE, NAMED_TEMPLATES)
        files = {name: text for name, text in files.items() if not name.startswith(others)}
    return model.model_copy(
        update={"companions": model.companions.model_copy(update={"files": files})}
    )


def template_notices(model: Model, template: str | None) -> list[str]:
    fixed = {model.tokens[i] for i in model.fixed_ids}
    if missing := [marker for marker in markers_in(template or "") if marker not in fixed]:
        return [
            f"The chat template holds {', '.join(missing)}, which the model spells in several "
            "tokens. To make each one token, name it with --special-tokens."
        ]
    return []
