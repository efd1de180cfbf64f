"""Shrinking and extending our own small models."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.adapting.helpers import CHINESE, assert_same_in_the_library, total, unreached
from tests.conftest import ROOT
from tests.format_helpers import AWKWARD, ids_of, train
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice
from tokenizer_core.algorithms.bpe.parts import structure_of
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.origins import old_ids
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.text.rules import Rules

ENGLISH, NEWS = (
    (ROOT / "data" / name).read_text("utf-8").splitlines() for name in ("en.txt", "zh.txt")
)
PLAIN = [text for text in AWKWARD if "<" not in text and "▁" not in text and "[" not in text]
KINDS = {
    "bytes": {},
    "raw": {"segmenter": "raw"},
    "chars": {"alphabet": "chars", "segmenter": "punctuation"},
    "unigram": {"algorithm": "unigram"},
    "unigram-raw": {"algorithm": "unigram", "segmenter": "raw"},
    "wordpiece": {"algorithm": "wordpiece", "segmenter": "punctuation"},
}
EXTENDABLE = [kind for kind in KINDS if kind != "wordpiece"]


@pytest.fixture(scope="module")
def bases():
    named = {"added_tokens": ["of the"]}
    return {
        kind: train(ENGLISH * 2, **chosen, **({} if "raw" in kind else named))
        for kind, chosen in KINDS.items()
    }


def spelt(tokenizer, texts):
    return [tokenizer.tokenize(text) for text in texts]


@pytest.mark.parametrize("kind", KINDS)
def test_shrinking_keeps_the_alphabet_and_all_that_the_corpus_uses(bases, kind, tmp_path):
    base, corpus = bases[kind], ENGLISH[:2]
    small = train(corpus, shrink=base, vocab_size=base.vocab_size - 100)
    assert small.vocab_size == base.vocab_size - 100
    assert spelt(small, corpus) == spelt(base, corpus)
    kept = [base.model.tokens.index(token) for token in small.model.tokens]
    assert kept == sorted(kept) and {*base.model.fixed_ids} <= {*kept}
    assert old_ids(base.model, small.model) == [[i] for i in kept]
    texts = ENGLISH + NEWS + PLAIN
    assert small.decode_batch(ids_of(small, texts)).equals(base.decode_batch(ids_of(base, texts)))
    assert_same_in_the_library(small, tmp_path, texts)
    assert not unreached(tmp_path)


@pytest.mark.parametrize("kind", EXTENDABLE)
def test_extending_keeps_every_id_and_adds_tokens_that_text_reaches(bases, kind, tmp_path):
    base = bases[kind]
    longer = train(CHINESE, extend=base, add_tokens=25)
    assert longer.model.tokens[:-25] == base.model.tokens
    assert ids_of(longer, ENGLISH) == ids_of(base, ENGLISH)
    assert total(longer, CHINESE) < 0.75 * total(base, CHINESE)
    assert longer.unk_id is None or longer.unk_id not in longer.encode_texts(CHINESE).ids
    assert_same_in_the_library(longer, tmp_path, CHINESE + NEWS + PLAIN)
    base.save(tmp_path / "base")
    assert unreached(tmp_path) <= unreached(tmp_path / "base")
    if kind != "chars":  # There the old ids are the unknown token's.
        texts, old_texts = longer.spelling.texts, base.spelling.texts
        sources = old_ids(base.model, longer.model)
        assert [b"".join(old_texts[i] for i in ids) for ids in sources] == texts


@pytest.mark.parametrize("kind", EXTENDABLE)
def test_one_call_extends_and_shrinks(bases, kind, tmp_path):
    base, size = bases[kind], bases[kind].vocab_size - 50
    chosen = {"add_tokens": 25, "special_tokens": ["<tool>"], "vocab_size": size}
    both = train(CHINESE + ENGLISH[:1], shrink=base, **chosen)
    assert both.model == train(CHINESE + ENGLISH[:1], extend=base, shrink=base, **chosen).model
    assert (both.vocab_size, len({*both.model.tokens} - {*base.model.tokens})) == (size, 26)
    assert_same_in_the_library(both, tmp_path, CHINESE + ENGLISH + PLAIN)
    assert not unreached(tmp_path)


def test_words_with_an_end_symbol_shrink():
    base = train(ENGLISH * 2, alphabet="chars", segmenter="whitespace", word_end="</w>")
    small = train(ENGLISH[:2], shrink=base, vocab_size=base.vocab_size - 100)
    assert spelt(small, ENGLISH[:2]) == spelt(base, ENGLISH[:2])
    assert small.decode(small.encode(ENGLISH[-1])) == base.decode(base.encode(ENGLISH[-1]))


def test_the_commoner_word_stays():
    base = train(["ab cd"] * 2, segmenter="whitespace")
    for counts, word in ({"ab": 9, "cd": 2}, "ab"), ({"ab": 2, "cd": 9}, "cd"):
        assert train(counts, shrink=base, vocab_size=258).model.tokens[-1] == word


def last_merge(token, ranks):
    parts, last = list(token), None
    while pairs := [(ranks[p], at) for at, p in enumerate(zip(parts, parts[1:])) if p in ranks]:  # noqa: B905, RUF007
        at = min(pairs)[1]
        last, parts[at : at + 2] = parts[at : at + 2], [parts[at] + parts[at + 1]]
    return last if len(parts) == 1 else None


@settings(max_examples=60)
@given(st.sets(st.text("ab", min_size=2, max_size=5), max_size=30), st.randoms())
def test_a_token_s_parts_are_those_of_its_last_merge(words, random):
    tokens = ["<unk>", "a", "b", *sorted(words)]
    pairs = [(w[:at], w[at:]) for w in sorted(words) for at in range(1, len(w))]
    pairs = [pair for pair in pairs if {*pair} <= {*tokens}]
    random.shuffle(pairs)
    merges = [tuple(map(tokens.index, (left, right, left + right))) for left, right in pairs]
    model = Model(
        algorithm="bpe", rules=Rules(name="whitespace"), tokens=tokens, merges=merges, unk_id=0
    )
    parts = structure_of(Spelling(model)).parts.tolist()
    found = [[tokens[i] for i in two] if two[0] >= 0 else None for two in parts]
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    assert found == [last_merge(token, ranks) for token in tokens]


def test_a_plain_extension_stays_in_the_first_format(bases, tmp_path):
    train(CHINESE, extend=bases["bytes"], add_tokens=5).save(tmp_path)
    assert json.loads((tmp_path / "tokmill.json").read_bytes())["format_version"] == 1


def test_a_corpus_that_gives_too_few_new_tokens_is_named(bases):
    with pytest.warns(TokmillNotice, match="too small for 90 new tokens"):
        Tokenizer.train(["zq zq"], shrink=bases["bytes"], vocab_size=400, add_tokens=90)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({}, "needs --vocab-size"),
        ({"vocab_size": 200}, "too small.*at least 258"),
        ({"vocab_size": 260, "add_tokens": 9}, "too small.*at least 267"),
        ({"vocab_size": 99_999}, "nothing to drop"),
        ({"vocab_size": 300, "lowercase": True}, "--shrink cuts and normalises"),
        ({"vocab_size": 300, "max_token_length": 3}, "--max-token-length does not go"),
        ({"vocab_size": 300, "min_freq": 2}, "--min-freq does not go"),
    ],
)
def test_what_cannot_be_done_is_refused(bases, chosen, message):
    with pytest.raises(TokmillError, match=message):
        train(CHINESE, shrink=bases["bytes"], **chosen)


def test_the_wrong_model_is_refused(bases):
    with pytest.raises(TokmillError, match="two models"):
        train(CHINESE, shrink=bases["bytes"], extend=bases["raw"], vocab_size=300, add_tokens=1)
    with pytest.raises(TokmillError, match="for subword models"):
        train(CHINESE, shrink=train(algorithm="word"), vocab_size=5)
