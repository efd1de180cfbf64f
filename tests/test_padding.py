"""Padded batches, against plain lists and against transformers, and the labels beside them."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenizer_core.formats.library import LibraryTokenizer
from tokmill import Segmenter, Tokenizer, TokmillError, count_words, id_corpus

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")
TEXTS = ["the red fox saw the hen", "", "山高", "the", "a hen, a fox and an owl"]
FRAME = {"bos_token": "<s>", "eos_token": "</s>"}


def plain_padded(lists, width, pad_id, keeps_last, side="right"):
    width = width or max(map(len, lists), default=0)
    rows, masks = [], []
    for ids in lists:
        if len(ids) > width:
            ids = [*ids[: width - 1], ids[-1] if keeps_last else ids[width - 1]]
        gap = width - len(ids)
        before, after = (0, gap) if side == "right" else (gap, 0)
        rows.append([pad_id] * before + ids + [pad_id] * after)
        masks.append([False] * before + [True] * len(ids) + [False] * after)
    return rows, masks


def listed(padded):
    assert (padded.ids.dtype, padded.mask.dtype, padded.ids.ndim) == (np.int64, bool, 2)
    return padded.ids.tolist(), padded.mask.tolist()


def through_the_library(folder, **config):
    vocab = {"red": 0, "?": 1, "<s>": 2, "</s>": 3, "fill": 4}
    peer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocab, "?"))
    peer.pre_tokenizer = tokenizers.pre_tokenizers.Punctuation("merged_with_next")
    peer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    tok = Tokenizer.load(folder)
    assert isinstance(tok, LibraryTokenizer)
    return tok


@pytest.fixture(scope="module", params=["bpe", "wordpiece", "unigram", "word", "char", "library"])
def tok(request, tmp_path_factory):
    if request.param == "library":
        return through_the_library(tmp_path_factory.mktemp("library"), **FRAME)
    cut = {"segmenter": "pattern"} if request.param in ("bpe", "unigram") else {}
    return Tokenizer.train(TEXTS, algorithm=request.param, **cut, **FRAME)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(TEXTS), max_size=4),
    st.none() | st.integers(2, 9),
    st.fixed_dictionaries({"bos": st.booleans(), "eos": st.booleans()}),
    st.sampled_from(["right", "left"]),
)
def test_a_padded_batch_is_each_text_cut_and_filled(tok, texts, width, frame, side):
    lists = [tok.encode(text, **frame) for text in texts]
    padded = tok.encode_padded(texts, max_length=width, padding_side=side, **frame)
    assert listed(padded) == plain_padded(lists, width, tok.pad_id, frame["eos"], side)


@pytest.mark.parametrize("width", [None, 1, 3, 9])
@pytest.mark.parametrize(
    ("options", "pad_id"),
    [
        ({}, 0),
        ({"eos_token": "<eos>"}, 1),
        ({"special_tokens": ["<eos>", "<pad>"]}, 2),
        ({"reserved_tokens": ["<pad>"], "pad_token": "<fill>"}, 2),
    ],
)
def test_a_corpus_is_padded_as_its_model_would_pad_it(options, pad_id, width):
    options = options | {"segmenter": "whitespace"}
    corpus, tok = id_corpus(TEXTS, **options), Tokenizer.train(TEXTS, algorithm="word", **options)
    closes = tok.eos_id is not None
    expected = plain_padded(corpus.to_lists(), width, pad_id, closes)
    assert listed(pickle.loads(pickle.dumps(corpus)).to_padded(width)) == expected
    assert listed(tok.encode_padded(TEXTS, width, eos=closes)) == expected


def test_no_texts_give_no_rows():
    assert id_corpus([], algorithm="char").to_padded(4).ids.shape == (0, 4)
    assert id_corpus(["", " "], algorithm="char").to_padded().mask.shape == (2, 0)


def test_the_pad_id_is_the_one_that_the_files_name(tmp_path):
    assert through_the_library(tmp_path).pad_id == 1
    assert through_the_library(tmp_path, **FRAME).pad_id == 3
    assert through_the_library(tmp_path, **FRAME, pad_token={"content": "fill"}).pad_id == 4
    bare = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, []))
    bare.save(str(tmp_path / "bare.json"))
    assert listed(Tokenizer.load(tmp_path / "bare.json").encode_padded(["b"], 2))[0] == [[1, 0]]
    bare.enable_padding(pad_id=1, pad_token="b", length=5)
    bare.save(str(tmp_path / "bare.json"))
    assert listed(Tokenizer.load(tmp_path / "bare.json").encode_padded(["a"], 2))[0] == [[0, 1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("google-bert/bert-base-chinese", {"bos": True, "eos": True}),
        ("FacebookAI/roberta-base", {"bos": True, "eos": True}),
        ("google-t5/t5-small", {"eos": True}),
        ("openai-community/gpt2", {}),
    ],
)
def test_published_models_are_padded_as_transformers_pads_them(name, frame):
    from transformers import AutoTokenizer

    ours, peer = Tokenizer.load(name), AutoTokenizer.from_pretrained(name)
    peer.pad_token = peer.pad_token or peer.eos_token
    for side in "right", "left":
        theirs = peer(TEXTS, max_length=6, truncation=True, padding="max_length", padding_side=side)
        padded = ours.encode_padded(TEXTS, 6, padding_side=side, **frame)
        assert listed(padded) == (theirs["input_ids"], theirs["attention_mask"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 0}, "max_length is a whole number of 1"),
        ({"max_length": 2.5}, "max_length is a whole number"),
        ({"max_length": 1, "bos": True, "eos": True}, "2 or more"),
        ({"pad_id": "<pad>"}, "pad_id is a whole number"),
        ({"padding_side": "both"}, "'right' or 'left'"),
        ({"truncation": True}, "no setting 'truncation'"),
    ],
)
def test_bad_arguments_are_named(tok, options, message):
    with pytest.raises(TokmillError, match=message):
        tok.encode_padded(TEXTS, **options)


WITH_GAPS = {
    "pandas": lambda texts: pd.Series(texts, index=[7, 3, 5]),
    "pandas object": lambda texts: pd.Series(
        [np.nan if t is None else t for t in texts], dtype="O"
    ),
    "pandas string": lambda texts: pd.Series(texts, dtype="string"),
    "pandas category": lambda texts: pd.Series(texts, dtype="category"),
    "polars": pl.Series,
    "polars Categorical": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "Arrow": pa.array,
}


@pytest.mark.parametrize("name", WITH_GAPS)
@pytest.mark.parametrize("texts", [["b a", None, "a"], [None] * 3])
def test_a_missing_text_keeps_its_row(tok, name, texts):
    column, filled = WITH_GAPS[name](texts), [text or "" for text in texts]
    assert listed(tok.encode_padded(column, 3)) == listed(tok.encode_padded(filled, 3))
    if isinstance(tok, LibraryTokenizer):
        assert id_corpus(column, algorithm="char").ids.equals(
            id_corpus(filled, algorithm="char").ids
        )
        assert count_words(column, "char").equals(count_words(filled, "char"))
    if name.startswith("pandas"):
        assert tok.encode_batch(column).equals(tok.encode_batch(filled))
        assert Segmenter("whitespace").cut_batch(column).to_list() == list(map(str.split, filled))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pl.scan_csv, "Arrow"])
def test_a_frame_gives_what_its_file_gives(tmp_path, read):
    path = tmp_path / "reviews.csv"
    path.write_text("label,title,review,source\n1,好,很好,a\n0,,,b\n,,太差,c\n", encoding="utf-8")
    frame = pl.read_csv(path).to_arrow() if read == "Arrow" else read(path)
    for fields in "review", ["title", "review"]:
        options = {"text_field": fields, "keep_spaces": True}
        ours, theirs = (
            id_corpus(s, keep_fields=["label", "source"], **options) for s in (frame, path)
        )
        assert listed(ours.to_padded(3)) == listed(theirs.to_padded(3))
        assert ours.documents.columns == theirs.documents.columns
        assert ours.documents[:, 2:].rows() == [(1, 1, "a"), (2, 0, "b"), (3, None, "c")]
        assert count_words(frame, **options).equals(count_words(path, **options))
    with pytest.raises(TokmillError, match=r"no column 'text', only \['label'.*text_field"):
        id_corpus(frame)
    with pytest.raises(TokmillError, match="no column 'stars'"):
        id_corpus(frame, text_field="review", keep_fields="stars")
    with pytest.raises(TokmillError, match="encoding would do nothing"):
        id_corpus(frame, text_field="review", encoding="gbk")


def test_a_column_of_mixed_labels_can_be_kept_as_text():
    frame = pd.DataFrame({0: [1, "x"], 1: ["a", "b"]})
    with pytest.raises(TokmillError, match="0:text"):
        id_corpus(frame, text_field=1, keep_fields=0, algorithm="char")
    corpus = id_corpus(frame, text_field=1, keep_fields="0:text", algorithm="char")
    assert corpus.documents["0"].to_list() == ["1", "x"]
