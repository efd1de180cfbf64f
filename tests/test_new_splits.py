"""New models with another pattern, single digits or runs of spaces, here and in other tools."""

import json
import re
from typing import get_args

import pytest
from transformers import AutoTokenizer

from tests.exports.helpers import AS_TEXT, in_sentencepiece, in_tiktoken, within
from tests.format_helpers import AWKWARD, corpus_sample, export, ids_of, library, library_ids, train
from tests.published import published
from tokenizer_core import Segmenter, Tokenizer, TokmillError
from tokenizer_core.settings.algorithms import PatternName

CODE = ["def f(x):", "    if x > 2024:", "        return 2024 * x2024  # in 2024"] * 30


@pytest.mark.parametrize("pattern", get_args(PatternName))
def test_a_model_keeps_its_pattern_in_every_tool(pattern, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ours, texts = train(pattern=pattern), AWKWARD + corpus_sample(20)
    ours.save(tmp_path)
    assert library_ids(library(tmp_path / "tokenizer.json"), texts) == ids_of(ours, texts)
    assert Tokenizer.load(tmp_path / "tokenizer.json").model.rules.dialect == pattern
    version = json.loads((tmp_path / "tokmill.json").read_bytes())["format_version"]
    assert version == (1 if pattern in ("qwen2", "llama3", "gpt2") else 2)
    if pattern == "deepseek":
        with pytest.raises(TokmillError, match="several steps"):
            ours.export("tiktoken", tmp_path)
    else:
        ours.export("tiktoken", tmp_path)
        found = in_tiktoken(tmp_path).encode_ordinary_batch(texts, num_threads=1)
        assert found == ids_of(ours, texts)


def test_the_pattern_decides_the_words_and_the_tokens():
    assert Segmenter("pattern", pattern="o200k").cut("getName's 2024") == [
        "get",
        "Name's",
        " ",
        "202",
        "4",
    ]
    assert train(CODE, pattern="gpt2").tokenize(" in 2024") == [" in", " 2024"]


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
@pytest.mark.parametrize(("digits", "runs"), [(True, False), (False, True), (True, True)])
def test_raw_with_single_digits_and_runs_of_spaces(algorithm, digits, runs, tmp_path):
    ours = train(CODE, algorithm=algorithm, segmenter="raw", single_digits=digits, space_runs=runs)
    learnt = [token for token in ours.model.tokens if len(token) > 1 and token[0] != "<"]
    assert any(re.search(r"\d", token) for token in learnt) != digits
    assert any("▁▁" in token for token in learnt) == runs
    assert not any(re.search("▁▁[^▁]", token) for token in learnt)
    assert (len(ours.encode("        return")) <= 4) == runs

    texts = within(export(ours, "hf", tmp_path), [*AWKWARD, *CODE[:3], " " * 29 + "if 20240  "])
    expected = ids_of(ours, texts)
    assert ours.decode_batch(expected).to_list() == texts
    assert library_ids(library(tmp_path / "tokenizer.json"), texts) == expected
    export(ours, "sentencepiece", tmp_path)
    assert in_sentencepiece(tmp_path).encode(texts) == expected


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"pattern": "o200k", "segmenter": "raw"}, "--pattern needs"),
        ({"single_digits": True}, "need --segmenter raw"),
        ({"space_runs": True, "algorithm": "word"}, "does not go with"),
    ],
)
def test_these_settings_need_their_segmenter(chosen, message):
    with pytest.raises(TokmillError, match=message):
        train(**chosen)


def test_an_extension_keeps_its_base_s_pattern():
    base = train(pattern="o200k")
    assert train(CODE, extend=base, add_tokens=3, pattern="o200k").model.rules == base.model.rules
    with pytest.raises(TokmillError, match="--pattern does not go with --extend"):
        train(CODE, extend=base, add_tokens=3, pattern="gpt2")


@pytest.mark.parametrize(
    "source",
    [
        {"pattern": "gpt2", "added_tokens": ["New York"]},
        {"normal_form": "nfc"},
        pytest.param("roberta", marks=pytest.mark.slow),
        pytest.param("qwen3", marks=pytest.mark.slow),
    ],
)
def test_transformers_gives_our_ids_from_vocab_json_and_merges_txt(source, tmp_path):
    ours = Tokenizer.load(published(source)) if isinstance(source, str) else train(**source)
    texts = within(export(ours, "gpt2", tmp_path), AWKWARD + corpus_sample(50))
    assert not (tmp_path / "tokenizer.json").exists()
    peer = AutoTokenizer.from_pretrained(tmp_path)
    assert (len(peer), peer.eos_token_id) == (ours.vocab_size, ours.eos_id)
    assert peer(texts, **AS_TEXT).input_ids == ids_of(ours, texts)
    assert ids_of(Tokenizer.load(tmp_path), texts) == ids_of(ours, texts)


@pytest.mark.parametrize(
    ("chosen", "way_out"),
    [
        ({"pattern": "o200k"}, "--pattern gpt2"),
        ({"segmenter": "raw"}, "--alphabet bytes"),
        ({"lowercase": True}, "without --lowercase"),
    ],
)
def test_what_vocab_json_cannot_hold_is_refused(chosen, way_out, tmp_path):
    with pytest.raises(TokmillError, match=way_out):
        train(**chosen).export("gpt2", tmp_path)
