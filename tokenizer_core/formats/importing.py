"""A tokenizer.json as a `Model`, if our kernels do exactly what it describes."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from pydantic import ValidationError

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.merges import Merges
from tokenizer_core.algorithms.model import BYTE_LETTERS, BYTE_TOKENS, SPACE_MARK, Flag, Model
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.formats.exports import hf, spaces
from tokenizer_core.formats.exports.common import refuse
from tokenizer_core.formats.imports import schema, splits
from tokenizer_core.formats.imports.common import reserved_name
from tokenizer_core.formats.imports.merge_lists import merge_ids
from tokenizer_core.formats.imports.schema import Added, Bpe, File, Unigram
from tokenizer_core.kernels.utf8 import BYTES_OF_UTF8

_MOST_GAPS = 4096
_OWN_FLAGS: tuple[Flag, ...] = ("lstrip", "rstrip", "single_word")


def import_model(content: Json) -> Model:
    """Raises InexpressibleError, with the reason, for a file that needs the library."""
    file = schema.understood(content)
    normal, vocab = splits.Normalising.of(file), _vocab_of(file)
    fields = _vocabulary(file, vocab)
    tokens = fields["tokens"]
    own = tokens[: len(tokens) - sum(token.content not in vocab for token in file.added_tokens)]
    merges = merge_ids(file.model.merges if isinstance(file.model, Bpe) else [], own)
    try:
        kind = _rules_and_kind(file, normal, vocab, tokens, merges)
        model = Model(**fields | kind, matching=_matching(file, normal))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        reason = f"its {fault['loc'][0]} are out of range" if fault["loc"] else fault["msg"]
        raise InexpressibleError(reason.removeprefix("Value error, ")) from None
    hf.check(model)
    if "space_mark" in model.rules.steps and any(_sees_marks(t, normal) for t in file.added_tokens):
        raise InexpressibleError(f"a normalized added token tells {SPACE_MARK} from a space")
    if normal.unspacing not in (None, spaces.unspacing(hf.unspaced_tokens(model))):
        raise InexpressibleError("its normalizer has a Replace of another kind")
    return model.model_copy(update={"merges": merges})  # They were found by their spelling.


def _vocab_of(file: File) -> dict[str, int]:
    vocab: Any = file.model.vocab
    if isinstance(file.model, Unigram):
        ids = {piece: i for i, (piece, _) in enumerate(vocab)}
        refuse([(len(ids) < len(vocab), "a token occurs twice")])
        return ids
    if not isinstance(vocab, dict) or set(map(type, vocab.values())) != {int}:
        raise InexpressibleError("its model.vocab is of another kind")
    return vocab


def _vocabulary(file: File, vocab: dict[str, int]) -> Json:
    added, gaps = file.added_tokens, []
    tokens = list(vocab)
    if list(vocab.values()) != np.arange(len(vocab)).tolist():
        named = dict(zip(vocab.values(), vocab, strict=True))
        if len(named) < len(vocab) or min(named) < 0 or max(named) > len(named) + _MOST_GAPS:
            raise InexpressibleError("its ids have long gaps, or repeats")
        gaps = [i for i in range(max(named)) if i not in named]
        named |= {i: reserved_name(i) for i in gaps}
        tokens = list(map(named.__getitem__, range(len(named))))
    # The library numbers added tokens by itself, whatever ids the file gives them.
    others = dict(zip((t.content for t in added if t.content not in vocab), count(len(vocab))))
    misnumbered = any(vocab.get(t.content, others.get(t.content)) != t.id for t in added)
    refuse([(misnumbered or (gaps and others), "its added tokens do not follow its other ids")])
    ordinary = [token for token in added if not token.special]
    unk_token = None if isinstance(file.model, Unigram) else file.model.unk_token
    return {
        "tokens": [*tokens, *others],
        "unk_id": vocab.get(unk_token or ""),
        "special_ids": [token.id for token in added if token.special] + gaps,
        "added_ids": [token.id for token in ordinary if token.normalized],
        "verbatim_ids": [token.id for token in ordinary if not token.normalized],
    }


def _flags(token: Added, normal: splits.Normalising) -> Iterable[Flag]:
    yield from (flag for flag in _OWN_FLAGS if getattr(token, flag))
    if token.normalized and token.special:
        yield "normalized"
    if token.normalized and normal.prepends and (token.special or not normal.unspacing):
        yield "spaced"


def _sees_marks(token: Added, normal: splits.Normalising) -> bool:
    """We make the two alike before we look for such a token, and the library may not have yet."""
    holds_one = not normal.marks_spaces and not {" ", SPACE_MARK}.isdisjoint(token.content)
    return token.normalized and (token.lstrip or token.rstrip or holds_one)


def _matching(file: File, normal: splits.Normalising) -> dict[str, list[Flag]]:
    added = file.added_tokens
    spaced = any(token.content[:1].isspace() for token in added)
    if spaced and any(token.rstrip for token in added):  # The library would give that space twice.
        raise InexpressibleError("an added token has rstrip, and another starts with a space")
    return {token.content: flags for token in added if (flags := list(_flags(token, normal)))}


def _rules_and_kind(
    file: File, normal: splits.Normalising, vocab: dict[str, int], tokens: list[str], merges: Merges
) -> Json:
    match file.model, file.pre_tokenizer:
        case schema.WordPiece() as pieces, _:
            return {
                "algorithm": "wordpiece",
                "rules": splits.bert_rules(file, normal),
                "max_word_length": pieces.max_input_chars_per_word,
            }
        case Bpe() as bpe, [*_, schema.ByteLevel()]:
            if bpe.unk_token or bpe.byte_fallback:  # With neither, a byte that it lacks is dropped.
                lacking = [byte for byte in BYTES_OF_UTF8 if BYTE_LETTERS[byte] not in vocab]
                refuse([(lacking, "its model.unk_token stands for some bytes")])
            return {
                "algorithm": "bpe",
                "rules": splits.byte_level_rules(file, normal),
                "byte_level": True,
                "whole_words_first": bpe.ignore_merges,
            }
        case Bpe() as bpe, _:
            return _character_bpe(file, bpe, normal, vocab, tokens, merges)
    assert isinstance(file.model, Unigram)
    return _unigram(file, file.model, normal, vocab)


def _character_bpe(
    file: File,
    bpe: Bpe,
    normal: splits.Normalising,
    vocab: dict[str, int],
    tokens: list[str],
    merges: Merges,
) -> Json:
    pieces = [tokens[i] for i in np.flatnonzero(np.bincount(merges.rows[:, 2])).tolist()]
    pieces += [mark for mark in (SPACE_MARK, " ") if mark in vocab]
    rules = splits.raw_rules(file, normal, pieces, bpe.byte_fallback)
    unknown = re.compile("|".join(["<0x[0-9A-F]{2}>", re.escape(bpe.unk_token or "<unk>")]))
    refuse(
        [
            (bpe.ignore_merges, "its model.ignore_merges is on"),
            (bpe.fuse_unk and not bpe.byte_fallback, "its model.fuse_unk is on"),
            (unknown.search("\n".join(pieces)), "it merges byte tokens or the unknown token"),
        ]
    )
    return {"algorithm": "bpe", "rules": rules, "byte_fallback": bpe.byte_fallback}


def _unigram(
    file: File, unigram: Unigram, normal: splits.Normalising, vocab: dict[str, int]
) -> Json:
    scores = [score for _, score in unigram.vocab]
    special = {token.content for token in file.added_tokens if token.special}
    fallback = set(BYTE_TOKENS) & vocab.keys() if unigram.byte_fallback else set()
    pieces = [piece for piece in vocab if piece not in special and piece not in fallback]
    rules = splits.raw_rules(file, normal, pieces, unigram.byte_fallback)
    spelt_out = len(BYTE_TOKENS[0]) * min(scores[vocab[piece]] for piece in pieces)
    listed = (t for t in file.added_tokens if not t.special and t.content in vocab)
    refuse(
        [
            (
                unigram.unk_id not in map(vocab.get, special),
                "its unknown token is not a special one",
            ),
            (
                # Its sums run on from word to word, and how they round decides ties.
                not splits.splits_at_spaces(file) and any(score * 128 % 1 for score in scores),
                "it is a Unigram model that does not split at spaces",
            ),
            (any(scores[vocab[t]] > spelt_out for t in fallback), "text can spell its byte tokens"),
            (
                any(
                    SPACE_MARK in t.content or {*_flags(t, normal)} - {"lstrip", "rstrip"}
                    for t in listed
                ),
                "an added token is also a piece",
            ),
        ]
    )
    scores += [0.0] * len({t.content for t in file.added_tokens} - vocab.keys())
    return {
        "algorithm": "unigram",
        "rules": rules,
        "unk_id": unigram.unk_id,
        "byte_fallback": unigram.byte_fallback,
        "scores": scores,
    }
