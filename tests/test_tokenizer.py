"""What every kind of model promises."""

import json
import pickle
import warnings
from functools import cache
from itertools import pairwise
from string import ascii_letters

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import any_text, awkward_text
from tokenizer_core import Segmenter, Tokenizer, TokmillError
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.dictionary import rules_of

TEXTS = [
    "red fox, red hen. 我们在纽约生活，我们在北京大学。",
    "The World. The World .\tif x:\n  go",
] * 3
LOSSLESS = {
    "bpe": {},
    "bpe-jieba": {"segmenter": "jieba"},
    "bpe-chars": {"alphabet": "chars", "added_tokens": ["<sep>", "纽约"]},
    "bpe-raw": {"segmenter": "raw"},
    "unigram": {"algorithm": "unigram"},
    "unigram-raw": {"algorithm": "unigram", "segmenter": "raw", "added_tokens": ["##"]},
}
KINDS = LOSSLESS | {
    "bpe-normalised": {"normal_form": "nfkc", "lowercase": True, "added_tokens": ["Ll"]},
    "classic": {"alphabet": "chars", "segmenter": "words", "word_end": "</w>"},
    "wordpiece": {"algorithm": "wordpiece", "lowercase": True, "added_tokens": ["3.14"]},
    "word": {"algorithm": "word"},
    "char": {"algorithm": "char"},
}


def train(texts, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Tokenizer.train(texts, **options)


@cache
def trained(kind):
    return train(TEXTS, **KINDS[kind])


@pytest.mark.parametrize("kind", LOSSLESS)
@given(st.lists(any_text, max_size=4), st.sampled_from([None, -1, 4]))
def test_any_string_round_trips(kind, texts, nbest_size):
    ours = trained(kind)
    best = nbest_size if "unigram" in kind else -1
    options = {"enable_sampling": True, "nbest_size": best, "seed": 0} if nbest_size else {}
    assert [ours.decode(ours.encode(text, **options)) for text in texts] == texts
    assert ours.decode_batch(ours.encode_batch(texts, **options)).to_list() == texts


@pytest.mark.parametrize("kind", LOSSLESS)
@pytest.mark.parametrize(
    "text",
    ["  if x:\n\tgo  \r\n", "好，（Ａ）①…！", "red 狐 fox!", "▁ ▁", " " * 10**6 + "x", "e" * 10**6],
    ids=range(6),
)
def test_texts_that_break_other_tools_round_trip(kind, text):
    assert trained(kind).decode(trained(kind).encode(text)) == text


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=50)
@given(st.lists(awkward_text.filter(bool), max_size=4))
def test_every_way_in_gives_the_same_ids(kind, texts):
    ours, texts = trained(kind), [*texts, *TEXTS[:2]]
    ids = list(map(ours.encode, texts))
    assert ours.encode_batch(pl.Series(texts)).to_list() == ids
    assert [ours.encode_with_offsets(text)[0] for text in texts] == ids
    segmented = Segmenter.from_rules(rules_of(TokenizingSettings(**KINDS[kind]))).segment(texts)
    assert ours.encode_segmented(segmented, end_id=0).to_series().to_list() == [
        [*i, 0] for i in ids
    ]


@pytest.mark.parametrize("chosen", [{}, {"added_tokens": ["the mill"]}, {"segmenter": "jieba"}])
@settings(max_examples=50)
@given(st.lists(awkward_text.filter(bool), max_size=4))
def test_words_that_are_encoded_once_give_the_same_ids(chosen, texts):
    ours = trained_with(json.dumps(chosen))
    # So many other words that a few of Han do not turn the short way off.
    texts = [*texts, " ".join(f"{a}{b}" for a in ascii_letters for b in ascii_letters), "the mill"]
    rules = rules_of(TokenizingSettings(**chosen))
    segmented = Segmenter.from_rules(rules).segment(texts)
    found = ours.encode_segmented(segmented, rules=rules, bos=True, eos=True).to_series()
    assert found.to_list() == [ours.encode(text, bos=True, eos=True) for text in texts]


@cache
def trained_with(chosen):
    return Tokenizer.train(TEXTS, vocab_size=400, bos_token="<s>", **json.loads(chosen))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=50)
@given(st.data(), st.booleans())
def test_every_way_out_gives_the_same_text(kind, data, skip):
    ours = trained(kind)
    lists = data.draw(
        st.lists(st.lists(st.integers(0, ours.vocab_size - 1), max_size=8), max_size=4)
    )
    texts = [ours.decode(ids, skip_special=skip) for ids in lists]
    assert ours.decode_batch(lists, skip_special=skip).to_list() == texts
    stream = ours.decode_stream(skip_special=skip)
    assert ["".join(map(stream.step, ids)) + stream.flush() for ids in lists] == texts


def test_a_stream_gives_whole_characters_as_soon_as_it_can():
    ours = trained("bpe")
    stream = ours.decode_stream()
    assert list(map(stream.step, ours.encode("龘\ufffd"))) == ["", "", "龘", "", "", "\ufffd"]
    assert stream.step(ours.encode("龘")[:2]) == ""
    assert stream.flush() == "\ufffd"


@pytest.mark.parametrize("kind", [*LOSSLESS, "bpe-normalised"])
@settings(max_examples=50)
@given(awkward_text.filter(bool))
def test_offsets_tile_the_original_text(kind, text):
    for unit, size in ("char", len(text)), ("byte", len(text.encode())):
        _, spans = trained(kind).encode_with_offsets(text, unit)
        assert (spans[0][0], spans[-1][1]) == (0, size)
        assert all(start <= end == following for (start, end), (following, _) in pairwise(spans))


def test_offsets_point_at_the_original_text():
    assert trained("bpe").encode_with_offsets("a𠮷b", "byte")[1] == [(n, n + 1) for n in range(6)]
    assert trained("bpe").encode_with_offsets("a𠮷b")[1] == [(0, 1), (1, 2), *[(2, 2)] * 3, (2, 3)]
    text = "ＲＥＤ ﬁ Fox"
    assert trained("bpe-normalised").encode_with_offsets(text)[1][0] == (0, 3)
    spans = trained("wordpiece").encode_with_offsets("RED\u200b  quiz 北京")[1]
    assert spans == [(0, 3), (6, 10), (11, 12), (12, 13)]
    assert trained("classic").encode_with_offsets("狐狸red")[1] == [(0, 1), (1, 2), (2, 2), (2, 5)]


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_text_that_spells_a_special_token_stays_text_unless_asked(algorithm):
    ours = train(TEXTS, algorithm=algorithm, bos_token="<|bos|>", eos_token="<|eos|>")
    text = "type <|eos|> here"
    assert ours.eos_id not in ours.encode(text)
    asked = ours.encode(text, allow_special=True, bos=True, eos=True)
    assert (asked[0], asked.count(ours.eos_id), asked[-1]) == (ours.bos_id, 2, ours.eos_id)
    assert ours.decode(asked) == f"<|bos|>{text}<|eos|>"
    assert ours.decode(asked, skip_special=True) == "type  here"


def test_added_tokens_are_always_whole():
    assert trained("bpe-chars").tokenize("在纽约<sep>") == ["在", "纽约", "<sep>"]
    assert trained("bpe-normalised").tokenize("xLLx") == ["x", "Ll", "x"]


def test_raw_tells_spaces_apart():
    ours = trained("unigram-raw")
    assert "".join(ours.tokenize("World.")) == "▁World."
    assert "".join(ours.tokenize("World .")) == "▁World▁."


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_seed_fixes_the_samples(kind):
    ours, texts = trained(kind), [TEXTS[0]] * 20_000
    first, again, other = (
        ours.encode_batch(texts, enable_sampling=True, seed=seed, workers=workers)
        for seed, workers in [(1, 1), (1, 3), (2, 1)]
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert first.n_unique() > 100
    assert ours.encode(TEXTS[0], enable_sampling=True, seed=1) == first[0].to_list()


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_survives_saving_and_pickling(kind, tmp_path):
    ours = trained(kind)
    ours.save(tmp_path)
    for copy in Tokenizer.load(tmp_path), pickle.loads(pickle.dumps(ours)):
        assert copy.model == ours.model
        assert copy.encode(TEXTS[0]) == ours.encode(TEXTS[0])
    assert [ours.token_to_id(ours.id_to_token(i)) for i in range(ours.vocab_size)] == list(
        range(ours.vocab_size)
    )


def test_a_model_carries_its_user_dictionary(tmp_path):
    (tmp_path / "user.txt").write_text("约生活\n", encoding="utf-8")
    train(["约生活"], algorithm="word", user_dict=tmp_path / "user.txt").save(tmp_path / "model")
    (tmp_path / "user.txt").unlink()
    assert Tokenizer.load(tmp_path / "model").tokenize("约生活") == ["约生活"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99 .* Upgrade"),
        ({"merges": [[1, 2, 99999]]}, "damaged model: it names an id"),
        ({"merges": [[1, 2, 3]]}, "damaged model: a merge"),
        ({"tokens": "abc"}, "damaged model: tokens"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, change, message):
    model = json.loads(trained("bpe").model.model_dump_json())
    (tmp_path / "tokmill.json").write_text(json.dumps(model | change))
    with pytest.raises(TokmillError, match=message):
        Tokenizer.load(tmp_path)


@pytest.mark.parametrize("bad", [-1, 10**6, 2**40])
def test_an_id_out_of_range_is_named(bad):
    ours = trained("bpe")
    for decode in ours.decode, lambda ids: ours.decode_batch([ids]), ours.decode_stream().step:
        with pytest.raises(TokmillError, match=f"id {bad} is out of range"):
            decode([1, bad])
    assert ours.decode(np.array(ours.encode("red"), np.uint16)) == "red"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsample": 1e-4}, "--subsample does not go with --algorithm bpe"),
        ({"stop_words": "stop.txt", "algorithm": "unigram"}, "--stop-words does not go"),
        ({"word_end": "</w>"}, "need --alphabet chars"),
        (
            {"algorithm": "wordpiece", "segmenter": "raw"},
            "raw does not go with --algorithm wordpiece",
        ),
        ({"alphabet": "bytes", "segmenter": "raw"}, "raw is for unigram"),
        ({"segmenter": "pattern", "hmm": False}, "does not use jieba"),
        ({"segmenter": "pattern", "phrase_share": 0.1}, "needs --segmenter mixed"),
        ({"vocab_sise": 9}, "Did you mean 'vocab_size'"),
    ],
)
def test_settings_that_make_no_sense_are_refused(options, message):
    with pytest.raises(TokmillError, match=message):
        Tokenizer.train(TEXTS, **options)


def test_no_text_is_refused():
    for algorithm in "bpe", "word":
        with pytest.raises(TokmillError, match="no words"):
            Tokenizer.train([""], algorithm=algorithm)
