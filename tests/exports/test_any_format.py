"""Real text through every tool, and the models that a format refuses."""

import pytest
from transformers import AutoTokenizer

from tests.exports.helpers import (
    ADDED,
    AS_TEXT,
    CHARS,
    FOLDED,
    MODELS,
    RAW,
    UNIGRAM,
    WORD,
    WORDPIECE,
    in_sentencepiece,
    in_tiktoken,
    within,
)
from tests.format_helpers import (
    ask_tokenizers_1,
    corpus_sample,
    export,
    hub_file,
    ids_of,
    library,
    library_ids,
    train,
)
from tokenizer_core import Tokenizer, TokmillError


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("bpe", "tiktoken"),
        ("chars-raw", "sentencepiece"),
        ("unigram-raw", "sentencepiece"),
        ("wordpiece", "bert"),
        *((name, None) for name in ("chars", "unigram", "word", "char")),
    ],
)
def test_the_corpora_get_our_ids_in_every_tool(name, format, tmp_path):
    ours = train(corpus_sample(200), **MODELS[name], vocab_size=5000)
    texts = within(export(ours, "hf", tmp_path), corpus_sample(200, seed=1))
    texts.append(" ".join(texts))  # Long enough for float32 sums to round, if they were to.
    expected, other = ids_of(ours, texts), tmp_path / "other"
    assert library_ids(library(tmp_path / "tokenizer.json"), texts) == expected
    assert AutoTokenizer.from_pretrained(tmp_path)(texts, **AS_TEXT).input_ids == expected
    if format:
        export(ours, format, other)
    if format == "tiktoken":
        assert in_tiktoken(other).encode_ordinary_batch(texts, num_threads=1) == expected
    if format == "sentencepiece":
        assert in_sentencepiece(other).encode(texts) == expected
    if format == "bert":
        peer = AutoTokenizer.from_pretrained(other)
        assert peer(texts, **AS_TEXT).input_ids == expected
    [answers] = ask_tokenizers_1([(tmp_path / "tokenizer.json", texts)])
    assert [ids for ids, _ in answers] == expected


def test_gpt2_extended_keeps_its_ids_and_loads_elsewhere(tmp_path):
    gpt2 = Tokenizer.load(hub_file("openai-community/gpt2"))
    seen, unseen = corpus_sample(200), corpus_sample(200, seed=1)
    grown = train(seen[:200], extend=gpt2, add_tokens=1000)
    assert grown.vocab_size == gpt2.vocab_size + 1000
    assert grown.model.tokens[: gpt2.vocab_size] == gpt2.model.tokens

    old, new = ids_of(gpt2, unseen), ids_of(grown, unseen)
    assert all(len(after) <= len(before) for before, after in zip(old, new, strict=True))
    assert sum(map(len, new[:200])) < 0.6 * sum(map(len, old[:200]))
    grown.save(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path)(unseen).input_ids == new
    export(grown, "tiktoken", tmp_path)
    assert in_tiktoken(tmp_path).encode_ordinary_batch(unseen, num_threads=1) == new


@pytest.mark.parametrize(
    ("chosen", "format", "way_out"),
    [
        ({"segmenter": "jieba"}, "hf", "jieba.*--segmenter mixed"),
        (WORD, "hf", "jieba.*punctuation"),
        (CHARS | {"segmenter": "whitespace", "word_end": "</w>"}, "hf", "without --word-end"),
        (RAW | ADDED, "hf", "without --added-tokens"),
        (WORDPIECE | {"added_tokens": ["the "]}, "hf", "Remove that space"),
        ({"lowercase": True, "added_tokens": ["Ab1", "aB1"]}, "hf", "two alike"),
        ({"segmenter": "jieba"}, "tiktoken", "--segmenter mixed"),
        (UNIGRAM, "tiktoken", "--algorithm bpe"),
        (FOLDED, "tiktoken", "without --lowercase"),
        (ADDED, "tiktoken", "without --added-tokens"),
        ({}, "sentencepiece", "--segmenter raw"),
        (RAW | FOLDED, "sentencepiece", "without --lowercase"),
        (RAW | {"byte_fallback": False}, "sentencepiece", "with --byte-fallback"),
        (RAW | UNIGRAM | ADDED, "sentencepiece", "--algorithm bpe"),
        ({}, "bert", "--algorithm wordpiece"),
        (WORDPIECE | {"normal_form": "nfc"}, "bert", "without --normal-form"),
        (WORDPIECE | {"special_tokens": ["<x>"]}, "bert", r"\[CLS\] and \[SEP\]"),
        ({}, "onnx", "Use hf, tiktoken"),
    ],
)
def test_a_refusal_names_the_way_out_and_writes_nothing(chosen, format, way_out, tmp_path):
    with pytest.raises(TokmillError, match=way_out):
        train(**chosen).export(format, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_stop_words_are_refused(tmp_path):
    (tmp_path / "stop.txt").write_text("the\n")
    ours = train(**MODELS["word"], stop_words=[tmp_path / "stop.txt"])
    with pytest.raises(TokmillError, match="without --stop-words"):
        ours.export("hf", tmp_path)
