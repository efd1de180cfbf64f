"""How transformers is to use a model of ours: its tokens' roles, and the frame round a text."""

from collections.abc import Iterable

from tokenizer_core.algorithms.companions import CONFIG, Json, config_text
from tokenizer_core.algorithms.model import Model

PLAIN_CLASS = "PreTrainedTokenizerFast"  # It runs tokenizer.json as it is.
_USUAL_ROLES = {
    "pad": ("[PAD]", "<pad>"),
    "cls": ("[CLS]",),
    "sep": ("[SEP]",),
    "mask": ("[MASK]", "<mask>"),
}


def usual_roles(special: Iterable[str]) -> dict[str, str]:
    special = list(special)
    return {role: t for role, usual in _USUAL_ROLES.items() for t in special if t in usual}


def roles_of(model: Model) -> dict[str, str]:
    named = {"unk": model.unk_id, "bos": model.bos_id, "eos": model.eos_id}
    roles = usual_roles(model.tokens[i] for i in model.special_ids)
    return roles | {role: model.tokens[i] for role, i in named.items() if i is not None}


def plain_config(roles: dict[str, str]) -> Json:
    fields = {"tokenizer_class": PLAIN_CLASS, "clean_up_tokenization_spaces": False}
    return fields | {f"{role}_token": token for role, token in roles.items()}


def own_config(model: Model) -> Json:
    roles = roles_of(model)
    # Batches must be padded with something, and the attention mask hides whatever it is.
    if pad := roles.get("pad") or roles.get("eos") or roles.get("unk"):
        roles["pad"] = pad
    config = plain_config(roles)
    if own_frame(model):
        config["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    return config


def own_frame(model: Model) -> Json | None:
    """BERT's post-processor, for WordPiece: [CLS] A [SEP], and B [SEP] after it for a pair."""
    first, last = model.bos_id, model.eos_id
    if not model.traits.continuation or first is None or last is None:
        return None

    def token(i: int, type_id: int = 0) -> Json:
        return {"SpecialToken": {"id": model.tokens[i], "type_id": type_id}}

    single = [token(first), {"Sequence": {"id": "A", "type_id": 0}}, token(last)]
    named = {model.tokens[i]: i for i in (first, last)}
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}, token(last, 1)],
        "special_tokens": {t: {"id": t, "ids": [i], "tokens": [t]} for t, i in named.items()},
    }


def companion_files(model: Model) -> dict[str, str]:
    """The files that go beside the model's tokenizer.json, by their usual names."""
    return {CONFIG: config_text(own_config(model))} | model.companions.files


def config_of(model: Model) -> Json:
    return (
        model.companions.parsed(CONFIG) if CONFIG in model.companions.files else own_config(model)
    )
