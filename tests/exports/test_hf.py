"""tokenizer.json and BERT's vocab.txt, against tokenizers and transformers."""

import pytest
from hypothesis import given, settings
from transformers import AutoTokenizer

from tests.exports.helpers import (
    AS_TEXT,
    FOLDED,
    MODELS,
    WORDPIECE,
    within,
)
from tests.format_helpers import (
    AWKWARD,
    TEXTS,
    ask_tokenizers_1,
    export,
    ids_of,
    library,
    library_ids,
    train,
)
from tokenizer_core import Tokenizer


@pytest.mark.parametrize("name", MODELS)
def test_tokenizers_and_transformers_give_our_ids(exported, name):
    ours, folder, said = exported[name]
    texts, auto = within(said, AWKWARD), AutoTokenizer.from_pretrained(folder)
    expected = ids_of(ours, texts)
    assert library_ids(library(folder / "tokenizer.json"), texts) == expected
    assert auto(texts, **AS_TEXT).input_ids == expected
    assert ids_of(Tokenizer.load(folder), texts) == expected
    assert (len(auto), auto.bos_token_id, auto.eos_token_id, auto.unk_token_id) == (
        (ours.vocab_size, ours.bos_id, ours.eos_id, ours.unk_id)
    )
    if "folded" not in name and name != "wordpiece-whitespace":
        assert auto.batch_decode(expected) == ours.decode_batch(expected).to_list()


def test_tokenizers_1_gives_our_ids(exported):
    jobs = [(at / "tokenizer.json", within(said, AWKWARD)) for _, at, said in exported.values()]
    for name, (_, texts), answers in zip(exported, jobs, ask_tokenizers_1(jobs), strict=True):
        assert [ids for ids, _ in answers] == ids_of(exported[name][0], texts), name


@pytest.mark.parametrize("name", ["bpe", "bpe-special", "chars", "unigram", "word", "char"])
def test_these_hold_on_any_text(exported, name):
    ours, folder, said = exported[name]
    peer = library(folder / "tokenizer.json")

    @settings(max_examples=40)
    @given(TEXTS)
    def check(text):
        assert peer.encode(text).ids == ours.encode(text)

    assert not said
    check()


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("chars-raw", "a▁b", "▁"),
        ("bpe-nfkc", "\U0001f16c", "Unicode"),
        ("wordpiece-whitespace", "[CLS]", r"[CLS]"),
        ("unigram-raw", "<0xE7>", "reserved token (<0x"),
    ],
)
def test_an_input_that_differs_is_named(exported, name, text, limit):
    ours, folder, said = exported[name]
    assert library(folder / "tokenizer.json").encode(text).ids != ours.encode(text)
    assert limit in said


@pytest.mark.parametrize(
    "chosen", [{}, FOLDED, {"lowercase": True}, {"special_tokens": ["[CLS]", "[SEP]"]}]
)
def test_bert_reads_vocab_txt(chosen, tmp_path):
    ours = train(**WORDPIECE, **chosen)
    export(ours, "bert", tmp_path)
    assert not (tmp_path / "tokenizer.json").exists()
    peer = AutoTokenizer.from_pretrained(tmp_path)
    first, last = map(ours.token_to_id, ["[CLS]", "[SEP]"])
    found = peer(AWKWARD, split_special_tokens=True).input_ids
    assert found == [[first, *ids, last] for ids in ids_of(ours, AWKWARD)]
    assert len(peer) == ours.vocab_size
