"""BERT's vocab.txt, with the config that tells transformers about case and accents."""

from tokenizer_core.algorithms.companions import CONFIG, config_text
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.roles import plain_config, roles_of
from tokenizer_core.formats import HF_CONFIG
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.exports.common import Export, refuse

_MAX_WORD_LENGTH = 100
_BERT_STEPS = ("bert_clean", "strip_accents", "lower")


def convert(model: Model) -> Export:
    steps, roles = model.rules.steps, roles_of(model)
    refuse(
        [
            (
                (model.algorithm, model.rules.name) != ("wordpiece", "bert"),
                "it holds only BERT's WordPiece. Train with --algorithm wordpiece "
                "--segmenter bert.",
            ),
            (
                steps != tuple(s for s in _BERT_STEPS if s in steps or s == "bert_clean"),
                "BERT normalises in another way. Train without --normal-form, or use --format hf.",
            ),
            (
                model.added_ids or model.verbatim_ids,
                "it has no tokens that are always matched. Train without --added-tokens, "
                "or use --format hf.",
            ),
            (
                model.max_word_length != _MAX_WORD_LENGTH,
                f"BERT's longest word has {_MAX_WORD_LENGTH} characters. Use --format hf.",
            ),
            (
                any(token.split() != [token] for token in model.tokens),
                "a token holds whitespace, which a line of the file cannot. Use --format hf.",
            ),
            (
                not {"cls", "sep"} <= roles.keys(),
                "BERT needs [CLS] and [SEP]. Train with them among the --special-tokens.",
            ),
        ]
    )
    config = {
        "pad_token": None,  # Or transformers would add its own two, beyond our ids.
        "mask_token": None,
        **plain_config(roles),
        **model.companions.parsed(CONFIG),
        "tokenizer_class": "BertTokenizer",
        "do_lower_case": "lower" in steps,
        "strip_accents": "strip_accents" in steps,
    }
    lines = "".join(token + "\n" for token in model.tokens)
    return Export(lines, {HF_CONFIG: config_text(config)}, hf.limits(model))
