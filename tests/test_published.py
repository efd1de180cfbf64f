"""Real tokenizers on our kernels, against the tokenizers library."""

import json
from functools import lru_cache

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import corpus_text
from tests.format_helpers import AWKWARD, PARTS, ask_tokenizers_1, corpus_sample, library_ids
from tests.published import published
from tokenizer_core import Tokenizer

QUICK = ["llama2", "smollm2", "t5"]
OTHERS = [
    *["deepseek-v3", "deepseek-v4", "dolma2", "gemma3", "gpt-4o", "gpt-neox", "gpt2", "llama3.1"],
    *["llama3.2", "olmo", "qwen3", "roberta", "xlm-r"],
]
each_model = pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]
)
# Bytes that SmolLM2 lacks, Gemma's one token with a space inside, and what character maps join.
_RARE = [
    "\x04",
    "\x1d",
    "\U00050000",
    "—",
    "’",
    "> </",
    "▁▁",
    "\n\n",
    "ª",
    "\u0600",
    "ｶﾞ",
    "/",
    "ゝ",
    "-------",
]


@lru_cache(3)
def both(name):
    """Ours and the library's."""
    path = published(name) / "tokenizer.json"
    ours, peer = Tokenizer.load(path.parent), tokenizers.Tokenizer.from_file(str(path))
    assert isinstance(ours, Tokenizer)
    peer.no_padding()
    peer.no_truncation()
    return ours, peer


def assert_same(ours, peer, texts):
    peer.encode_special_tokens = False
    expected = library_ids(peer, texts)
    assert ours.encode_batch(texts, allow_special=True).to_list() == expected
    assert ours.decode_batch(expected).to_list() == peer.decode_batch(expected, False)
    if ours.model.algorithm == "unigram":  # The library would find these among its pieces.
        special = [ours.model.tokens[i] for i in ours.model.special_ids]
        texts = [text for text in texts if not any(token in text for token in special)]
    peer.encode_special_tokens = True
    expected = library_ids(peer, texts)
    assert ours.encode_batch(texts).to_list() == expected
    assert [ours.encode(text) for text in texts[:300]] == expected[:300]


@each_model
def test_ids_and_decoding_are_the_library_s(name):
    ours, peer = both(name)
    assert_same(ours, peer, [*AWKWARD, *_RARE, *corpus_sample(100), "\n".join(corpus_sample(20))])
    added = [token.content for token in peer.get_added_tokens_decoder().values()]
    parts = st.sampled_from(PARTS + _RARE) | st.sampled_from(added) | st.text(max_size=3)

    @settings(max_examples=40 if name in QUICK else 400)
    @given(st.lists(st.lists(parts, max_size=12).map("".join), max_size=5))
    def check(texts):
        assert_same(ours, peer, texts)

    check()


@each_model
def test_offsets_cover_the_text_in_order(name):
    ours, text = both(name)[0], "Hello  wide\nworld，纽约 12"
    ids, spans = ours.encode_with_offsets(text)
    assert ids == ours.encode(text)
    edges = [edge for span in spans for edge in span]
    assert (edges, edges[0], edges[-1]) == (sorted(edges), 0, len(text))
    assert "world" in [text[start:end].strip() for start, end in spans]


@each_model
def test_a_saved_model_gives_the_same_ids_here_and_in_the_library(name, tmp_path):
    ours, texts = both(name)[0], AWKWARD + corpus_sample(20)
    ours.save(tmp_path)
    assert json.loads((tmp_path / "tokmill.json").read_bytes())["format_version"] == 2
    assert Tokenizer.load(tmp_path).model == ours.model
    again = Tokenizer.load(tmp_path / "tokenizer.json")
    assert (again.model.rules, again.model.matching) == (ours.model.rules, ours.model.matching)
    assert_same(ours, tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), texts)


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK + OTHERS)
def test_tokenizers_1_reads_a_saved_model(name, tmp_path):
    ours, texts = both(name)[0], corpus_sample(100)
    ours.save(tmp_path)
    [answers] = ask_tokenizers_1([(tmp_path / "tokenizer.json", texts)])
    assert [ids for ids, _ in answers] == ours.encode_batch(texts).to_list()


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK + OTHERS)
def test_the_whole_corpora(name):
    ours, peer = both(name)
    peer.encode_special_tokens = False
    for language in "zh", "en", "mixed":
        lines = corpus_text(f"{language}.txt.zst").split("\n")
        documents = ["\n".join(lines[at : at + 25]) for at in range(0, len(lines), 25)]
        for at in range(0, len(documents), 500):
            some = documents[at : at + 500]
            expected = [e.ids for e in peer.encode_batch_fast(some, add_special_tokens=False)]
            assert ours.encode_batch(some, allow_special=True).to_list() == expected
            assert ours.decode(expected[0]) == peer.decode(expected[0], False)
