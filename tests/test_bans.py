"""--ban-tokens: no learnt token holds a listed string, and the size is still reached."""

import warnings
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracles
from tests.format_helpers import corpus_sample, ids_of, library, library_ids, train
from tests.strategies import word_counts
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice, id_corpus

BANNED = ["th", "ing", "我们", "的", ", a"]
RAW, UNIGRAM = {"segmenter": "raw"}, {"algorithm": "unigram"}
KINDS = {
    "bpe": {},
    "superwords": {"superword_share": 0.3},
    "chars": RAW,
    "word-end": {"alphabet": "chars", "segmenter": "whitespace", "word_end": "</w>"},
    "wordpiece": {"algorithm": "wordpiece", "segmenter": "words", "vocab_size": 4500},
    "unigram": UNIGRAM,
    "unigram-raw": UNIGRAM | RAW,
    "word": {"algorithm": "word", "vocab_size": 1000},
    "char": {"algorithm": "char", "vocab_size": 500},
}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    def write(*strings):
        path = tmp_path_factory.mktemp("bans") / "banned.txt"
        path.write_text("\n".join(strings), "utf-8")
        return path

    return write


def trained(kind, **chosen):
    return train(corpus_sample(100), **{"vocab_size": 2500} | KINDS[kind] | chosen)


free = cache(trained)


def holding(tokenizer, banned=BANNED, first=0):
    tokens = (token.replace("▁", " ") for token in tokenizer.spelling.readable[first:])
    return {token for token in tokens if any(string in token for string in banned)}


@pytest.mark.parametrize("kind", KINDS)
def test_no_token_holds_a_listed_string_and_the_size_is_reached(kind, listed):
    ours = trained(kind, ban_tokens=listed(*BANNED))
    alphabet = {"wordpiece": {"的", "##的"}, "word-end": {"的"}}.get(kind, set())
    assert holding(ours) == alphabet < holding(free(kind))
    assert ours.vocab_size == free(kind).vocab_size == KINDS[kind].get("vocab_size", 2500)
    if kind not in ("word", "char"):
        assert ours.decode(ours.encode("thing的")).replace(" ", "") == "thing的"


@settings(max_examples=60)
@given(word_counts(), st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_best_pair_that_is_allowed_is_merged_each_time(listed, counts, banned):
    chosen = {"alphabet": "chars", "segmenter": "whitespace", "ban_tokens": listed(*banned)}
    model = train(counts, vocab_size=40, **chosen).model
    corpus = [(tuple(word), count) for word, count in counts.items()]
    expected = oracles.bpe_merges(corpus, len(model.merges) + 1, lambda p, _: p, banned=banned)
    found = [(model.tokens[left], model.tokens[right]) for left, right, _ in model.merges]
    assert found == expected[: len(found) if len(model.tokens) == 40 else None]


@pytest.mark.parametrize("kind", ["bpe", "chars", "unigram", "word"])
def test_an_extension_learns_none_and_names_the_old_ones(kind, listed):
    base, texts = free(kind), corpus_sample(100, 1)
    with pytest.warns(TokmillNotice, match="old tokens hold a banned string and stay"):
        ours = Tokenizer.train(texts, extend=base, add_tokens=900, ban_tokens=listed(*BANNED))
    assert ours.model.tokens[:-900] == base.model.tokens
    assert not holding(ours, first=-900)
    assert holding(train(texts, extend=base, add_tokens=900), first=-900)


@pytest.mark.parametrize("kind", ["bpe", "superwords", "chars", "unigram", "wordpiece"])
def test_shrinking_drops_them_first(kind, listed, tmp_path):
    base, texts, size = free(kind), corpus_sample(100), free(kind).vocab_size - 300
    ours = train(texts, shrink=base, vocab_size=size, ban_tokens=listed(*BANNED))
    assert ours.vocab_size == size
    assert holding(ours) == ({"的", "##的"} if kind == "wordpiece" else set())
    if kind != "wordpiece":
        ours.save(tmp_path)
        assert library_ids(library(tmp_path / "tokenizer.json"), texts) == ids_of(ours, texts)
        assert ours.decode_batch(ids_of(ours, texts)).to_list() == texts


@pytest.mark.parametrize("algorithm", ["bpe", "word"])
def test_the_list_is_normalised_as_the_text_is(algorithm, listed):
    chosen = {"lowercase": True, "strip_accents": True, "algorithm": algorithm}
    texts, banned = ["Zoe met zoë at the mill"] * 3, listed("ZOË")
    assert holding(train(texts, **chosen), ["zoe"])
    assert not holding(train(texts, ban_tokens=banned, **chosen), ["zoe"])
    base = train(["a river"] * 3, **chosen)
    assert not holding(train(texts, extend=base, add_tokens=50, ban_tokens=banned), ["zoe"])


@pytest.mark.parametrize(
    ("chosen", "marks"),
    [({}, "Ġ"), (RAW, "▁"), (KINDS["word-end"], "/"), ({"algorithm": "wordpiece"}, "#")],
)
def test_a_ban_is_on_text_and_not_on_the_marks_in_a_spelling(chosen, marks, listed):
    texts = ["the mill and the millers"] * 3
    assert train(texts, ban_tokens=listed(marks), **chosen).model == train(texts, **chosen).model


def test_a_listed_character_of_the_alphabet_stays_alone_and_is_named(listed):
    with pytest.warns(TokmillNotice, match="characters of the alphabet: 'e'. Each stays"):
        ours = Tokenizer.train(["the mills"] * 3, vocab_size=263, ban_tokens=listed("e"))
    assert ours.tokenize("the mills") == ["th", "e", " mills"]


def test_the_user_s_own_tokens_stay_with_no_notice(listed):
    with warnings.catch_warnings(action="error"):
        chosen = {"added_tokens": ["mill race"], "ban_tokens": listed("mill", "text")}
        ours = Tokenizer.train(["the mills"] * 3, vocab_size=260, **chosen)
    assert holding(ours, ["mill", "text"]) == {"mill race", "<|endoftext|>"}


def test_a_banned_word_counts_as_unknown(listed):
    corpus = id_corpus(["spam spams spam eggs ham"], vocab_size=3, ban_tokens=listed("spam"))
    assert corpus.table.select("word", "count").rows() == [("<unk>", 3), ("eggs", 1), ("ham", 1)]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [("\ufeff纽约\r\n\r\n the \r\n", "utf-8"), ("纽约\rthe\r", "utf-8"), ("纽约\nthe", "gbk")],
)
def test_a_list_reads_the_same_however_it_was_saved(content, encoding, listed, tmp_path):
    (tmp_path / "saved.txt").write_bytes(content.encode(encoding))
    saved = train(ban_tokens=tmp_path / "saved.txt", word_list_encoding=encoding)
    assert saved.model == train(ban_tokens=[listed("the"), listed("纽约")]).model != train().model


def test_a_list_that_cannot_act_is_named(listed, tmp_path):
    with pytest.raises(TokmillError, match=r"missing\.txt"):
        train(ban_tokens=tmp_path / "missing.txt")
    with pytest.raises(TokmillError, match="--ban-tokens does not go with --extend"):
        train(extend=train(), special_tokens=["<new>"], ban_tokens=listed("the"))
    with pytest.warns(TokmillNotice, match="lists no string"):
        Tokenizer.train(["aa aa"], vocab_size=258, ban_tokens=listed(" "))
