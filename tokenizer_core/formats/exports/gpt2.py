"""GPT-2's vocab.json and merges.txt, with the config that tells transformers the rest."""

from tokenizer_core.algorithms.companions import CONFIG, config_text
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.roles import plain_config, roles_of
from tokenizer_core.formats import HF_CONFIG
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.exports.common import Export, as_json, refuse
from tokenizer_core.text.dialects import SUPERWORD_DIALECTS

# The files name no pattern, so the class of transformers must have it built in.
_CLASSES = {"gpt2": "GPT2Tokenizer", "qwen2": "Qwen2Tokenizer"}


def convert(model: Model) -> Export:
    rules, tokens = model.rules, model.tokens
    is_qwen = rules.dialect == "qwen2"
    refuse(
        [
            (
                not model.byte_level,
                "it holds only byte-level BPE. Train with --algorithm bpe --alphabet bytes.",
            ),
            (
                rules.dialect in SUPERWORD_DIALECTS,
                "its readers split text at spaces, which superwords cross. Use --format hf.",
            ),
            (
                rules.name != "pattern" or rules.dialect not in _CLASSES,
                "its readers split text as GPT-2 or Qwen2 does. Train with --segmenter mixed or "
                "pattern and --pattern gpt2, or use --format hf.",
            ),
            (
                rules.steps and not (is_qwen and rules.steps in (("nfc",), ("hf_nfc",))),
                "it cannot normalise text. Train without --lowercase, --normal-form and "
                "--strip-accents, or use --format hf.",
            ),
            (
                model.whole_words_first,
                "this model looks a whole word up before it merges. Use --format hf.",
            ),
        ]
    )
    hf.check(model)
    kept = model.companions.parsed(CONFIG)
    config = {
        # Or transformers would add tokens of its own, beyond our ids.
        **dict.fromkeys(("unk_token", "bos_token", "eos_token", "pad_token")),
        **plain_config(roles_of(model)),
        **kept,
        "add_prefix_space": rules.space_before is not None,
        "added_tokens_decoder": {str(entry.pop("id")): entry for entry in hf.added_tokens(model)},
    }
    if is_qwen or not str(kept.get("tokenizer_class")).startswith(("Roberta", "Bart")):
        config["tokenizer_class"] = _CLASSES[rules.dialect]
    limits = hf.limits(model)
    if is_qwen:
        limits.append(
            "any text in a tool that always splits as GPT-2 does, such as Megatron-LM: "
            "for those, train with --pattern gpt2"
        )
    if is_qwen and not rules.steps:
        limits.append("text that is not in the normal form NFC, which Qwen2Tokenizer applies")
    merges = "".join(f"{tokens[left]} {tokens[right]}\n" for left, right, _ in model.merges)
    beside = {"{prefix}merges.txt": "#version: 0.2\n" + merges, HF_CONFIG: config_text(config)}
    return Export(as_json({token: i for i, token in enumerate(tokens)}), beside, limits)
