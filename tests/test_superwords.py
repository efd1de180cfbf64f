"""Superword models, against a plain trainer, tokenizers and tiktoken."""

import re
from collections import Counter
from functools import cache

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracles
from tests.conftest import sample_lines
from tests.exports.helpers import in_tiktoken
from tests.format_helpers import (
    AWKWARD,
    ask_tokenizers_1,
    corpus_sample,
    export,
    ids_of,
    library,
    library_ids,
    train,
)
from tokenizer_core import Tokenizer, TokmillError
from tokenizer_core.algorithms.model import BYTE_LETTERS
from tokenizer_core.text.dialects import PATTERNS

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

SHARE = {"superword_share": 0.3}
STORY = ["One of the mills, in 1024 or 2048.\n \nAnd one of the rivers, and one of the mills."] * 3


def documents(seed):
    """Several lines each, with line ends of every kind."""
    lines, ends = corpus_sample(120, seed), ["\n", "\r\n", "\n\n    ", "\n \n", ".\n/"]
    return [ends[at % 5].join(lines[at : at + 3]) for at in range(0, len(lines), 3)]


@cache
def trained(**chosen):
    return train(documents(0), vocab_size=3000, **SHARE | chosen)


def crossing(tokenizer):
    return [token for token in tokenizer.spelling.readable if re.search(r"\S ", token)]


@settings(max_examples=40)
@given(st.lists(st.text("ab ,1\n", max_size=30), min_size=1, max_size=6), st.floats(0.1, 1))
def test_the_merges_are_those_of_a_plain_trainer(texts, share):
    texts, wanted, letters = [*texts, "a b"], 12, list(BYTE_LETTERS.values())

    def corpus(*patterns):
        pieces = texts
        for pattern in patterns:
            pieces = [piece for text in pieces for piece in regex.findall(pattern, text)]
        return [(tuple(p.translate(BYTE_LETTERS)), n) for p, n in Counter(pieces).items()]

    def by_ids(pair, merges):
        return tuple(map([*letters, *map("".join, [*first, *merges])].index, pair))

    first, long = [], r"\d|[^\d\n]+\n*|\n+"
    words = corpus(PATTERNS["qwen2"], long)
    first = oracles.bpe_merges(words, wanted - round(share * wanted), by_ids)
    lines = [(oracles.bpe_encode(piece, first), n) for piece, n in corpus(long)]
    expected = first + oracles.bpe_merges(lines, wanted - len(first), by_ids, longest=32)
    model = train(texts, vocab_size=257 + wanted, superword_share=share).model
    assert [(model.tokens[a], model.tokens[b]) for a, b, _ in model.merges] == expected


@pytest.mark.parametrize("chosen", [{}, {"pattern": "o200k"}, {"superword_share": 1}], ids=str)
def test_every_way_to_encode_gives_the_ids_of_tokenizers_and_tiktoken(
    chosen, tmp_path, monkeypatch
):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ours, hf, ranks = trained(**chosen), tmp_path / "hf", tmp_path / "ranks"
    assert not export(ours, "hf", hf) + export(ours, "tiktoken", ranks)
    texts = [*AWKWARD, *documents(1), *documents(0)[::4], " of the" * 3000, *crossing(ours)]
    expected = library_ids(library(hf / "tokenizer.json"), texts)
    assert ids_of(ours, texts) == list(map(ours.encode, texts)) == expected
    assert list(map(in_tiktoken(ranks).encode_ordinary, texts)) == expected
    assert ours.decode_batch(expected).to_list() == texts
    for path in hf / "tokenizer.json", ranks / "tokenizer.tiktoken":
        again = Tokenizer.load(path)
        assert again.model.rules == ours.model.rules and ids_of(again, texts) == expected


def test_tokenizers_1_gives_our_ids_on_long_documents(tmp_path):
    ours, texts = trained(), documents(1)
    ours.save(tmp_path)
    (answers,) = ask_tokenizers_1([(tmp_path / "tokenizer.json", texts)])
    assert [ids for ids, _ in answers] == ids_of(ours, texts)


@settings(max_examples=40)
@given(st.data())
def test_merges_in_any_order_give_the_ids_of_a_plain_encoder(data):
    """As a file from elsewhere may list them: a late merge then makes way for an early one."""
    text = st.text("ab ,", min_size=1, max_size=40)
    texts = data.draw(st.lists(text, min_size=1, max_size=4))
    model = train(texts * 2, vocab_size=280, superword_share=0.6).model
    merges = data.draw(st.permutations(list(model.merges)))
    ours = Tokenizer(model.model_copy(update={"merges": merges}))
    pairs = [(model.tokens[left], model.tokens[right]) for left, right, _ in merges]
    texts += ["".join(texts) * 3, data.draw(text)]
    expected = [oracles.bpe_encode(text.translate(BYTE_LETTERS), pairs) for text in texts]
    assert [[model.tokens[i] for i in ids] for ids in ids_of(ours, texts)] == expected


def test_a_piece_that_is_a_token_skips_the_merges_if_the_file_says_so():
    model = train(STORY, vocab_size=270, **SHARE).model
    update = {"tokens": [*model.tokens, "noĠsuch"], "whole_words_first": True}
    whole, part = ids_of(Tokenizer(model.model_copy(update=update)), ["no such", "no such."])
    assert whole == [270] and 270 not in part


def test_they_need_fewer_tokens_on_other_text():
    lines = sample_lines("en", 6000)
    plain, ours = (train(lines[:5000], vocab_size=8000, **chosen) for chosen in ({}, SHARE))
    sizes = [len(tokenizer.encode_texts(lines[5000:]).ids) for tokenizer in (plain, ours)]
    assert ours.vocab_size == 8000 and sizes[1] < 0.92 * sizes[0]
    assert " of the" in crossing(ours) and not crossing(plain)


@pytest.mark.parametrize(("pattern", "digits"), [("qwen2", [*"1024"]), ("llama3", ["102", "4"])])
def test_digits_keep_their_rule_and_no_token_goes_on_after_a_line(pattern, digits):
    ours = train(STORY, vocab_size=400, pattern=pattern, **SHARE)
    first_line = ["One of the mills, in ", *digits, " or "]
    assert ours.tokenize(STORY[0])[: len(first_line)] == first_line
    assert not any(re.search(r"\n[^\n]", token) for token in ours.spelling.readable)


def test_phrases_come_before_superwords():
    ours = train(["我们在纽约，生活"] * 9, vocab_size=400, superword_share=0.01, phrase_share=0.5)
    assert ours.tokenize("我们在纽约，生活") == ["我们在纽约，生活"]
    assert {"我们在纽约", "，生活"} <= {*ours.spelling.readable}


@pytest.mark.parametrize(("asked", "longest"), [(None, 32), (8, 8), (64, 64)])
def test_a_repeated_line_is_no_single_token_unless_so_long_a_one_is_allowed(asked, longest):
    ours = train([" a b c d" * 8] * 9, vocab_size=300, max_token_length=asked, **SHARE)
    assert max(map(len, ours.model.tokens[1:])) == longest


def test_added_and_special_tokens_stay_whole_in_normalised_text(tmp_path):
    ours = trained(lowercase=True, added_tokens=("of The", "纽约"))
    ours.save(tmp_path)
    peer, texts = library(tmp_path / "tokenizer.json"), [*documents(1), "a<|endoftext|> OF THE"]
    assert ids_of(ours, texts) == library_ids(peer, texts)
    assert ours.tokenize(texts[-1], allow_special=True) == ["a", "<|endoftext|>", " ", "of The"]


@pytest.mark.parametrize("repeats", [1, 200])
def test_offsets_tile_the_text(repeats):
    ours, text = trained(), "One of the 12 mills, and the rest.\n" * repeats
    ids, spans = ours.encode_with_offsets(text)
    assert ids == ours.encode(text) and " of the" in ours.tokenize(text)
    assert [text[start:end] for start, end in spans] == ours.tokenize(text)


def test_dropout_draws_among_all_the_merges():
    ours, texts = trained(), documents(1)[:20]
    none, some = (ours.encode_batch(texts, enable_sampling=True, alpha=p, seed=1) for p in (0, 0.2))
    assert none.to_list() == ids_of(ours, texts) != some.to_list()
    assert ours.decode_batch(some).to_list() == texts


@pytest.mark.parametrize("change", ["extend", "shrink"])
def test_an_extended_or_shrunk_model_keeps_its_superwords(change, tmp_path):
    base, texts = trained(), documents(1)
    size = {"add_tokens": 500} if change == "extend" else {"vocab_size": 2000}
    ours = train(texts, **{change: base}, **size)
    ours.save(tmp_path)
    assert ours.vocab_size == size.get("vocab_size", 3500) and " of the" in crossing(ours)
    assert (len(crossing(ours)) > len(crossing(base))) == (change == "extend")
    assert ids_of(ours, texts) == library_ids(library(tmp_path / "tokenizer.json"), texts)


def test_only_such_a_model_needs_the_second_format():
    assert b'"format_version":2' in trained().model.file_content()
    assert train(superword_share=0).model.file_content() == train().model.file_content()


@pytest.mark.parametrize(
    ("chosen", "reason"),
    [
        ({"algorithm": "unigram"}, "it is for bpe"),
        ({"alphabet": "chars"}, "for byte-level BPE"),
        ({"segmenter": "whitespace"}, "mixed or pattern"),
        ({"pattern": "gpt2"}, "take the space"),
        ({"phrase_share": 0.8}, "more than 1"),
        ({"texts": {"low": 5}}, "needs text"),
    ],
)
def test_what_cannot_have_superwords_is_refused(chosen, reason):
    with pytest.raises(TokmillError, match=reason):
        train(**SHARE, **chosen)


def test_a_finished_model_keeps_its_split_and_gpt2_s_files_cannot_hold_this_one(tmp_path):
    with pytest.raises(TokmillError, match="--superword-share does not go with --extend"):
        train(extend=train(), add_tokens=5, **SHARE)
    with pytest.raises(TokmillError, match="superwords cross"):
        trained().export("gpt2", tmp_path)
