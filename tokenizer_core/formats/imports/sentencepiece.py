"""SentencePiece's .model file, with its own ids."""

from base64 import b64encode
from pathlib import Path
from typing import Any

lazy from google.protobuf.message import DecodeError

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.model import BYTE_TOKENS, SPACE_MARK
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.exports import spaces
from tokenizer_core.formats.exports.hf import chain
from tokenizer_core.formats.exports.sentencepiece import load_schema
from tokenizer_core.formats.imports.common import (
    Configs,
    Converted,
    added_token,
    framed,
    merges_by_spelling,
)
from tokenizer_core.text.rules import Rules


def _parsed(path: Path, schema: Any) -> Any:
    try:
        proto = schema.ModelProto.FromString(path.read_bytes())
    except DecodeError:
        proto = None
    if not proto or not proto.pieces or not proto.HasField("normalizer_spec"):
        raise TokmillError(f"{path}: damaged, or neither a SentencePiece model nor a rank file.")
    spec = proto.trainer_spec
    if spec.model_type not in (spec.BPE, spec.UNIGRAM):
        raise TokmillError(f"{path}: its model_type is word or char. Only bpe and unigram load.")
    if spec.treat_whitespace_as_suffix or not proto.normalizer_spec.escape_whitespaces:
        raise TokmillError(f"{path}: only models that spell a space as a leading ▁ load.")
    return proto


def read_sentencepiece(path: Path) -> Converted:
    schema = load_schema(f"{path}: reading a SentencePiece model")
    proto, kind, configs = _parsed(path, schema), schema.ModelProto.SentencePiece, Configs(path)
    spec, pieces = proto.trainer_spec, [(p.piece, p.score, p.type) for p in proto.pieces]
    vocab = {piece: i for i, (piece, _, _) in enumerate(pieces)}
    scores = {piece: score for piece, score, role in pieces if role == kind.NORMAL}
    usual = [
        added_token(i, piece, **{"normalized" if role == kind.USER_DEFINED else "special": True})
        for i, (piece, _, role) in enumerate(pieces)
        if role not in (kind.NORMAL, kind.BYTE)
    ]
    added = configs.added_tokens(vocab, usual)
    unk_id = [role for _, _, role in pieces].index(kind.UNKNOWN)
    if spec.model_type == spec.BPE:
        # Of equal scores SentencePiece joins the leftmost, so the left part is the longer.
        merges = merges_by_spelling(scores, lambda p: (-scores["".join(p)], -len(p[0]), p))
        model = {"type": "BPE", "vocab": vocab, "merges": merges, "fuse_unk": True}
        model["unk_token"] = pieces[unk_id][0]
    else:  # The library would find <0x41> in a text, if its score let it.
        never = len(BYTE_TOKENS[0]) * min(scores.values()) - 1
        scores |= {piece: never for piece, _, role in pieces if role == kind.BYTE}
        listed = [(piece, scores.get(piece, 0.0)) for piece, _, _ in pieces]
        model = {"type": "Unigram", "vocab": listed, "unk_id": unk_id}

    named = {"bos": spec.bos_id, "eos": spec.eos_id, "unk": unk_id, "pad": spec.pad_id}
    roles = {role: pieces[i][0] for role, i in named.items() if 0 <= i < len(pieces)}
    # Llama starts each text with its token, and T5, which has none, ends each.
    starts = configs.said.get("add_bos_token", True)
    ends = configs.said.get("add_eos_token", "bos" not in roles)
    frame = [
        roles.get(role) if wanted else None for role, wanted in (("bos", starts), ("eos", ends))
    ]
    matched = [entry["content"] for entry in added if entry["normalized"] and not entry["special"]]
    return Converted(
        {
            "added_tokens": added,
            **_handling_spaces(proto, matched),
            "post_processor": framed(vocab, *frame),
            "model": model | {"byte_fallback": spec.byte_fallback},
        },
        roles,
    )


def _handling_spaces(proto: Any, matched: list[str]) -> Json:
    """The normaliser, splitter and decoder. `matched` are the tokens that are always found."""
    spec = proto.normalizer_spec
    charsmap = b64encode(spec.precompiled_charsmap).decode()
    steps = [{"type": "Precompiled", "precompiled_charsmap": charsmap}] if charsmap else []
    is_bpe = proto.trainer_spec.model_type == proto.trainer_spec.BPE
    may_span = is_bpe or any(SPACE_MARK in entry.piece[1:] for entry in proto.pieces)
    rules = Rules(
        name="raw",
        steps=("space_mark",),
        space_before="parts" if spec.add_dummy_prefix else "nothing",
        joined_to_space=" " if may_span else "",
    )
    is_usual = spec.add_dummy_prefix and proto.trainer_spec.split_by_whitespace and not matched
    if spec.remove_extra_whitespaces and is_usual:
        update = {"space_before": "unspaced_parts", "joined_to_space": "", "lone_spaces": "dropped"}
        rules = rules.model_copy(update=update)
    normalisers = spaces.normalisers(rules, steps, [t.replace(SPACE_MARK, " ") for t in matched])
    if spec.remove_extra_whitespaces and not is_usual:  # Only the library can trim a text.
        trimming = [spaces.replace({"Regex": r"\A +| +\z| (?= )"}, "")]
        normalisers = steps + trimming + [part for part in normalisers if part not in steps]
    joining = [{"type": "ByteFallback"}] * proto.trainer_spec.byte_fallback + [{"type": "Fuse"}]
    return {
        "normalizer": chain("normalizers", normalisers),
        "pre_tokenizer": chain("pretokenizers", spaces.splitters(rules)),
        "decoder": chain("decoders", spaces.decoders(rules, joining)),
    }
