"""tiktoken's rank file, with the other arguments of `tiktoken.Encoding` as JSON beside it."""

from base64 import b64encode

from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.formats.exports.common import Export, as_json, refuse
from tokenizer_core.formats.exports.ranks import check_ids_are_ranks
from tokenizer_core.kernels.trie import NONE
from tokenizer_core.kernels.utf8 import BYTES_OF_UTF8
from tokenizer_core.text.dialects import CUT_FIRST, PATTERNS


def convert(model: Model) -> Export:
    spelling = Spelling(model)
    refuse(
        [
            (
                not model.byte_level,
                "it holds only byte-level BPE. Train with --algorithm bpe --alphabet bytes.",
            ),
            (
                model.rules.name != "pattern",
                f"it splits by a pattern, and this model by --segmenter {model.rules.name}. "
                "Train with --segmenter mixed or pattern.",
            ),
            (
                model.rules.dialect in CUT_FIRST or model.rules.space_before,
                "it splits by one pattern, and this model in several steps. Use --format hf.",
            ),
            (
                any(
                    spelling.ids_by_byte[byte] == NONE for byte in BYTES_OF_UTF8 if model.byte_level
                ),
                "it needs a token for every byte, and this model lacks some. Use --format hf.",
            ),
            (
                model.rules.steps,
                "it cannot normalise text. Train without --lowercase, --normal-form and "
                "--strip-accents, or use --format hf.",
            ),
            (
                model.added_ids or model.verbatim_ids,
                "it has no tokens that are always matched. Train without --added-tokens, "
                "or use --format hf.",
            ),
            (
                any({*flags} - {"normalized"} for flags in model.matching.values()),
                "its special tokens cannot take the spaces beside them. Use --format hf.",
            ),
            (
                set(model.special_ids) - spelling.unspellable,
                "one of its special tokens is an ordinary token too. Use --format hf.",
            ),
        ]
    )
    ids = [i for i in range(len(model.tokens)) if i not in spelling.unspellable]
    check_ids_are_ranks(model, ids)
    arguments = {
        "pat_str": PATTERNS[model.rules.dialect],
        "special_tokens": {model.tokens[i]: i for i in model.special_ids},
    }
    ranks = b"".join(b"%s %d\n" % (b64encode(spelling.texts[i]), i) for i in ids)
    return Export(ranks, {"{name}.json": as_json(arguments)}, [])
