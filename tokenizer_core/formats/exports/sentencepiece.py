"""SentencePiece's .model file, for models that split text as it does."""

from importlib import import_module
from typing import Any

from tokenizer_core.algorithms.model import SPACE_MARK, Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.exports.common import LITERAL_MARK, Export, refuse
from tokenizer_core.formats.exports.ranks import check_ids_are_ranks

_SCORE_STEPS = 128  # float32 adds multiples of 1/128 exactly, so its ties are ours.


def load_schema(needed_by: str) -> Any:
    try:
        return import_module("sentencepiece.sentencepiece_model_pb2")
    except ImportError:
        raise TokmillError(f"{needed_by} needs: pip install 'tokmill[sentencepiece]'.") from None


def _check(model: Model, pieces: list[str]) -> None:
    added = [model.tokens[i] for i in model.added_ids]
    refuse(
        [
            (
                model.rules.name != "raw" or model.byte_level or model.whole_words_first,
                "it does not split text into words. Train bpe or unigram with --segmenter raw.",
            ),
            (
                model.algorithm not in ("bpe", "unigram") or model.word_end_id is not None,
                "it holds only bpe and unigram, without --word-end.",
            ),
            (
                model.rules.is_imported_raw,
                "this model came from another tool, and keeps that tool's way with spaces. "
                "Use --format hf.",
            ),
            (
                model.rules.steps,
                "its normalising differs from ours. Train without --lowercase, --normal-form and "
                "--strip-accents, or use --format hf.",
            ),
            (
                not model.byte_fallback,
                "it makes one unknown token of a run of unknown characters. "
                "Train with --byte-fallback, or use --format hf.",
            ),
            (
                model.verbatim_ids or (added and model.algorithm == "unigram"),
                "its Unigram only favours an added token, where ours always takes it. "
                "Train without --added-tokens, or with --algorithm bpe.",
            ),
            (
                {" ", SPACE_MARK} & set("".join(added))
                or any(SPACE_MARK in piece.lstrip(SPACE_MARK) for piece in pieces),
                "a token has a space inside it. Train without such --added-tokens.",
            ),
            (
                any("\0" in token for token in model.tokens),
                "it takes no piece with the character U+0000. Remove that from the corpus, "
                "or use --format hf.",
            ),
            (
                any(score * _SCORE_STEPS % 1 for score in model.scores),
                "its float32 sums of these scores would round. Use --format hf.",
            ),
        ]
    )


def convert(model: Model) -> Export:
    spelling, tokens = Spelling(model), model.tokens
    ids = [i for i in range(len(tokens)) if i not in spelling.unspellable and i != model.unk_id]
    _check(model, [tokens[i] for i in ids])
    is_bpe = model.algorithm == "bpe"
    if is_bpe:
        check_ids_are_ranks(model, ids)
    schema = load_schema("this export")
    proto, kind = schema.ModelProto(), schema.ModelProto.SentencePiece
    kinds = dict.fromkeys(model.special_ids, kind.CONTROL)
    kinds |= dict.fromkeys(model.added_ids, kind.USER_DEFINED)
    kinds |= dict.fromkeys(spelling.byte_ids, kind.BYTE) | {model.unk_id or 0: kind.UNKNOWN}
    for i, token in enumerate(tokens):
        score = 0 if i in kinds else -i if is_bpe else model.scores[i]
        proto.pieces.add(piece=token, score=score, type=kinds.get(i, kind.NORMAL))

    spec = proto.trainer_spec
    spec.model_type = schema.TrainerSpec.BPE if is_bpe else schema.TrainerSpec.UNIGRAM
    if model.rules.joined_to_space:
        spec.allow_whitespace_only_pieces = True
    if model.rules.single_digits:
        spec.split_digits = True
    spec.vocab_size, spec.byte_fallback = len(tokens), True
    for role, token_id in ("unk", model.unk_id), ("bos", model.bos_id), ("eos", model.eos_id):
        setattr(spec, f"{role}_id", -1 if token_id is None else token_id)
        if token_id is not None:
            setattr(spec, f"{role}_piece", tokens[token_id])
    proto.normalizer_spec.name = "identity"
    proto.normalizer_spec.remove_extra_whitespaces = False
    return Export(proto.SerializeToString(deterministic=True), {}, [LITERAL_MARK])
